import os

import pytest

from tests.support.results import all_lines, listed, ok, refused, whole_text

CHINESE = "姓名,城市\r\n张三,上海\r\n李四,北京\r\n"
WESTERN = "name;city\r\nZoë Müller;São Paulo\r\n"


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


def guess_notice(encoding):
    """The line that heads a Read of a file that was saved in this encoding."""
    if encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32"):
        return ""
    return f"[It is not UTF-8. It is read as {encoding.replace('gbk', 'gb18030')}, which is a guess.]\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(CHINESE, each) for each in ("utf-8", "utf-8-sig", "gbk", "utf-16")]
    + [(WESTERN, "cp1252"), (WESTERN * 3, "utf-16-le")],
)
async def test_files_read_the_same_in_any_encoding(open_app, shop, files, text, encoding):
    (files / "a.csv").write_bytes(text.encode(encoding))
    app = await open_app(shop)
    assert await ok(app, "Read", path="/workspace/a.csv") == guess_notice(encoding) + text
    line = text.split("\r\n")[1]
    assert (await all_lines(app, "Grep", pattern=f"^{line}$", path="/workspace"))[0] == f"/workspace/a.csv:2: {line}"


async def test_binary_files_are_described_and_large_ones_paged(open_app, shop, files):
    (files / "a.png").write_bytes(bytes(range(256)) + bytes(768))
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


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("# nothing but ASCII\n" * 5000 + "姓名和城市：张三，上海\n", "gbk"),
        ("Съешь же ещё этих мягких французских булок, да выпей чаю.\n" * 200, "cp1251"),
        ("これは日本語のテキストです。注文は明日発送されます。\n" * 2000, "cp932"),
        (CHINESE, "utf-32"),
        (WESTERN + "Ann\0;Köln", "utf-8"),
    ],
    ids=lambda value: value[:8],
)
async def test_an_encoding_is_found_wherever_it_first_shows(agent, files, text, encoding):
    (files / "a.txt").write_bytes(text.encode(encoding))
    read, notice = await whole_text(await agent(), "/workspace/a.txt"), guess_notice(encoding)
    assert read.startswith(notice)
    assert read.replace(notice, "") == text  # it heads every page


async def test_one_stray_byte_does_not_garble_the_rest(agent, files):
    (files / "a.txt").write_bytes("Zoë, Müller, São Paulo, Köln, Málaga, Genève ".encode() + b"\xff")
    assert (
        await ok(await agent(), "Read", path="/workspace/a.txt") == "Zoë, Müller, São Paulo, Köln, Málaga, Genève \\xff"
    )


async def test_one_stray_byte_does_not_garble_a_long_text(agent, files):
    text = "".join(f"{number}: Zoë, Müller, São Paulo, Köln, Málaga, Genève\n" for number in range(100))
    (files / "a.txt").write_bytes(text.encode() + b"\xff")
    assert await ok(await agent(), "Read", path="/workspace/a.txt") == text + "\\xff"


async def test_globs_go_to_any_depth_but_not_into_ignored_folders(agent, files):
    for name in ("a.py", "b.log", "src/c.py", "src/d1.ts", "src/deep/e.py", "venv/f.py", ".git/g.py"):
        (files / name).parent.mkdir(parents=True, exist_ok=True)
        (files / name).touch()
    (files / ".gitignore").write_text("venv/\n*.log\n")
    app = await agent()
    for glob, names in {
        "**/*.py": "a.py src/c.py src/deep/e.py",
        "src/*.{py,ts}": "src/c.py src/d1.ts",
        "*/?[0-9].ts": "src/d1.ts",
        "[!a].*": "b.log",
        "venv/**/*.py": "venv/f.py",
    }.items():
        assert await listed(app, "/workspace", glob=glob) == [f"/workspace/{name}" for name in names.split()]
    assert "/workspace/.git, /workspace/venv]" in await ok(app, "List", glob="/workspace/**/*.py")


async def test_sources_and_skills_are_read_only_folders(agent, tmp_path):
    for name in ("handbook/leave.md", "faq/a/returns.md", "skills/report/SKILL.md"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("thirty days\n" * 60)
    app = await agent(
        'skills = "skills"\n[sources.handbook]\npath = "handbook"\n[sources.faq]\npath = "faq"', "business"
    )
    paths = ["/docs/faq/a/returns.md", "/docs/handbook/leave.md", "/skills/report/SKILL.md"]
    assert await listed(app, "/docs") == ["/docs/faq/", "/docs/handbook/"]
    assert await listed(app, glob="**/*.md") == ["/README.md", *paths]
    hits = await all_lines(app, "Grep", pattern="thirty")
    assert hits == [f"{path}:{line}: thirty days" for path in paths for line in range(1, 61)]
    assert "cannot be changed" in await refused(app, "Write", path=paths[1], content="")
    assert "Did you mean /docs/faq?" in await refused(app, "Read", path="/docs/fag/a")
