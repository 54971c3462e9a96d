"""What a schema file costs on a table of 10M rows, with its common values. Run it with `make bench`."""

import asyncio
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.measure import TIMES, calling, medians, report
from tenfold import Tenfold
from tests.support.postgres import execute, running_postgres

SIZES = {"small": 1_000, "large": 10_000_000}
# Tenant 1 has 100 rows, far apart. Tenant 2 has 1 in 100. Tenants 3 to 5 each have a third of the rest, in turn.
TABLE = """
CREATE TABLE {table} (id integer PRIMARY KEY, tenant integer, state integer, channel text, total integer, note text);
INSERT INTO {table} SELECT i,
  CASE WHEN i % ({rows} / 100) = 1 THEN 1 WHEN i % 100 = 2 THEN 2 ELSE 3 + (i - 1) * 3 / {rows} END,
  i % 7, CASE i % 3 WHEN 0 THEN 'web' ELSE 'shop' END, i % 9973, 'Order ' || i FROM {numbers};
"""
NUMBERS = {
    "Postgres": "generate_series(1, {rows}) AS i",
    "SQLite": "(WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows}) SELECT i FROM n)",
}
TENANTS = {
    1: "a tenant of 100 rows",
    2: "a tenant of 1 row in 100",
    3: "a tenant of the oldest third",
    4: "a tenant of the middle third",
    5: "a tenant of the newest third",
}


async def compare(app, what, tenant=None):
    session = app.session(attributes={"tenant": tenant})
    reads = (calling(session, "Read", [{"path": f"/{table}/_schema.md"}]) for table in SIZES)
    small, large = await medians(*reads, rounds=15, calls=1)
    report(f"{what}: schema file on 10M rows, against 1,000", large, small, "under 100 ms")


async def measure(database, url, run, folder):
    def config(**policy):
        return {"home": folder / f"{database}{len(policy)}", "databases": {"main": {"url": url, **policy}}}

    for table, rows in SIZES.items():
        run(TABLE.format(table=table, rows=rows, numbers=NUMBERS[database].format(rows=rows)))
    run("ANALYZE")
    async with Tenfold(config()) as app:
        await compare(app, database)
    async with Tenfold(config(scope={"*": "tenant = :tenant"})) as app:
        for tenant, who in TENANTS.items():
            await compare(app, f"{database}, no index on the scope, {who}", tenant)
        run("".join(f"CREATE INDEX {table}_tenant ON {table} (tenant);" for table in SIZES) + "ANALYZE")
        for tenant, who in TENANTS.items():
            await compare(app, f"{database}, an index on the scope, {who}", tenant)
        run("".join(f"CREATE INDEX {table}_tenant_id ON {table} (tenant, id);" for table in SIZES) + "ANALYZE")
        await compare(app, f"{database}, an index on the scope and the key, {TENANTS[4]}", 4)


async def main():
    print(TIMES)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with closing(sqlite3.connect(folder / "large.db")) as connection:
            await measure("SQLite", folder / "large.db", connection.executescript, folder)
        with running_postgres() as server:
            url = server.create()
            await measure("Postgres", url, lambda script: execute(url, script), folder)


if __name__ == "__main__":
    asyncio.run(main())
