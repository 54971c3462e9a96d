import sqlite3
from contextlib import closing

import pytest

from tenfold import ConfigError, Tenfold
from tenfold.config.loading import load_config
from tests.support.results import ok

CONFIG = '[databases.main]\nurl = "${SHOP}"\nnotes = { orders = """金额以分为单位。\n不含退款。""" }\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
async def test_a_config_and_its_env_load_however_they_were_saved(tmp_path, shop, encoding, line_end):
    (tmp_path / "tenfold.toml").write_bytes(CONFIG.replace("\n", line_end).encode(encoding))
    (tmp_path / ".env").write_bytes(f"SHOP={shop}{line_end}".encode(encoding))
    async with Tenfold() as app:
        assert "Note: 金额以分为单位。\n不含退款。\n" in await ok(app, "Read", path="/orders/_schema.md")


@pytest.mark.parametrize(
    ("encoding", "word"), [("cp1252", "Größe"), ("cp1252", "ab£c"), ("gbk", "身份证"), ("cp1251", "Телефон")]
)
def test_one_word_in_a_local_code_page_keeps_its_value_and_gets_a_warning(tmp_path, caplog, encoding, word):
    text = "# The shop's orders, in cents.\n" * 50 + f'[databases.main]\nurl = "a.db"\nhide = ["people.{word}"]\n'
    (tmp_path / "tenfold.toml").write_bytes(text.encode(encoding))
    (tmp_path / ".env").write_bytes(f"WORD={word}\n".encode(encoding))
    config, environment = load_config(tmp_path / "tenfold.toml", {})
    assert ([*config.databases["main"].hide], environment["WORD"]) == ([f"people.{word}"], word)
    assert caplog.text.count("which is a guess. Save it as UTF-8.") == 2


SCOPED = '[databases.main]\nurl = "a.db"\nscope.orders = "region <> %s"\n'


@pytest.mark.parametrize(("encoding", "word"), [("gbk", "邮箱"), ("cp1250", "Łódź"), ("cp1254", "şifre")])
@pytest.mark.parametrize(
    ("config", "dotenv", "message"),
    [
        (SCOPED % "'WORD'", "", r"tenfold\.toml is not UTF-8.* databases\.main\.scope\.orders"),
        (SCOPED % "'${BARRED}'", "BARRED=WORD", r"\.env is not UTF-8.* databases\.main\.scope\.orders"),
        (SCOPED % ":barred" + '[users.ann]\nbarred = ["WORD"]', "", r"users\.ann\.barred"),
        ('[sources.wiki]\npath = "wiki"\nexclude = "WORD/*"', "", r"sources\.wiki\.exclude"),
    ],
)
def test_a_limit_never_rests_on_a_weak_guess_of_the_encoding(tmp_path, encoding, word, config, dotenv, message):
    (tmp_path / "tenfold.toml").write_bytes(config.replace("WORD", word).encode(encoding))
    (tmp_path / ".env").write_bytes(dotenv.replace("WORD", word).encode(encoding))
    with pytest.raises(ConfigError, match=f"{message} were misread.* Save the file as UTF-8"):
        load_config(tmp_path / "tenfold.toml", {})


@pytest.mark.parametrize(
    ("encoding", "condition", "rest"),
    [
        ("gbk", "region <> '华东'", "# 每个用户只能看到自己所在地区的订单。金额以分为单位，不含退款。"),
        ("cp1252", "region <> :region", '[users.ann]\nregion = "Nord"\nname = "Jörg"'),
        ("cp1252", "region in ('Süd', 'Ost') AND team = :team", '[users.ann]\nteam = "Köln"'),
    ],
)
def test_a_scope_loads_if_the_guess_is_firm_or_cannot_widen_it(tmp_path, encoding, condition, rest):
    text = f'[databases.main]\nurl = "a.db"\nscope.orders = "{condition}"\n{rest}'
    (tmp_path / "tenfold.toml").write_bytes(text.encode(encoding))
    assert load_config(tmp_path / "tenfold.toml", {})[0].databases["main"].scope == {"orders": condition}


async def test_a_misread_name_in_a_mask_opens_nothing(tmp_path, caplog):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.execute("CREATE TABLE people (id integer PRIMARY KEY, 邮箱 text)")
    (tmp_path / "tenfold.toml").write_bytes('[databases.main]\nurl = "a.db"\nhide = ["*.邮箱"]\n'.encode("gbk"))
    with pytest.raises(ConfigError, match="matches no table or column"):
        async with Tenfold():
            pass
    assert "which is a guess. Save it as UTF-8." in caplog.text


def test_a_stray_byte_in_a_config_is_found_by_its_line(tmp_path):
    (tmp_path / "tenfold.toml").write_bytes('instructions = "Größe"\n'.encode() + b"# it\x92s pasted\n")
    with pytest.raises(ConfigError, match="not valid utf-8, at line 2"):
        load_config(tmp_path / "tenfold.toml", {})


async def test_paths_start_at_the_configs_folder_and_the_environment_beats_its_env(tmp_path, shop, monkeypatch):
    (folder := tmp_path / "elsewhere").mkdir()
    (folder / "shop.db").write_bytes(shop.read_bytes())
    (folder / "a.toml").write_text(f'workspace = "out"\n{CONFIG}', "utf-8")
    (folder / ".env").write_text("SHOP=missing.db")
    monkeypatch.setenv("SHOP", "shop.db")
    async with Tenfold("elsewhere/a.toml") as app:
        await ok(app, "QueryData", sql="SELECT 1", save_to="a.csv")
    assert (folder / "out/a.csv").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('modle = "x"', r"unknown key modle\. Did you mean model\?"),
        ('[databases.main]\nuri = "hunter2"', r"unknown key databases\.main\.uri\. Did you mean url\?"),
        ('[databases.main]\nurl = "$SHOP"\nmasks = {}', r"unknown key databases\.main\.masks\. Did you mean mask\?"),
        ('hash_key = "hunter2"', "hash_key should have at least 16 characters"),
        ("[databases.main]", r"databases\.main\.url is missing"),
        ('[databases]\nmain = "hunter2"', r"databases\.main should be a table"),
        ('[databases.docs]\nurl = "$SHOP"', "cannot be called 'docs'"),
        ('[databases.main]\nurl = "${NOWHERE}"', r"\$\{NOWHERE\}, which is not set"),
        ("[limits]\nresult_tokens = 30000", r"limits\.result_tokens should be less than"),
        ('[limits]\nrows = "many"', r"limits\.rows should be a valid integer"),
        ('profile = "wizard"', "profile should be 'business'"),
        ('model = "gpt"', "PROVIDER:MODEL"),
        ("[providers.antropic]", r"unknown key providers\.antropic\. Did you mean anthropic\?"),
        ('[providers.anthropic]\nformat = "chat"', r"unknown key providers\.anthropic\.format\..* are: headers\."),
        ('[providers.openai]\nformat = "new"', "format should be 'chat' or 'responses'"),
        ('[providers.openai.headers]\n"key: hunter2" = ""', r"providers\.openai\.headers has a header whose name"),
        ('[providers.openai.headers]\nkey = "hunter2\\nx"', "whose value is not one line"),
        ("workers = true", "Postgres"),
        ("\nmodel = “x”", "line 2.*the character '“'"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ('[databases.main]\nurl = "$SHOP"\nnotes = { order = "x" }', r"names order, .* Did you mean orders\?"),
        ('[databases.main]\nurl = "$SHOP"\nlabels = { orders = "stat" }', r"orders\.stat, .* Did you mean status\?"),
    ],
)
async def test_a_mistake_is_named_without_the_value(tmp_path, shop, text, message):
    (tmp_path / "tenfold.toml").write_text(text.replace("$SHOP", str(shop)), "utf-8")
    with pytest.raises(ConfigError, match=message) as raised:
        async with Tenfold():
            pass
    assert "hunter2" not in str(raised.value)


def test_a_missing_config_or_a_database_in_its_place_says_what_to_do(shop):
    with pytest.raises(ConfigError, match="tenfold init"):
        Tenfold()
    with pytest.raises(ConfigError, match="--db"):
        Tenfold(shop)


async def test_labels_can_be_chosen(open_app, shop):
    app = await open_app(shop, 'labels = { tenants = ["id", "name"] }')
    assert "/tenants/2  2 十方茶铺" in await ok(app, "List", path="/tenants")
