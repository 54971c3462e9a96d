"""What a migration and another user's flood of slow queries cost one user's calls. Run it with `make bench`."""

import asyncio
import json
import sqlite3
import statistics
import tempfile
import time
from contextlib import asynccontextmanager, closing, nullcontext
from pathlib import Path

import psycopg

from benchmarks.measure import TIMES, report
from tenfold import Tenfold
from tests.support.postgres import execute, running_postgres

SCRIPT = """
CREATE TABLE products (id integer PRIMARY KEY, name text, tenant integer);
CREATE TABLE customers (id integer PRIMARY KEY, name text, tenant integer);
CREATE TABLE orders (
    id integer PRIMARY KEY, customer integer REFERENCES customers, total integer CHECK (total > 0), tenant integer);
CREATE INDEX by_customer ON orders (customer);
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
INSERT INTO products SELECT i, 'Product ' || i, i % 2 FROM n;
INSERT INTO customers SELECT * FROM products;
INSERT INTO orders SELECT id, id, id, tenant FROM products;
"""
CONFIG = 'scope = { "*" = "tenant = :tenant" }\n[limits]\nquery_seconds = 5'
SLOW = "SELECT count(*) FROM products a, products b, products c, products d"
FLOOD = 40
CALLS = 300
PAUSE = 0.01  # between calls, so that they are spread over the flood's starts and time-outs
READS = {"a table with no links": "/products/{}", "a table that the locked one refers to": "/customers/{}"}


async def read_times(session, path):
    times = []
    for key in range(1, 2 * CALLS, 2):
        began = time.perf_counter()
        result = await session.call("Read", {"path": path.format(key)})
        times.append(time.perf_counter() - began)
        assert not result.is_error, result.text
        await asyncio.sleep(PAUSE)
    return times


@asynccontextmanager
async def flooding(session, calls):
    """Keep that many of each call under way, each sent again as soon as it ends."""

    async def repeat(tool, arguments):
        while True:
            assert (await session.call(tool, arguments)).is_error

    tasks = [asyncio.create_task(repeat(*call)) for call, number in calls for _ in range(number)]
    try:
        yield
        assert not any(task.done() for task in tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def measure(folder, url, database):
    (config := folder / "tenfold.toml").write_text(f"[databases.main]\nurl = {json.dumps(url)}\n{CONFIG}")
    can_lock = database == "Postgres"  # SQLite has only a lock on the whole file
    reads = READS if can_lock else {"a row": "/products/{}"}
    async with Tenfold(config) as app:
        ann, bob = app.session(user="ann", attributes={"tenant": 1}), app.session(user="bob", attributes={"tenant": 0})
        idle = {what: await read_times(ann, path) for what, path in reads.items()}
        calls = [(("QueryData", {"sql": SLOW}), FLOOD)]
        with closing(psycopg.connect(url)) if can_lock else nullcontext() as migration:
            if can_lock:
                migration.execute("ALTER TABLE orders ADD note text")
                execute(url, "ANALYZE products; CREATE TABLE later (id integer)")
                calls.append((("Read", {"path": "/orders/2"}), FLOOD // 4))
            async with flooding(bob, calls):
                for what, path in reads.items():
                    busy = await read_times(ann, path)
                    for name, figure in (("median", statistics.median), ("95th percentile", percentile_95)):
                        report(f"{database}: Read of {what}, {name}", figure(busy), figure(idle[what]), "10")


def percentile_95(times):
    return statistics.quantiles(times, n=20)[-1]


async def main():
    print(TIMES.replace("Tenfold", "Under load").replace("Baseline", "Idle"))
    with tempfile.TemporaryDirectory() as name, running_postgres() as server:
        folder = Path(name)
        await measure(folder, server.create(SCRIPT), "Postgres")
        with closing(sqlite3.connect(folder / "shop.db")) as connection:
            connection.executescript(SCRIPT)
        await measure(folder, str(folder / "shop.db"), "SQLite")


if __name__ == "__main__":
    asyncio.run(main())
