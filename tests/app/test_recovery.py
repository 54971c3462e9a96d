"""Real processes, killed for real, and resumed from the store."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

from tenfold import Tenfold
from tenfold.engine import Stopped, replay
from tests.support.forks import run_forked
from tests.support.provider import chat
from tests.support.stores import store_at

# Kills itself at the nth point, where the points are just before and just after each append.
KILLER = """
import asyncio, os, signal, sys
from tenfold.store.sessions import Store

left, append = int(sys.argv[1]), Store.append

def point():
    global left
    if (left := left - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)

async def append_between_points(*arguments):
    point()
    await append(*arguments)
    point()

Store.append = append_between_points
"""
ASK = """
from tenfold import Tenfold

async def main():
    async with Tenfold(sys.argv[2]) as app:
        await app.session(id="s").ask("How is the shop?")

asyncio.run(main())
"""
# The engine and the store alone, with a tool whose effect must not be repeated.
PAY = """
from pathlib import Path
from tenfold.engine import Agent, Call, Entry, Reply, Result, Setup
from tenfold.store.sqlite import SqliteBackend
from tenfold.tree.context import User

class Model:
    name, context_window = "m", 9000
    async def reply(self, request, emit):
        last = request.messages[-1]
        return Reply("", (Call("1", "pay", "{}"),)) if isinstance(last, str) else Reply(last.results[0].text)

class Tools:
    def effect(self, name, arguments): return "once"
    async def run(self, *_):
        with open("payments", "a") as payments:
            payments.write("x")
        return Result.of("Paid")

async def main():
    store = Store(SqliteBackend(Path("state.db"), Path("locks"), lambda: None))
    log = await store.log("s")
    print(flush=True), sys.stdin.read()
    async for item in Agent(Setup("m", "", ()), Model(), Tools()).advance(list(log), None if log[1:] else "Pay"):
        if isinstance(item, Entry):
            await store.append("s", len(log), item, User(None, {}))
            log.append(item)
    print(log[-2].text)

asyncio.run(main())
"""
STEPS = [
    chat("Looking.", [("Read", {"path": "/tenants/1"}), ("Grep", {"pattern": "茶铺"})]),
    chat(calls=[("QueryData", {"sql": "SELECT id FROM orders", "save_to": "/workspace/ids.csv"})]),
    chat("It is well."),
]


def run(program, point, *arguments, folder=None):
    return run_forked(partial(exec, KILLER + program, {}), point, *arguments, folder=folder)


async def test_killed_at_each_point_a_session_resumes_to_the_same_end(provider, shop, tmp_path):
    provider.respond = lambda body: STEPS[sum(message["role"] == "assistant" for message in body["messages"])]

    def config(point):
        (tmp_path / str(point)).mkdir()
        file = tmp_path / f"{point}/tenfold.toml"
        file.write_text(f'model = "openai:m"\nworkspace = "files"\n[databases.main]\nurl = "{shop}"')
        return file

    async def ending(file):
        store = store_at(file.parent / ".tenfold/state.db")
        log = await store.log("s")
        store.close()
        return log

    whole = config(0)
    assert run(ASK, 0, whole).returncode == 0
    expected = await ending(whole)
    assert (len(expected), expected[-1]) == (10, Stopped("done"))

    files = {point: config(point) for point in range(1, 2 * len(expected) + 1)}
    with ThreadPoolExecutor(2) as pool:
        assert {done.returncode for done in pool.map(lambda point: run(ASK, point, files[point]), files)} == {
            -signal.SIGKILL
        }
    for file in files.values():
        asked = len(await ending(file)) > 1
        async with Tenfold(file) as app:
            answer = await app.session(id="s").ask(None if asked else "How is the shop?")
        assert (answer.status, answer.text) == ("done", "It is well.")
        assert list(replay(await ending(file))) == list(replay(expected))
        assert (file.parent / "files/ids.csv").read_bytes() == (whole.parent / "files/ids.csv").read_bytes()


def test_an_effect_happens_at_most_once_wherever_the_kill_falls(tmp_path):
    outcomes = []
    for point in count(1):
        (folder := tmp_path / str(point)).mkdir()
        (folder / "payments").touch()
        if run(PAY, point, folder=folder).returncode == 0:
            break
        answer = run(PAY, 0, folder=folder).stdout.strip().partition(":")[0]
        outcomes.append((answer, (folder / "payments").read_text()))
    # The two points round the effect: its start is stored, and its result is not.
    assert outcomes == [("Paid", "x")] * 7 + [("Outcome unknown", ""), ("Outcome unknown", "x")] + [("Paid", "x")] * 5


def test_of_processes_that_resume_one_effect_together_one_runs_it(tmp_path):
    assert run(PAY, 6).returncode == -signal.SIGKILL  # the call is stored, and has not started
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", KILLER + PAY, "0"], **pipes) for _ in range(4)]
    for process in processes:
        process.stdout.readline()  # each has read the log
    with ThreadPoolExecutor(4) as pool:
        ends = sorted(pool.map(lambda process: process.communicate(""), processes), reverse=True)
    assert (tmp_path / "payments").read_text() == "x"
    assert ends[0][0] == "Paid\n"
    assert all("continued or deleted elsewhere" in error for _, error in ends[1:])
