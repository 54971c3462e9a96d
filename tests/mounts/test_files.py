import os

import pytest

from tenfold import Tenfold
from tests.support.results import all_lines, listed, ok, refused, whole_text

CHINESE = "姓名,城市\r\n张三,上海\r\n李四,北京\r\n"
WESTERN = "name;city\r\nZoë Müller;São Paulo\r\n"


@pytest.fixture
def files(tmp_path):
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


async def test_the_workspace_is_listed_once_it_holds_something(open_app, shop, files):
    app = await open_app(shop)
    assert "/workspace/" not in await listed(app)
    assert await ok(app, "List", path="/workspace") == "[It is empty.]"
    (files / "sub").mkdir()
    for name in ("sub/a.md", "50%25 off.txt", "two  spaces\n.txt"):
        (files / name).write_text(name)
    assert "/workspace/" in await listed(app)
    paths = await listed(app, "/workspace", glob="**/*.{md,txt}", limit=1)
    assert [await ok(app, "Read", path=path) for path in paths] == ["50%25 off.txt", "sub/a.md", "two  spaces\n.txt"]
    assert "Did you mean /workspace/sub/a.md?" in await refused(app, "Read", path="/workspace/sub/a.mb")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(CHINESE, each) for each in ("utf-8", "utf-8-sig", "gbk", "utf-16")]
    + [(WESTERN, "cp1252"), (WESTERN * 3, "utf-16-le")],
)
async def test_files_read_the_same_in_any_encoding(open_app, shop, files, text, encoding):
    (files / "a.csv").write_bytes(text.encode(encoding))
    app = await open_app(shop)
    assert await ok(app, "Read", path="/workspace/a.csv") == text
    line = text.split("\r\n")[1]
    assert (await all_lines(app, "Grep", pattern=f"^{line}$", path="/workspace"))[0] == f"/workspace/a.csv:2: {line}"


async def test_binary_files_are_described_and_large_ones_paged(open_app, shop, files):
    (files / "a.png").write_bytes(bytes(range(256)) * 4)
    (files / "big.txt").write_text(text := "".join(f"line {n}\n" for n in range(30_000)))
    os.mkfifo(files / "pipe")
    app = await open_app(shop)
    assert "binary file of 1,024 bytes" in await ok(app, "Read", path="/workspace/a.png")
    assert "not a regular file" in await refused(app, "Read", path="/workspace/pipe")
    assert await whole_text(app, "/workspace/big.txt") == text
    assert len(await all_lines(app, "Grep", pattern="^line 29[0-2]..$", path="/workspace")) == 300
    assert "[Not searched (binary): /workspace/a.png]" in await ok(app, "Grep", pattern="nothing", path="/workspace")


async def test_each_user_has_a_workspace_of_their_own(open_app, shop):
    app = await open_app(shop)
    sessions = [app.session(user=name) for name in (None, "ann", "Ann", "../ann")]
    for number, session in enumerate(sessions):
        await ok(session, "QueryData", sql=f"SELECT {number} AS n", save_to="/workspace/mine.csv")
    assert [await ok(each, "Read", path="/workspace/mine.csv") for each in sessions] == [
        f"n\r\n{n}\r\n" for n in range(4)
    ]


async def test_secrets_and_links_out_stay_out_of_reach_even_inside_the_workspace(shop, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "shop.db").write_bytes(shop.read_bytes())
    (project / ".env").write_text("SECRET=hush")
    (project / "tenfold.toml").write_text('workspace = "."  # hush\n[databases.main]\nurl = "shop.db"')
    (tmp_path / "outside.txt").write_text("hush")
    (project / "link.txt").symlink_to(tmp_path / "outside.txt")
    (project / "open.txt").write_text("hush")
    async with Tenfold(project / "tenfold.toml") as app:
        await ok(app.session(user="ann"), "QueryData", sql="SELECT 'hush'", save_to="a.csv")
        assert await listed(app, "/workspace", glob="**") == ["/workspace/open.txt"]
        assert await all_lines(app, "Grep", pattern="hush", mode="files") == ["/workspace/open.txt"]
        for name in (
            ".env",
            "tenfold.toml",
            "shop.db",
            ".tenfold/state.db",
            ".tenfold/users",
            "link.txt",
            "%2E%2E/outside.txt",
        ):
            assert "hush" not in await refused(app, "Read", path=f"/workspace/{name}")
