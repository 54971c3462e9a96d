"""Postgres's row security drops rows with no sign, so every tool must say that it does."""

from itertools import count
from pathlib import Path

import pytest

from tests.support.results import ok, refused, rows_of

TABLES = """
CREATE TABLE customers (id integer PRIMARY KEY, name text);
CREATE TABLE orders (id integer PRIMARY KEY, customer integer REFERENCES customers, note text);
CREATE INDEX ON orders (customer);
CREATE TABLE items (id integer PRIMARY KEY, order_id integer REFERENCES orders);
INSERT INTO customers VALUES (1, 'Ann');
INSERT INTO orders SELECT n, 1, 'rush' FROM generate_series(1, 500) AS n;
INSERT INTO items VALUES (1, 400);
ANALYZE;
"""
SECURED = "ALTER TABLE orders ENABLE ROW LEVEL SECURITY;"
COUNT = "SELECT count(*) FROM orders"
_logins = count()


@pytest.fixture
def as_reader(new_database, postgres):
    """A database, and the URL of a SELECT-only login there, which the script calls READER."""

    def create(script):
        login = f"secured{next(_logins)}"
        script = (
            f"CREATE ROLE READER LOGIN PASSWORD 'x'; {TABLES} {script}; GRANT SELECT ON ALL TABLES IN SCHEMA public"
        )
        database = new_database("postgres", f"{script} TO READER".replace("READER", login))
        return database, postgres.url(database.url.rpartition("/")[2], f"{login}:x"), login

    return create


@pytest.mark.parametrize(("policy", "rows"), [("", 0), ("CREATE POLICY few ON orders USING (id < 4)", 3)])
async def test_every_tool_says_that_rows_are_filtered(as_reader, open_app, policy, rows):
    app = await open_app(as_reader(SECURED + policy)[1])
    counted = await ok(app, "QueryData", sql=COUNT)
    assert rows_of(counted)[1] == (str(rows),)
    assert ("only some rows of orders" if rows else "no rows of orders") in counted
    results = [
        counted,
        await ok(app, "QueryData", sql="SELECT * FROM orders", save_to="orders.csv"),
        await ok(app, "List"),
        await ok(app, "List", path="/orders"),
        await ok(app, "Grep", pattern="rush"),
        await ok(app, "Grep", pattern="rush", mode="ranked"),
        await ok(app, "Read", path="/orders/_schema.md"),
        await ok(app, "Read", path="/customers/1"),
        await ok(app, "Read", path="/items/1"),
        (await app.call("Read", {"path": "/orders/1"})).text,
        await refused(app, "Edit", path="/orders/400/note", old_string="rush", new_string="slow"),
    ]
    assert [text for text in results if "row security" not in text] == []
    assert "500" not in await ok(app, "Read", path="/orders/_schema.md")
    assert await ok(app, "QueryData", sql="SELECT count(*) FROM customers") == "count\n1"


@pytest.mark.parametrize(
    ("script", "is_filtered"),
    [
        ("ALTER ROLE READER BYPASSRLS", False),
        ("ALTER TABLE orders OWNER TO READER", False),
        ("ALTER TABLE orders OWNER TO READER; ALTER TABLE orders FORCE ROW LEVEL SECURITY", True),
        ("CREATE POLICY a ON orders FOR SELECT TO READER USING (true)", False),
        ("CREATE POLICY a ON orders FOR SELECT TO postgres USING (true)", True),
        ("CREATE POLICY a ON orders FOR UPDATE USING (true)", True),
        ("CREATE POLICY a ON orders USING (false)", True),
        ("CREATE POLICY a ON orders USING (true); CREATE POLICY b ON orders AS RESTRICTIVE USING (id < 4)", True),
    ],
)
async def test_the_notice_comes_exactly_when_rows_are_missing(as_reader, open_app, script, is_filtered):
    counted = await ok(await open_app(as_reader(SECURED + script)[1]), "QueryData", sql=COUNT)
    assert ("row security" in counted) == (rows_of(counted)[1] != ("500",)) == is_filtered


@pytest.mark.parametrize("config", ["", 'mask = { "customers.name" = "redact" }'])
async def test_views_say_so_if_their_reader_is_filtered(as_reader, open_app, config):
    views = """
        CREATE VIEW as_superuser AS SELECT id FROM orders;
        CREATE VIEW as_invoker WITH (security_invoker) AS SELECT id FROM orders;
        CREATE VIEW as_owner AS SELECT id FROM orders; ALTER VIEW as_owner OWNER TO READER;
        CREATE VIEW over_invoker AS SELECT id FROM as_invoker"""
    app = await open_app(as_reader(SECURED + views)[1], config)
    for view, rows in dict(as_superuser="500", as_invoker="0", as_owner="0", over_invoker="0").items():
        counted = await ok(app, "QueryData", sql=f"SELECT count(*) FROM {view}")
        assert (rows_of(counted)[1], "row security" in counted) == ((rows,), rows == "0"), view


async def test_a_view_says_so_if_a_function_that_it_calls_is_filtered(as_reader, open_app):
    bodies = dict(
        in_text="LANGUAGE sql AS 'SELECT count(*) FROM public.Orders'",
        in_plpgsql="LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM orders); END'",
        parsed="RETURN (SELECT count(*) FROM orders)",
        as_definer="SECURITY DEFINER LANGUAGE sql AS 'SELECT count(*) FROM orders'",
        elsewhere="LANGUAGE sql AS 'SELECT count(*) AS all_orders FROM items'",
    )
    script = ";".join(
        f"CREATE FUNCTION {name}() RETURNS bigint {body}; CREATE VIEW {name} AS SELECT {name}()"
        for name, body in bodies.items()
    )
    app = await open_app(as_reader(SECURED + script)[1])
    for view, rows in dict(in_text="0", in_plpgsql="0", parsed="0", as_definer="500", elsewhere="1").items():
        counted = await ok(app, "QueryData", sql=f"SELECT * FROM {view}")
        assert (rows_of(counted)[1], "row security" in counted) == ((rows,), rows == "0"), view


async def test_a_table_whose_scope_reads_a_filtered_one_says_so(as_reader, open_app):
    app = await open_app(as_reader(SECURED)[1], 'scope = { orders = "customer = 1", items = { through = "orders" } }')
    assert "only some rows of items" in await ok(app, "QueryData", sql="SELECT * FROM items")


async def test_row_security_is_noticed_from_its_first_moment(as_reader, open_app):
    database, url, login = as_reader("")
    app = await open_app(url)
    assert await ok(app, "QueryData", sql=COUNT) == "count\n500"
    database.run(SECURED)
    assert "row security" in await ok(app, "QueryData", sql=COUNT)
    database.run(f"ALTER ROLE {login} BYPASSRLS")
    assert "row security" not in await ok(app, "List", path="/orders")


def test_doctor_says_so_and_gives_the_policy_that_would_mend_it(as_reader, tenfold):
    database, url, _ = as_reader(SECURED)
    report = tenfold("doctor", "--db", url).stdout
    assert "orders: no rows, since row security is on" in report
    assert "every row and column of customers, items\n" in report
    [policy] = (line.partition("-- ")[2] for line in report.split("\n") if "CREATE POLICY" in line)
    database.run(policy)
    assert "every row and column of customers, items, orders" in tenfold("doctor", "--db", url).stdout

    Path("tenfold.toml").write_text(f'[databases.main]\nurl = "{database.url}"')
    assert (
        '-- CREATE POLICY tenfold_reads ON "public"."orders" FOR SELECT TO tenfold_reader' in tenfold("doctor").stdout
    )
