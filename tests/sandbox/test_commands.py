"""How commands run and end, with the sandbox and without."""

import asyncio
import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.results import NEXT, all_lines, ok, refused, whole_text
from tests.support.shell import long_sleep, needs_sandbox, running, sh


@pytest.fixture(params=[pytest.param("bubblewrap", marks=needs_sandbox), "none"])
def shell(request, agent):
    return lambda config="": agent(f'[sandbox]\nkind = "{request.param}"\n{config}')


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


async def test_output_and_status_come_back(shell, files):
    app = await shell()
    assert await ok(app, "Bash", command="echo 上海 > a; cat a; echo two >&2") == "上海\ntwo"
    assert (files / "a").read_text("utf-8") == "上海\n"
    assert await refused(app, "Bash", command="echo no; exit 3") == "no\n[exit code 3]"
    assert await refused(app, "Bash", command="kill -9 $$") == "[exit code 137 (SIGKILL)]"
    assert await ok(app, "Bash", command="true") == "[exit code 0, no output]"
    assert await ok(app, "Bash", command="yes | head -1") == "y"
    for arguments in ({}, {"command": "a\0"}, {"commands": ["true"] * 21}, {"command": "true", "timeout": 0}):
        await refused(app, "Bash", **arguments)


async def test_each_command_of_a_batch_has_its_own_status(shell):
    app = await shell()
    assert await ok(app, "Bash", commands=["echo a > f; exit 2", "sleep 60", "cat f"], timeout=1) == (
        "$ echo a > f; exit 2\n[exit code 2]\n\n"
        "$ sleep 60\n[Stopped. It timed out after 1 s. timeout can be up to 1800.]\n\n"
        "$ cat f\na\n[exit code 0]"
    )
    text = await ok(app, "Bash", commands=["seq 100000", "echo small", "seq 200000"])
    assert "\nsmall\n" in text
    assert len(NEXT.findall(text)) == 2


async def test_no_process_outlives_the_call(shell):
    app, sleep = await shell(), long_sleep()
    assert await ok(app, "Bash", command=f"{sleep} & echo ok") == "ok"
    await until(lambda: not running(sleep))
    assert (await refused(app, "Bash", command=f"echo so far; {sleep} & {sleep}", timeout=1)).startswith(
        "so far\n[Stop"
    )
    await until(lambda: not running(sleep))

    call = asyncio.create_task(app.call("Bash", {"commands": [f"trap '' TERM; {sleep} & {sleep}", sleep]}))
    await until(lambda: running(sleep) == 2)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    await until(lambda: not running(sleep))


@needs_sandbox
async def test_in_the_sandbox_not_even_a_daemon_does_nor_after_a_kill(agent):
    app, sleep = await agent(), long_sleep()
    await ok(app, "Bash", command=f"(setsid nohup {sleep} >/dev/null 2>&1 &); sleep 0.1")
    assert not running(sleep)

    command = json.dumps({"command": f"setsid {sleep} & {sleep}"})
    with subprocess.Popen([sys.executable, "-m", "tenfold", "tool", "Bash", command, "--profile", "analyst"]) as host:
        await until(lambda: running(sleep) == 2)
        host.kill()
    await until(lambda: not running(sleep))


@pytest.mark.parametrize(
    "command", ["read x", "cat /dev/tty", "git init -q; git -c user.name=a -c user.email=a@b commit --allow-empty"]
)
async def test_nothing_waits_for_a_person(shell, command):
    assert "[exit code " in await refused(await shell(), "Bash", command=command, timeout=20)


async def test_the_result_is_clean_text_and_the_spill_is_raw(shell, files):
    app = await shell()
    text = await ok(app, "Bash", command=r"printf 'a\0b\377 \033[1;31mred\033[0m\r\n 10%%\r 55%%\r100%%\n'")
    assert text.split("\n")[:2] == [r"a\x00b\xff red", "100%"]
    spill = re.search(r"/workspace/(\S+)\]", text)[1]
    assert (files / spill).read_bytes() == b"a\0b\377 \033[1;31mred\033[0m\r\n 10%\r 55%\r100%\n"
    assert "55%" in await ok(app, "Read", path=f"/workspace/{spill}")


async def test_long_output_gives_its_ends_and_a_file_to_page_and_search(shell):
    app = await shell("output_mb = 2")
    text = await ok(app, "Bash", command="seq 3000")
    assert re.match(r"1\n2\n[\d\n]+… 2,\d+ lines …\n[\d\n]+2999\n3000\n\[Only the start and end", text)
    path = json.loads(NEXT.search(text)[2])["path"]
    assert await whole_text(app, path) == "".join(f"{number}\n" for number in range(1, 3001))
    for place in (path, "/workspace/.spills"):
        assert await all_lines(app, "Grep", pattern="^1500$", path=place) == [f"{path}:1500: 1500"]
    assert "[No matches. Spills and what git ignores are searched only if" in await ok(app, "Grep", pattern="^1500$")

    text = await refused(app, "Bash", command="yes")
    assert "[Stopped. Its output reached 2 MB.]\n" in text
    assert "2,097,152 bytes" in text


async def test_the_environment_is_clean_but_for_what_the_config_adds(shell, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hush")
    monkeypatch.setenv("REGION", "eu")
    for setting in ('env = { REGION = "${REGION}" }', 'env = ["REGION", "UNSET"]'):
        text = await ok(await shell(setting), "Bash", command="env")
        assert "REGION=eu" in text
        assert "hush" not in text


@needs_sandbox
async def test_memory_and_processes_are_limited_for_each_and_for_all(agent):
    app = await agent("[sandbox]\nmemory_mb = 200\nprocesses = 30")
    assert "MemoryError\n[exit code 1. A command may use 200 MB" in await sh(app, "python3 -c 'bytearray(10**9)'")
    hold = """python3 -c 'import time; held = b"x" * 90_000_000; time.sleep(60)'"""
    assert "more than 200 MB" in await sh(app, f"{hold} & {hold} & {hold} & wait")
    assert "more than 30 processes" in await sh(app, "for n in $(seq 100); do sleep 60 & done; wait")
    assert "No space left" in await sh(app, "head -c 150M /dev/zero > /tmp/a")
    assert "more than 200 MB" in await sh(app, "ulimit -d unlimited; " + hold.replace("90_", "400_"))


@needs_sandbox
async def test_the_tools_for_analysis_are_there(agent):
    python = "python3 -c 'import openpyxl, pandas, matplotlib, multiprocessing as m; print(m.Pool(2).map(abs, [-1]))'"
    assert await sh(await agent(), f"{python} | jq '.[0]' | rg 1 | awk '{{print $1 + 1}}' > /dev/stderr") == "2"


async def test_a_slow_command_holds_up_no_other_call(shell, files):
    app = await shell()
    waiting = asyncio.create_task(ok(app, "Bash", command="touch began; until [ -e go ]; do sleep 0.05; done"))
    await until((files / "began").exists)
    await ok(app.session(), "Bash", command="touch go")
    await waiting


@pytest.mark.parametrize(
    ("script", "said"),
    [(None, "apt install bubblewrap"), ("echo 'bwrap: setting up uid map: Permission denied'; exit 1", "AppArmor")],
)
@needs_sandbox
async def test_without_a_working_bubblewrap_nothing_runs_and_it_says_how_to_mend_it(
    agent, files, tmp_path, monkeypatch, script, said
):
    (tmp_path / "bin").mkdir()
    if script:
        (tmp_path / "bin/bwrap").write_text(f"#!/bin/sh\n{script}")
        (tmp_path / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    text = await refused(await agent(), "Bash", command="touch ran")
    assert said in text
    assert 'kind = "none"' in text
    assert not (files / "ran").exists()


@needs_sandbox
async def test_an_older_bubblewrap_does_without_the_options_that_it_lacks(agent, tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text(
        "#!/bin/sh\nfor option in --disable-userns --size; do if /bin/grep -qae $option /proc/self/fd/$4; then\n"
        f'echo "bwrap: Unknown option $option"; exit 1; fi; done; exec {shutil.which("bwrap")} "$@"'
    )
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert await sh(await agent(), "echo $HOSTNAME") == "sandbox"
