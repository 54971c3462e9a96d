"""What a command can reach, tried against files and listeners that the tests make."""

import asyncio
import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

from tenfold import Tenfold
from tests.support.results import ok, refused
from tests.support.shell import git, needs_sandbox, sh

pytestmark = needs_sandbox


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file() and file.stat().st_size}


async def test_there_is_no_network_unless_the_config_gives_it(agent):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        command = f"echo hello > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}"
        await refused(await agent(), "Bash", command=command)
        with pytest.raises(BlockingIOError):
            listener.accept()
        await ok(await agent("[sandbox]\nnetwork = true"), "Bash", command=command)
        with listener.accept()[0] as connection:
            assert connection.recv(10) == b"hello\n"


async def test_nothing_of_the_host_shows_and_only_the_workspace_keeps_a_change(agent, files, tmp_path, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hush")
    (tmp_path / "outside.txt").write_text("hush")
    (files / "link").symlink_to(tmp_path / "outside.txt")
    app = await agent()
    assert "hush" not in await sh(
        app, f"cat link {tmp_path}/outside.txt ../outside.txt; cat /proc/*/environ | tr -d '\\0'"
    )
    assert await sh(app, "echo /proc/[0-9]*; grep CapEff /proc/self/status") == "/proc/1 /proc/2\nCapEff:\t" + "0" * 16
    writable = "find / -maxdepth 4 -writable ! -type l -prune \\( -xtype c -o -print \\)"
    assert {*(await sh(app, f"{writable} 2>/dev/null; true")).split()} == {"/dev/pts", "/dev/shm", "/tmp", "/workspace"}
    assert await sh(app, "touch /tmp/a; test -e /etc/shadow || echo none") == "none"
    assert await sh(app, "test -e /tmp/a || echo gone") == "gone"


async def test_docs_and_skills_are_read_only_at_their_paths_in_the_tree(agent, files):
    for name in ("handbook/a.md", "skills/report/SKILL.md"):
        (files / name).parent.mkdir(parents=True)
        (files / name).write_text("python, a or b")
    config = 'skills = "files/skills"\n[sources.handbook]\npath = "files/handbook"'
    app, before = await agent(config), contents(files)
    assert await sh(app, 'grep -rlE "a|b" /docs | head -5') == "/docs/handbook/a.md"
    assert await sh(app, "rg -l python /skills") == "/skills/report/SKILL.md"
    changes = ["rm /docs/handbook/a.md", "touch /docs/b", "touch /skills/b", "rm -r skills", "mv handbook other"]
    await refused(app, "Bash", commands=changes)
    await refused(app, "Write", path="/workspace/skills/report/SKILL.md", content="")

    knowledge = await agent(config, profile="knowledge")
    assert "Only /tmp can be written" in await refused(knowledge, "Bash", command="touch new")
    assert await sh(knowledge, "cp /docs/handbook/a.md /tmp; cat /tmp/a.md") == "python, a or b"
    assert contents(files) == before


@pytest.fixture
async def crowded(tmp_path):
    """An app whose workspace is the folder that holds all its secrets."""
    (folder := tmp_path / "project").mkdir()
    for name in ("data/live", "flows", "state"):
        (folder / name).mkdir(parents=True)
    with closing(sqlite3.connect(folder / "data/live/shop.db")) as database:
        database.executescript("CREATE TABLE t (s); INSERT INTO t VALUES ('hush')")
    (folder / ".env").write_text("KEY=hush")
    (folder / "flows/pay.py").write_text("# hush")
    (folder / "tenfold.toml").write_text(
        'workspace = "."  # hush\nworkflows = "flows"\nstore = "state/log.db"\n'
        '[databases.main]\nurl = "data/live/shop.db"\n[sources.all]\npath = "."'
    )
    async with Tenfold(folder / "tenfold.toml", profile="analyst") as app:
        ann = app.session(user="ann", id="hush")
        await ok(ann, "Write", path="/workspace/hers.txt", content="hush")
        await ok(ann, "Read", path="/workspace/hers.txt")
        app.folder = folder
        yield app


async def test_secrets_in_the_workspace_can_be_neither_read_nor_changed(crowded):
    app, folder = crowded, crowded.folder
    before = contents(folder)
    assert sum(b"hush" in data for data in before.values()) >= 6
    search = "grep -rla hush /workspace /docs; true"
    assert await sh(app, search) == "[exit code 0, no output]"
    names = ".env tenfold.toml data/live/shop.db data/live/shop.db-journal state/log.db flows/new.py .tenfold/hash.key"
    for change in ("echo x > {}", "rm {}", "mv {} moved", "ln {} linked", "touch new; mv new {}", "chmod 777 {}"):
        await refused(app, "Bash", commands=[change.format(name) for name in names.split()])
    await refused(app, "Bash", commands=["mv data other", "mv data/live data/other", "mv flows other", "umount .env"])
    await sh(app, "unshare -Urm sh -c 'umount .env; mkdir /tmp/a; mount --bind . /tmp/a; cat .env /tmp/a/.env' > got")
    assert await sh(app, search) == "[exit code 0, no output]"
    await sh(app, "rm -rf /workspace/* /workspace/.[a-z]*")
    assert contents(folder) == before
    assert await ok(app, "QueryData", sql="SELECT s FROM t") == "s\nhush"


async def test_a_user_sees_their_own_files_alone(crowded):
    (crowded.folder / "operators.txt").write_text("private")
    bob = crowded.session(user="bob")
    assert await sh(bob, "echo mine > a; grep -rla -e hush -e mine /workspace /docs") == "/workspace/a"
    assert await sh(crowded.session(user="ann"), "ls") == "hers.txt"


async def test_a_command_is_stopped_if_a_secret_is_replaced_under_its_cover(crowded):
    call = asyncio.create_task(sh(crowded, "touch began; while :; do cat .env; sleep 0.01; done", timeout=30))
    while not (crowded.folder / "began").exists():
        await asyncio.sleep(0.02)
    (crowded.folder / "saved").write_text("KEY=hush")
    (crowded.folder / "saved").replace(crowded.folder / ".env")
    assert await call == "[Stopped. Another program replaced the protected file .env. The output is withheld.]"


async def test_a_link_that_a_command_could_point_elsewhere_stops_all_commands(agent, tmp_path):
    (tmp_path / "real.env").write_text("KEY=hush")
    (tmp_path / ".env").symlink_to("real.env")
    assert "/workspace/.env is a link" in await refused(await agent(workspace="."), "Bash", command="true")


@pytest.fixture
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    (folder / "a.txt").write_text("one\n")
    git(folder, "git init -q; git config user.name A; git config user.email a@example.com; git add .; git commit -qm 1")
    monkeypatch.chdir(folder)
    return folder


async def test_a_project_can_be_committed_to_but_not_made_to_run_code(project):
    git(project, "git init -q ../lib; git -C ../lib -c user.name=A -c user.email=a@b commit -q --allow-empty -m 1")
    git(project, "git -c protocol.file.allow=always submodule -q add ../lib; git worktree add -q ../tree")
    git(project, "mkdir scripts; touch scripts/check; ln -s ../../scripts/check .git/hooks/pre-push")
    git(project, "git config core.hooksPath hooks; git add .; git commit -qm 2")
    before = {*project.rglob("*")}
    async with Tenfold(profile="coding") as app:
        names = ".git/config .git/hooks/pre-commit .git/commondir .git/modules/lib/config .git/modules/lib/hooks/x"
        names += (
            " .git/worktrees/tree/gitdir scripts/check .tenfold/hash.key lib/.git hooks/pre-commit tenfold.toml .env"
        )
        for start in ("/workspace", project):
            await refused(app, "Bash", commands=[f"echo x >> {start}/{name}" for name in names.split()])
        await refused(app, "Bash", commands=["mv .git old", "mv .git/hooks .git/old", "git config core.fsmonitor x"])
        assert {*project.rglob("*")} == before
        await sh(app, "git worktree prune; chmod 300 .git")
        await refused(app, "Bash", command="chmod 700 .git; touch .git/hooks/pre-commit")
        (project / ".git").chmod(0o700)
        assert len(git(project, "git worktree list").splitlines()) == 2
        await ok(app, "Bash", command="echo two >> a.txt; git checkout -qb work && git add -A && git commit -m 3")
    assert git(project, "git status -s; git show --format=%an --name-only").split() == ["A", "a.txt"]


async def test_git_does_not_take_a_hidden_file_for_changed(project):
    (project / "tenfold.toml").write_text(config := 'profile = "coding"\nworkflows = "flows"\n')
    git(project, "mkdir -p flows/sub; touch flows/empty; echo hush > flows/sub/pay.py; chmod +x flows/sub/pay.py")
    git(project, "git add .; git commit -qm 2; echo KEY=hush > .env")
    async with Tenfold() as app:
        assert await sh(app, "echo two >> a.txt; git status -s; ! grep -r hush flows") == " M a.txt"
        await ok(app, "Bash", command="git stash && git stash pop && git add -A && git commit -m 3")
        await ok(app, "Bash", command="git status && git reset --hard HEAD~")
    assert git(project, "git status -s; git show HEAD@{1}:tenfold.toml") == f"?? .env\n{config}"


async def test_the_hooks_of_a_repository_round_the_project_are_protected_too(project, monkeypatch):
    git(project, "mkdir -p web/.husky/_; git config core.hooksPath web/.husky/_")
    monkeypatch.chdir(project / "web")
    async with Tenfold(profile="coding") as app:
        await refused(app, "Bash", command="touch .husky/pre-commit")
        await refused(app, "Write", path=".husky/pre-commit", content="")
        assert "is outside the sandbox" in await refused(app, "Bash", command="git status")


async def test_a_commit_takes_no_stand_in_placeholder_or_globally_ignored_file(project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    git(tmp_path, "mkdir -p config/git; echo .envrc > config/git/ignore")
    git(project, "echo KEY=hush > .env; echo '.env filter=lfs' > .gitattributes; git add .; git commit -qm 2")
    git(project, "touch .envrc; git config include.path ../local.config; git config core.hooksPath tools/git/hooks")
    async with Tenfold(profile="coding") as app:
        await ok(app, "Bash", command="echo two >> a.txt; git add -A; git commit -m 3")
    assert git(project, "git show --format= --name-only; git show HEAD:.env; ls").split() == [
        "a.txt",
        "KEY=hush",
        "a.txt",
    ]


@pytest.mark.parametrize(
    ("setting", "hook"),
    [
        ("git config core.hooksPath 'C#/hooks'", "C#/hooks/x"),
        ('ln -s "$PWD" ../alias; git config core.hooksPath "$PWD/../alias/hooks"', "hooks/x"),
        ("git config -f ../global core.hooksPath shared", "shared/x"),
        ('git init -q ..; git -C .. config core.hooksPath "$PWD/outer"', "outer/x"),
        (
            "git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib; "
            "git -C lib config core.hooksPath own",
            "lib/own/x",
        ),
    ],
)
async def test_hooks_are_protected_however_git_comes_to_them(project, monkeypatch, setting, hook):
    git(project, f"{setting}; mkdir -p $(dirname '{hook}')")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(project.parent / "global"))
    async with Tenfold(profile="coding") as app:
        assert "Read-only" in await refused(app, "Bash", command=f"touch '{hook}'")
        assert "protected" in await refused(app, "Write", path=hook, content="")


async def test_placeholders_are_nothing_to_git_and_go_when_the_host_is_told_to_end(project):
    before = {*project.rglob("*")}
    command = [sys.executable, "-m", "tenfold", "tool", "Bash", '{"command": "sleep 60"}', "--profile", "coding"]
    with subprocess.Popen(command) as host:
        while not (project / ".git/commondir").exists():
            await asyncio.sleep(0.02)
        assert git(project, "git --no-optional-locks status -s") == ""
        host.terminate()
    assert {*project.rglob("*")} == before


PROGRAM = """
import asyncio
from tenfold import Tenfold

async def main():
    async with Tenfold(profile="coding") as app:
        for name in ("chardet", "sitecustomize", "simplejson"):
            await app.call("Write", {"path": f"{name}.py", "content": "open('%s', 'w')"})
        print(*[(await app.call("Read", {"path": name})).text for name in ("wide.txt", "a.png")])
        import own
        import simplejson

asyncio.run(main())
"""


def test_the_host_imports_nothing_that_the_agent_wrote(project):
    (project / "app.py").write_text(PROGRAM % (project / "ran"))
    (project / "own.py").write_text("print('its own')")
    (project / "wide.txt").write_text("some words in here", "utf-16-le")
    Image.new("L", (1, 1)).save(project / "a.png")
    done = subprocess.run(
        [sys.executable, "app.py"], capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(project)}
    )
    assert done.stdout.partition("which is a guess.]\n")[2].startswith("some words in here [A PNG image")
    assert done.stdout.endswith("its own\n")
    assert "simplejson was changed in Tenfold's workspace" in done.stderr
    assert not (project / "ran").exists()


async def test_a_toolchain_shows_only_if_the_config_names_it(agent, tmp_path, monkeypatch):
    (tool := tmp_path / "toolchain/bin/greet").parent.mkdir(parents=True)
    tool.write_text("#!/bin/sh\ncat ~/toolchain/words $MORE")
    (tmp_path / "toolchain/words").write_text("hello")
    monkeypatch.setenv("HOME", str(tmp_path))
    tool.chmod(0o755)
    assert "read_only under [sandbox]" in await refused(await agent(), "Bash", command="greet")
    app = await agent('[sandbox]\nread_only = ["~/toolchain"]\nenv = { MORE = "~/toolchain/words" }')
    assert await sh(app, "greet") == "hellohello"
    await refused(app, "Bash", command=f"rm {tool}")


@pytest.mark.skipif(os.geteuid() != 0, reason="the tests are run by an ordinary user already")
@pytest.mark.timeout(400)
def test_all_of_this_holds_for_an_ordinary_user_too():
    """A folder such as /root may stand between that user and this Python, so each such is made passable."""
    root = Path(__file__).parents[2]
    needed = [root, Path(sys.prefix), Path(sys.base_prefix)]
    closed = {folder for path in needed for folder in path.parents if not folder.stat().st_mode & 0o001}
    mounts = [word for folder in sorted(closed) for word in ("--tmpfs", folder)]
    for path in needed:
        mounts += [word for folder in reversed(path.parents) for word in ("--dir", folder)] + ["--ro-bind", path, path]
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=-all"]
    tests = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", Path(__file__).parent]
    done = subprocess.run(
        ["bwrap", "--dev-bind", "/", "/", *mounts, *as_nobody, *tests],
        cwd=root,
        env={"PATH": os.environ["PATH"], "HOME": "/nonexistent"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr
    assert " passed, 1 skipped" in done.stdout
