"""The cost of changes and runs, as ratios within one run. Run it with `make bench`."""

import asyncio
import os
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.measure import TIMES, calling, medians, report
from benchmarks.workspace import running
from tenfold import Tenfold
from tenfold.demo.shop import build_demo

COPIES = 100_000
# Copies of the first two proposals, each on a subject of its own.
FILL = f"""
BEGIN;
WITH RECURSIVE n(i) AS (SELECT 1000 UNION ALL SELECT i + 1 FROM n WHERE i < {COPIES} + 999)
INSERT INTO proposals SELECT i, 'copy' || i, kind, owner, state, '', body FROM n JOIN proposals ON number = 1 + i % 2;
INSERT INTO steps SELECT number, position, steps.body FROM proposals JOIN steps ON proposal = 1 + number % 2
  WHERE number >= 1000;
INSERT INTO subjects SELECT '/tickets/' || number || '/body', number FROM proposals WHERE number >= 1000;
COMMIT
"""
RENDER = {"path": "/workflows/render-report", "args": {"report_id": 1}}


def editing(app):
    return calling(app, "Edit", [dict(path="/products/1/name", old_string="Well", new_string="Well!")])


def refund(order_id: int, reason: str = "faulty") -> str:
    return "Refunded."


async def in_process(folder):
    """The function takes no time, so all of this is Tenfold's. A run is flushed to disk once, before it starts."""
    async with (
        Tenfold({"home": folder / "exempt", "auto_approve": ["refund"]}, workflows=[refund]) as exempt,
        Tenfold({"home": folder / "approved"}, workflows=[refund]) as app,
    ):
        requests = [{"path": "/workflows/refund", "args": {"order_id": order}} for order in range(1000)]
        ask = calling(app, "RunWorkflow", requests)

        async def approve():
            await ask()
            [run] = await app.runs.list(limit=1)
            began = time.perf_counter()
            assert (await app.runs.approve(run.id)).state == "done"
            return time.perf_counter() - began

        async def flush():
            file.write(bytes(4096))
            os.fsync(file.fileno())

        with (folder / "flushed").open("wb", buffering=0) as file:
            *times, flushes = await medians(
                calling(exempt, "RunWorkflow", requests), approve, flush, rounds=300, calls=1
            )
    for what, seconds in zip(("An exempt run", "The approval"), times, strict=True):
        report(f"{what} of a workflow given in code, against one flush to disk", seconds, flushes, "under 5 ms")


async def main(folder):
    print(TIMES)
    await in_process(folder)
    async with Tenfold(build_demo(folder / "large")) as large, Tenfold(build_demo(folder / "small")) as small:
        for app in (large, small):
            await app.call("Edit", dict(path="/products/2/name", old_string="chun", new_string="Chun"))
            await app.call("RunWorkflow", RENDER)
            await app.changes.publish((await app.changes.list())[0].id)
            await app.runs.approve((await app.runs.list())[0].id)
        with closing(sqlite3.connect(folder / "large/.tenfold/state.db")) as store:
            store.executescript(FILL)

        works = {
            "Read a row": lambda app: calling(app, "Read", [{"path": "/products/3"}]),
            "List /": lambda app: calling(app, "List", [{}]),
            "Read a row's history": lambda app: calling(app, "Read", [{"path": "/history/products/2"}]),
            "Edit a field": editing,
            "List what waits": lambda app: lambda: app.changes.list(state="waiting"),
        }
        for what, work in works.items():
            times = await medians(work(large), work(small), rounds=10, calls=10)
            report(f"{what}, with {COPIES:,} past runs and changes, against two", *times, "1")
        asking, bare = (
            calling(large, "RunWorkflow", [RENDER]),
            running(sys.executable, "-c", "from pydantic import Field"),
        )
        report("RunWorkflow, against starting Python with pydantic", *await medians(asking, bare, rounds=10, calls=1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(main(Path(name)))
