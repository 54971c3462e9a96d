"""Ways to measure that the benchmarks share."""

import json
import statistics
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path

SHARED = Path(__file__).parents[2] / "shared/data"
TIMES = "\n| Time | Tenfold | Baseline | Ratio | Target |\n|---|---|---|---|---|"

# A child's peak counts from its parent's size when it forks, so a small parent stands between.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


async def medians(*actions, rounds=30, calls=50):
    """Seconds a call, for each action. They take turns, so that a busy moment falls on all alike.

    One that gives a float has timed itself.
    """
    samples = [[] for _ in actions]
    for _ in range(rounds + 1):
        for action, times in zip(actions, samples, strict=True):
            began = time.perf_counter()
            for _ in range(calls):
                own = await action()
            times.append(own if isinstance(own, float) else (time.perf_counter() - began) / calls)
    return [statistics.median(times[1:]) for times in samples]  # the first round warms up


def calling(app, tool, arguments):
    arguments = cycle(arguments)

    async def call():
        result = await app.call(tool, next(arguments))
        assert not result.is_error, result.text

    return call


def report(what, ours, theirs, target=""):
    print(f"| {what} | {ours * 1000:.3f} ms | {theirs * 1000:.3f} ms | {ours / theirs:.2f} | {target} |", flush=True)


def peak_megabytes(tool, arguments, *options):
    """Of `tenfold tool`, or of the largest process that it starts."""
    command = [sys.executable, "-m", "tenfold", "tool", tool, json.dumps(arguments), *options]
    return int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, *command])) / 1e6
