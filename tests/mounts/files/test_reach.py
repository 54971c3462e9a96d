"""What the file tools can reach, and what they cannot."""

import os
import subprocess
import sys

import pytest

from tenfold import ConfigError, Tenfold
from tests.support.results import NO_MATCHES, all_lines, listed, ok, refused


async def every_tool_refuses(app, path):
    for tool, arguments in {
        "Read": {},
        "Grep": {"pattern": "hush"},
        "List": {},
        "Edit": {"old_string": "hus", "new_string": "x"},
        "Write": {"content": "x"},
    }.items():
        assert "hush" not in await refused(app, tool, path=path, **arguments), (tool, path)


async def test_no_path_or_link_leads_outside(agent, files, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "a.txt").write_text("hush")
    links = {"file": outside / "a.txt", "folder": outside, "up": "..", "new": outside / "new.txt", "loop": "loop"}
    for name, target in links.items():
        (files / name).symlink_to(target)
    app = await agent()
    for path in ("../outside/a.txt", "file", "folder/a.txt", "folder/b/c", "up/outside/a.txt", "new", "loop", "%00"):
        await every_tool_refuses(app, f"/workspace/{path}")
    await every_tool_refuses(app, str(outside / "a.txt"))
    assert await listed(app, "/workspace", glob="**") == []
    assert await ok(app, "Grep", pattern="hush") == NO_MATCHES
    assert [(file.name, file.read_text()) for file in outside.iterdir()] == [("a.txt", "hush")]


async def test_links_that_stay_inside_work_however_they_are_written(agent, files):
    (files / "a/b").mkdir(parents=True)
    (files / "a/real.txt").write_text("text")
    targets = ["../real.txt", files / "a/real.txt", "/workspace/a/real.txt", "../../a/b/../b/0"]
    for number, target in enumerate(targets):
        (files / f"a/b/{number}").symlink_to(target)
    app = await agent()
    assert [await ok(app, "Read", path=f"/workspace/a/b/{number}") for number in range(4)] == ["text"] * 4


SWAPPER = """
import os, sys
while True:
    for name, outside in (("folder", sys.argv[1]), ("file.txt", sys.argv[1] + "/a.txt")):
        try:
            os.rename(name, name + ".real")
            os.symlink(outside, name)
            os.unlink(name)
            os.rename(name + ".real", name)
        except OSError:
            os.system(f"rm -rf {name}; mv {name}.real {name}")
"""


async def test_a_link_that_is_swapped_in_while_a_call_runs_is_not_followed(agent, files, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "a.txt").write_text("hush")
    (outside / "hush.bin").write_text("\0")
    (files / "folder").mkdir()
    for name in ("folder/a.txt", "file.txt"):
        (files / name).write_text("open")
    app, seen = await agent(), set()
    with subprocess.Popen([sys.executable, "-c", SWAPPER, outside], cwd=files, stderr=subprocess.DEVNULL) as swapper:
        try:
            for number in range(20_000):
                calls = [("Read", {"path": "/workspace/folder/a.txt"}), ("Read", {"path": "/workspace/file.txt"})]
                if number % 5 == 0:
                    calls += [("List", {"glob": "/workspace/**"}), ("Grep", {"pattern": ".", "path": "/workspace"})]
                    calls += [("Write", {"path": "/workspace/folder/new.txt", "content": str(number)})]
                seen |= {(await app.call(*call)).text for call in calls}
                if number > 300 and "open" in seen and any("leads outside" in text for text in seen):
                    break
            else:
                pytest.fail("no call met the link")
        finally:
            swapper.kill()
    assert not [text for text in seen if "hush" in text or "internal error" in text]
    assert sorted(os.listdir(outside)) == ["a.txt", "hush.bin"]  # noqa: PTH208


async def test_secrets_stay_out_of_reach_even_inside_the_workspace(shop, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "shop.db").write_bytes(shop.read_bytes())
    (project / "flows").mkdir()
    for name in (".env", "flows/pay.py", "open.txt"):
        (project / name).write_text("SECRET=hush")
    config = 'workspace = "."  # hush\nworkflows = "flows"\n[databases.main]\nurl = "shop.db"'
    (project / "tenfold.toml").write_text(config)
    (project / "soft").symlink_to(".env")
    (project / "hard").hardlink_to(project / ".env")
    async with Tenfold(project / "tenfold.toml") as app:
        ann = app.session(user="ann")
        await ok(ann, "QueryData", sql="SELECT 'hush'", save_to="a.csv")
        assert await listed(app, "/workspace", glob="**") == ["/workspace/open.txt"]
        assert await ok(app, "Grep", pattern="hush", path="/workspace", mode="files") == "/workspace/open.txt"
        names = ".env .ENV soft hard tenfold.toml shop.db shop.db-journal flows/pay.py flows/new.py .tenfold/state.db"
        for name in (*names.split(), ann.workspace.relative_to(project) / "a.csv"):
            await every_tool_refuses(app, f"/workspace/{name}")
        await refused(app, "QueryData", sql="SELECT 1", save_to="/workspace/flows/a.csv")


async def test_a_gitignore_that_is_a_link_tells_nothing_of_its_target(agent, files, tmp_path):
    (tmp_path / "secret").write_text("guess\n")
    (files / ".gitignore").symlink_to(tmp_path / "secret")
    (files / "guess").write_text("here")
    assert await all_lines(await agent(), "Grep", pattern="here", path="/workspace") == ["/workspace/guess:1: here"]


async def test_a_source_shows_no_secret_and_no_other_users_files(agent, files, tmp_path):
    (files / "mine.txt").write_text("hush")
    (tmp_path / "open.md").write_text("hush")
    ann = (await agent('[sources.all]  # hush\npath = "."')).session(user="ann")
    assert await all_lines(ann, "Grep", pattern="hush", mode="files") == ["/docs/all/open.md"]
    await every_tool_refuses(ann, "/docs/all/files/mine.txt")


async def test_what_makes_git_run_programs_can_be_read_and_not_changed(agent, files):
    subprocess.run("git init -q && git config core.hooksPath .husky/_", shell=True, cwd=files, check=True)
    subprocess.run("git config include.path ../shared.conf && ln -s .git/hooks way", shell=True, cwd=files, check=True)
    app = await agent()
    assert "hooksPath" in await ok(app, "Read", path="/workspace/.git/config")
    for name in (".git/config", ".git/hooks/x", ".GIT/x", "sub/.git/config", ".husky/pre-push", "shared.conf", "way/x"):
        assert "protected" in await refused(app, "Write", path=f"/workspace/{name}", content="x")
    await ok(app, "Write", path="/workspace/.gitignore", content="x")


async def test_a_folder_cannot_be_both_shown_and_hidden(agent):
    with pytest.raises(ConfigError, match="kept from the agent"):
        await agent('workflows = "files"')
