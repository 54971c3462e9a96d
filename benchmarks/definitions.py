"""The cost of definitions, as ratios within one run. Run it with `make bench`."""

import asyncio
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.database import SCRIPT
from benchmarks.measure import TIMES, calling, medians, report
from tenfold import Tenfold
from tests.support.postgres import running_postgres

SELECT = "SELECT id, amount * {} AS revenue FROM large WHERE amount > 0"
SCOPE = {"*": "id % 5 = :tenant"}
TOTAL = "SELECT name, sum(amount) * {} AS revenue FROM large GROUP BY name ORDER BY 2"


def look_up(session, table):
    queries = [{"sql": f"SELECT * FROM {table} WHERE id = {key}"} for key in range(1, 5000, 5)]
    return calling(session, "QueryData", queries)


async def compare(folder, url, database, files, is_scoped):
    """Half of the definitions are totals over a million rows, so any that was run without need would show."""
    (folder / "definitions").mkdir()
    for number in range(files):
        text = f"-- Revenue, times {number}.\n{(TOTAL if number % 2 else SELECT).format(number)}"
        (folder / f"definitions/d{number}.sql").write_text(text)
    plain = {"home": folder / "home", "databases": {"main": {"url": url, "scope": SCOPE if is_scoped else {}}}}
    defined = plain | {"definitions": folder / "definitions"}
    what = f"{database}, {files:,} definitions{' and a scope' * is_scoped}"
    async with Tenfold(defined) as app, Tenfold(plain) as without:
        ours, theirs = (each.session(attributes={"tenant": 1}) for each in (app, without))

        times = await medians(look_up(ours, "definitions.d2"), look_up(theirs, "large"), rounds=5, calls=5)
        report(f"{what}: a look-up by key through one, against one on the table", *times)
        reads = (calling(each, "Read", [{"path": "/large/_schema.md"}]) for each in (ours, theirs))
        report(f"{what}: a schema file, against none", *await medians(*reads, rounds=10, calls=3))

    def first_prompt(config):
        async def call():
            async with Tenfold(config) as app:
                await app.session(attributes={"tenant": 1}).prompt()

        return call

    times = await medians(first_prompt(defined), first_prompt(plain), rounds=5, calls=1)
    report(f"{what}: open the app and write a prompt, against none", *times)


async def main():
    print(TIMES)
    with tempfile.TemporaryDirectory() as name, running_postgres() as server:
        with closing(sqlite3.connect(file := Path(name, "source.db"))) as connection:
            connection.executescript(SCRIPT)
        for database, url in {"Postgres": server.create(f"{SCRIPT} ANALYZE;"), "SQLite": str(file)}.items():
            for files, is_scoped in ((50, False), (2000, False), (50, True)):
                await compare(Path(tempfile.mkdtemp(dir=name)), url, database, files, is_scoped)


if __name__ == "__main__":
    asyncio.run(main())
