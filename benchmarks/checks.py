"""What the checks on a query add to it. Run it with `make bench`.

Each query runs with the checks and without them, in turns, and no two calls have the same SQL. The figures are
medians. The CPU time is this process's, which includes SQLite's work but not Postgres's.
"""

import asyncio
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

from benchmarks.measure import medians
from tenfold import Tenfold
from tenfold.app.internals import Internals
from tests.support.postgres import running_postgres

LARGE = 1_000_000
NUMBERS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) INSERT INTO"
SCRIPT = f"""
CREATE TABLE customers (id integer PRIMARY KEY, name text, country text);
CREATE TABLE products (id integer PRIMARY KEY, name text, price integer);
CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer REFERENCES customers, status text, total integer);
CREATE TABLE items (order_id integer REFERENCES orders, line integer, product_id integer REFERENCES products,
  quantity integer, PRIMARY KEY (order_id, line));
CREATE TABLE events (id integer PRIMARY KEY, kind text, code text);
{NUMBERS.format(20)} customers SELECT i, 'Customer ' || i, 'Country ' || i % 3 FROM n;
{NUMBERS.format(20)} products SELECT i, 'Product ' || i, i FROM n;
{NUMBERS.format(100)} orders SELECT i, 1 + i % 20, 'paid', i FROM n;
{NUMBERS.format(200)} items SELECT (i + 1) / 2, i % 2, 1 + i % 20, 1 FROM n;
{NUMBERS.format(LARGE)} events SELECT i, 'click', 'code ' || i FROM n;
CREATE INDEX events_code ON events (code);
ANALYZE;
"""

TWO = "SELECT c.country, sum(o.total) FROM customers c JOIN orders o ON o.customer_id = c.id WHERE o.id < # GROUP BY 1"
FOUR = """SELECT c.country, p.name, count(DISTINCT o.id) AS orders,
round(sum(i.quantity * p.price) / 100.0, 2) AS revenue
FROM customers c JOIN orders o ON o.customer_id = c.id JOIN items i ON i.order_id = o.id
JOIN products p ON p.id = i.product_id WHERE o.status = 'paid' AND o.id < #
GROUP BY c.country, p.name ORDER BY revenue DESC LIMIT 10"""
WITH_CTES = """WITH sizes AS (SELECT order_id, sum(quantity) AS size FROM items GROUP BY order_id),
spent AS (SELECT o.customer_id, sum(o.total) AS total, avg(s.size) AS size FROM orders o
  JOIN sizes s ON s.order_id = o.id WHERE o.status = 'paid' AND o.id < # GROUP BY o.customer_id)
SELECT c.country, count(*), sum(s.total), avg(s.size) FROM customers c LEFT JOIN spent s ON s.customer_id = c.id
GROUP BY c.country ORDER BY 2 DESC"""


def long_query(parts):
    return " UNION ALL ".join(f"SELECT * FROM ({FOUR}) AS part" for _ in range(parts))


# What each is, its SQL with # for a new number, whether it draws a doubt, and how often it is run.
CASES = [
    ("One table", "SELECT * FROM orders WHERE status = 'paid' AND id < # LIMIT 5", False, 300),
    ("A sum over two tables", TWO, False, 300),
    ("A sum and a count over four tables", FOUR, False, 300),
    ("Two CTEs and five aggregates", WITH_CTES, False, 300),
    ("No rows, and the value exists", "SELECT * FROM orders WHERE status = 'paid' AND id > #", False, 300),
    ("No rows, and no such value in 100", "SELECT * FROM orders WHERE status = 'lost' AND id < #", False, 300),
    (f"A query of {len(long_query(10)):,} characters", long_query(10), False, 30),
    (f"A query of {len(long_query(38)):,} characters", long_query(38), False, 11),
    ("No rows of 1M, and the value exists", "SELECT * FROM events WHERE kind = 'click' AND id = -#", False, 300),
    ("No rows of 1M, and no such value", "SELECT * FROM events WHERE kind = 'view' AND id = -#", False, 11),
    (
        "No rows of 1M, and no such value, all distinct",
        "SELECT * FROM events WHERE code = 'none' AND id < #",
        False,
        11,
    ),
    ("Doubted: a sum that a join repeats", FOUR.replace("i.quantity * p.price", "o.total"), True, 300),
    ("Doubted: misspelt in 1M, with no index", "SELECT * FROM events WHERE kind = 'Click' AND id < #", True, 11),
]

FIRST_USE = """
import sys, time, tenfold.app.application, tenfold.hosts.cli.main, tenfold.sql.database
assert not any(name.startswith("tenfold.sql.doubts") for name in sys.modules)
began = time.process_time()
import tenfold.sql.doubts.checking
print(time.process_time() - began)
"""


async def measure(name, url, folder):
    (config := folder / "tenfold.toml").write_text(f'[databases.main]\nurl = "{url}"')
    async with Tenfold(config) as app:
        internals, numbers = Internals(app), count(10 * LARGE)
        database, context = internals.tree.database(None), await internals.context_of(app.session())

        async def run(sql, is_doubted, check, cpu):
            began = time.process_time()
            batches = database.query(context, sql.replace("#", str(next(numbers))), 101, 30, check=check)
            assert any([batch.doubts async for batch in batches]) == (is_doubted and check), sql
            cpu.append(time.process_time() - began)

        for what, sql, is_doubted, rounds in CASES:
            cpu = {True: [], False: []}
            runs = (partial(run, sql, is_doubted, check, cpu[check]) for check in (True, False))
            checked, plain = await medians(*runs, rounds=rounds, calls=1)
            figures = checked, plain, checked - plain, median(cpu[True]) - median(cpu[False])
            times = " | ".join(f"{seconds * 1000:.2f} ms" for seconds in figures)
            print(f"| {name}: {what} | {times} | {checked / plain:.2f} |", flush=True)


async def main():
    print("\n| Query | With the checks | Without | Added | Added CPU | Ratio |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name, running_postgres() as server:
        folder = Path(name)
        with closing(sqlite3.connect(folder / "shop.db")) as connection:
            connection.executescript(SCRIPT)
        await measure("Postgres", server.create(SCRIPT), folder)
        await measure("SQLite", folder / "shop.db", folder)
    seconds = min(float(subprocess.check_output([sys.executable, "-c", FIRST_USE])) for _ in range(3))
    print(f"\nStart-up imports none of the checks. The first query does, in {seconds * 1000:.1f} ms.")


if __name__ == "__main__":
    asyncio.run(main())
