import json
import random
import sqlite3
from contextlib import closing

import pytest

from tenfold import Tenfold
from tenfold.sql.dialects.sqlite.masks import HASH_FUNCTION
from tests.support.masks import KEY, hashed, partial
from tests.support.results import listed, ok, refused, rows_of

USERS = """
CREATE TABLE users (id integer PRIMARY KEY, name text, email text, phone text, age integer, note text);
INSERT INTO users VALUES (1, 'Zhang San', 'zhang@example.com', '13812345678', 30, 'hush'),
  (2, 'Bo', NULL, NULL, 41, '');
CREATE TABLE orders (id integer PRIMARY KEY, user_id integer REFERENCES users); INSERT INTO orders VALUES (9, 1)
"""
MASKS = """hide = ["users.note"]
mask = { "users.name" = "redact", "*.email" = "redact", users.phone = "partial", "users.ag?" = "redact" }"""
CARDS = """
CREATE TABLE cards (no text PRIMARY KEY, name text); INSERT INTO cards VALUES ('6222', 'Gold'), ('4111', 'Blue');
CREATE TABLE payments (id integer PRIMARY KEY, card text REFERENCES cards);
INSERT INTO payments VALUES (1, '6222'), (2, '6222'), (3, NULL)
"""


async def rows(app, sql):
    return rows_of(await ok(app, "QueryData", sql=sql))[1:]


async def test_every_tool_shows_the_masks_and_says_that_they_are(app_on, kind):
    app = await app_on(kind, USERS, MASKS)
    assert (await ok(app, "Read", path="/users/1")).split("\n")[1:6] == [
        "id: 1",
        "name: [redacted]",
        "email: [redacted]",
        "phone: 138****5678 [partly masked]",
        "age: NULL [redacted]",
    ]
    assert "email: [redacted]\nphone: NULL" in await ok(app, "Read", path="/users/2")
    assert (await ok(app, "Read", path="/users/1/phone")).startswith("138****5678\n[Masked: users.phone (partly")
    assert "no column note" in await refused(app, "Read", path="/users/1/note")
    assert "user_id: 1 → /users/1" in await ok(app, "Read", path="/orders/9")
    assert (await ok(app, "List", path="/users")).endswith("\n/users/1\n/users/2")
    assert "/users/1/phone  138****5678 [partly masked]" in await ok(app, "List", path="/users/1")

    schema = await ok(app, "Read", path="/users/_schema.md")
    assert "email text, redacted (always [redacted]" in schema
    assert "phone text, partly masked" in schema
    assert "note" not in schema
    hits = await ok(app, "Grep", pattern="5678|1234|zhang|hush", path="/users")
    assert hits.startswith("/users/1/phone:1: 138****5678\n[Not searched (redacted): /users/*/name, /users/*/email")


async def test_a_result_names_just_the_masked_columns_that_its_query_used(app_on, kind):
    app = await app_on(kind, USERS, MASKS)
    for sql in ("SELECT count(*) FROM users", "SELECT o.* FROM orders o JOIN users u ON u.id = o.user_id"):
        assert "Masked" not in await ok(app, "QueryData", sql=sql)
    for sql in (
        "SELECT count(*) FROM users WHERE phone = '13812345678'",
        "SELECT id FROM users JOIN (SELECT 'x' AS phone) x USING (phone)",
        "WITH a AS (SELECT u.phone AS p FROM users u) SELECT length(p) FROM a",
    ):
        assert "[Masked: users.phone (partly masked). " in await ok(app, "QueryData", sql=sql), sql
    assert "users.age (redacted)" in await ok(app, "QueryData", sql="SELECT * FROM users")


async def test_partial_and_hash_are_the_same_on_both_databases_for_any_text(app_on, kind):
    seeded = random.Random(5)
    texts = ["", "张三", "z@example.com", "a@b@c.d", "@a.b", "a b@c.d", "a@b.", "+86 138 1234 5678"]
    texts += ["".join(seeded.choices("ab@.1 张😀%\\", k=seeded.randint(0, 13))) for _ in range(300)]
    values = ", ".join(f"({place}, '{text}', '{text}')" for place, text in enumerate(texts))
    config = 'mask = { "t.p" = "partial", "t.h" = "hash" }\n[limits]\nrows = 1000'
    app = await app_on(kind, f"CREATE TABLE t (id int, p text, h text); INSERT INTO t VALUES {values}", config)
    assert await rows(app, "SELECT p, h FROM t ORDER BY id") == [(partial(text), hashed(text)) for text in texts]


async def test_equal_numbers_hash_alike(app_on, kind):
    script = "CREATE TABLE t (a bigint, b numeric, c real); INSERT INTO t VALUES (13812345678, 5.00, 5), (5, NULL, 0)"
    app = await app_on(kind, script, 'mask = { "t.*" = "hash" }')
    assert await rows(app, "SELECT x.a FROM t x JOIN t y ON x.a = y.b AND x.a = y.c") == [(hashed(5),)]


async def test_a_hashed_key_gives_paths_and_links_and_its_foreign_keys_follow_it(app_on, kind):
    app = await app_on(kind, CARDS, 'mask = { "cards.no" = "hash" }')
    gold = f"/cards/{hashed('6222')}"
    assert gold in await listed(app, "/cards")
    assert f"card: {hashed('6222')} [hashed] → Gold ({gold})" in await ok(app, "Read", path="/payments/1")
    referrers = (await ok(app, "Read", path=gold)).rpartition("(")[2].removesuffix(")")
    assert len(await rows(app, referrers)) == 2
    assert "No row" in await refused(app, "Read", path="/cards/6222")
    joined = "SELECT name, count(*) FROM cards JOIN payments ON card = no GROUP BY no"
    assert await rows(app, joined) == [("Gold", "2")]


@pytest.mark.parametrize("mask", ["redact", "partial"])
async def test_a_key_that_cannot_tell_rows_apart_reaches_no_path_or_link(app_on, kind, mask):
    app = await app_on(kind, CARDS, f'mask = {{ "cards.no" = "{mask}" }}')
    shown = [await ok(app, "Read", path=path) for path in (*await listed(app, "/cards"), "/payments/1")]
    assert "Gold" in "".join(shown)
    assert "222" not in "".join([*shown, *await listed(app, "/cards")])
    assert "→" not in shown[-1]


async def test_the_hash_key_is_in_no_result_and_no_query_can_find_the_function(app_on, kind):
    app = await app_on(kind, CARDS, 'mask = { "cards.no" = "hash" }')
    inner = bytes(byte ^ 0x36 for byte in KEY.encode())
    for sql in (
        "SELECT $1, $2, no FROM cards",
        "SELECT name FROM pragma_function_list, cards",
        "SELECT current_query(), no FROM cards",
        "SELECT sql FROM sqlite_temp_master, cards",
        "SELECT no + nothing FROM cards",
    ):
        error = await refused(app, "QueryData", sql=sql)
        assert not any(each in error for each in (KEY, inner.hex()[:16], "sha256", HASH_FUNCTION)), sql


async def test_the_hash_key_is_made_once_or_comes_from_the_config(new_database, tmp_path):
    file, key_file = tmp_path / "tenfold.toml", tmp_path / ".tenfold/hash.key"
    config = (
        f'[databases.main]\nurl = {json.dumps(new_database("sqlite", CARDS).url)}\nmask = {{ "cards.no" = "hash" }}'
    )
    key_file.unlink()

    async def paths(text):
        file.write_text(text)
        async with Tenfold(file) as app:
            return await listed(app, "/cards")

    given = await paths(f'hash_key = "{KEY}"\n{config}')
    assert f"/cards/{hashed('6222')}" in given
    assert not key_file.exists()
    assert await paths(config) == await paths(config) != given
    assert key_file.stat().st_mode & 0o777 == 0o600


SECRETS = """password passwordHash user_passwd PWD hashed_password client_secret secret_key accessToken refresh_token
apikey API_KEY stripe_api_key private_key card_no CardNumber credit_card cvv ssn id_card id_number national_id
pin_code TotpSeed email_verification_code recovery_codes oldpwd ssh_key
passport_no mima denglu_mima shenfenzheng sfzh yinhangkahao 密码 登录密码 身份证号 银行卡号 密钥 访问令牌""".split()
OTHERS = """customer_key token_count input_tokens sort_key key secretary password_changed_at has_password api_key_id
card_type order_no passenger bypass id_count token_type discard_notes credit_card_limit scorecard_number
last_password_change total_token social_security_tax 信用卡额度 密码修改时间 名称""".split()


async def test_with_no_config_secrets_are_redacted_by_name_and_nothing_else_is(app_on, kind):
    names = SECRETS + OTHERS
    columns = ", ".join(f'"{name}" text' for name in names)
    script = f"""CREATE TABLE t ({columns}); INSERT INTO t VALUES ({", ".join("'x'" for _ in names)});
        CREATE TABLE cards (card_no text PRIMARY KEY); INSERT INTO cards VALUES ('1');
        CREATE TABLE uses (card_no text REFERENCES cards); INSERT INTO uses VALUES ('1')"""
    app = await app_on(kind, script)
    [values] = await rows(app, "SELECT * FROM t")
    assert [name for name, value in zip(names, values, strict=True) if value != "x"] == SECRETS
    assert await rows(app, "SELECT * FROM cards, uses") == [("1", "1")]


async def test_an_exact_name_beats_a_wildcard_and_none_lifts_a_default(app_on, kind):
    script = """CREATE TABLE t (api_key text, password text, name text, email text);
        INSERT INTO t VALUES ('key', 'hunter2hunter2', 'Ann', 'ann@example.com')"""
    config = 'mask = { "T.API_KEY" = "none", "t.*" = "partial", "*.pass*" = "partial", "*.*mail" = "hash" }'
    app = await app_on(kind, script, config)
    assert await rows(app, "SELECT * FROM t") == [("key", "[redacted]", "A***", hashed("ann@example.com"))]


async def test_redact_keeps_a_columns_type_and_checks_that_name_it_are_not_shown(app_on):
    script = """CREATE DOMAIN pay AS numeric NOT NULL; CREATE TYPE mood AS ENUM ('sad');
        CREATE TABLE t (id int CHECK (id > 0), born date, pay pay CHECK (pay > 9000), mood mood, tags text[]);
        INSERT INTO t VALUES (1, '2000-01-01', 9001, 'sad', '{a}')"""
    app = await app_on("postgres", script, 'mask = { "t.*" = "redact", "t.id" = "none" }')
    assert await rows(app, "SELECT born + 1, pay * 2, mood = 'sad', tags[1] FROM t") == [(None,) * 4]
    schema = await ok(app, "Read", path="/t/_schema.md")
    assert "id > 0" in schema
    assert "9000" not in schema


async def test_a_utf_16_file_hashes_as_any_other(open_app, tmp_path):
    with closing(sqlite3.connect(tmp_path / "wide.db")) as connection:
        connection.executescript(f"PRAGMA encoding = 'UTF-16be'; {CARDS}")
    app = await open_app(tmp_path / "wide.db", 'mask = { "cards.no" = "hash" }')
    assert await rows(app, "SELECT no FROM cards WHERE name = 'Gold'") == [(hashed("6222"),)]


async def test_the_hash_key_goes_through_pgbouncer(new_database, open_app, postgres):
    name = new_database("postgres", CARDS).url.rpartition("/")[2]
    with postgres.pgbouncer() as port:
        app = await open_app(postgres.url(name, port=port), 'mask = { "cards.no" = "hash" }')
        assert await rows(app, "SELECT no FROM cards WHERE name = 'Gold'") == [(hashed("6222"),)]
