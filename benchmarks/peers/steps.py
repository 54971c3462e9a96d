"""The engine and its log on SQLite, beside deepagents. The model and the tool do nothing. Run it with `make bench`."""

import asyncio
import statistics
import subprocess
import tempfile
import time
from itertools import count
from pathlib import Path

from benchmarks.measure import TIMES, report
from benchmarks.peers.environments import python_peer
from tenfold.app.wiring import assemble
from tenfold.engine import Agent, Budget, Call, Entry, Reply, Result, Usage
from tenfold.tree.context import User
from tests.support.scripted import SETUP

STEPS = 500
NUMBERS = count()


class Counting:
    """Both the model and the tools."""

    name, context_window = "counting", 10**9

    def __init__(self, left):
        self.left = left

    async def reply(self, request, emit):
        self.left -= 1
        calls = (Call(f"call_{self.left}", "look", f'{{"n": {self.left}}}'),) * (self.left >= 0)
        return Reply("" if calls else "Done.", calls, Usage(1000, 20))

    def effect(self, name, arguments):
        return "none"

    async def run(self, name, arguments, key, emit):
        return Result.of(f"{arguments['n']:x>200}")


async def ours(folder, steps):
    """Gives the seconds for a step, and the bytes on disk."""
    (config := folder / f"{next(NUMBERS)}/tenfold.toml").parent.mkdir()
    config.touch()
    store, both, length = assemble(config, None).storage.store, Counting(steps), 0
    await store.check()
    began = time.perf_counter()
    async for item in Agent(SETUP, both, both, Budget(steps + 2, 10**12)).advance([], "Go."):
        if isinstance(item, Entry):
            await store.append("s", length, item, User(None, {}))
            length += 1
    seconds = time.perf_counter() - began
    assert (length, item.status) == (2 * steps + 4, "done")
    store.close()
    return seconds / steps, store.backend.file.stat().st_size


def theirs(folder, steps):
    file, script = folder / f"{next(NUMBERS)}.db", Path(__file__).with_name("deepagents_steps.py")
    seconds = subprocess.check_output([python_peer("deepagents") / "python", "-P", script, str(steps), file])
    return float(seconds) / steps, file.stat().st_size


async def main(folder):
    rounds = [
        [await ours(folder, steps) for steps in (10, STEPS, 10 * STEPS)] + [theirs(folder, STEPS)] for _ in range(3)
    ]
    short, middle, long, peer = (
        [*map(statistics.median, zip(*each, strict=True))] for each in zip(*rounds, strict=True)
    )
    print(TIMES)
    report("A step, at 500, against deepagents with SQLite", middle[0], peer[0], "0.1")
    report("A step at 500, against our own at 10", middle[0], short[0], "2")
    report("A step at 5,000, against our own at 500", long[0], middle[0], "1")
    print(f"\nThe store, at 500 steps: {middle[1] / 1e6:.2f} MB (target 0.85), and deepagents' {peer[1] / 1e6:.2f} MB.")
    print(f"At 5,000 steps: {long[1] / 1e6:.2f} MB.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(main(Path(name)))
