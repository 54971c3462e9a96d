"""Rows, fields, keys and schemas, on both databases."""

import json
import random
import sqlite3
import time

import pytest

from tests.support.results import all_lines, listed, ok, pages, refused, table, whole_text

SHOP = """
CREATE TABLE customers (id integer PRIMARY KEY, name text NOT NULL, email text UNIQUE);
CREATE TABLE orders (
  id integer PRIMARY KEY, status text CHECK (status IN ('paid', 'refunded')),
  customer_id integer REFERENCES customers, note text, coupon text
);
CREATE TABLE order_items (
  order_id integer REFERENCES orders, line integer, quantity integer, PRIMARY KEY (order_id, line)
);
INSERT INTO customers VALUES (17, 'Zhang San', 'z@example.com');
INSERT INTO orders VALUES (1042, 'refunded', 17, 'Parcel arrived wet', NULL);
INSERT INTO order_items VALUES (1042, 1, 2), (1042, 2, 1), (1042, 10, 5)
"""


def numbers(last):
    return f"WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {last})"


async def test_a_row_shows_its_links_and_what_refers_to_it(app_on, kind):
    app = await app_on(kind, SHOP)
    assert await ok(app, "Read", path="/orders/1042") == (
        "/orders/1042\nid: 1042\nstatus: refunded\ncustomer_id: 17 → Zhang San (/customers/17)\n"
        "note: Parcel arrived wet\ncoupon: NULL\n"
        "referenced by: order_items (3 rows: SELECT * FROM order_items WHERE order_id = 1042)"
    )


async def test_referring_rows_are_counted_only_by_index_and_up_to_a_cap(app_on, kind):
    app = await app_on(kind, SHOP)
    query = "SELECT * FROM orders WHERE customer_id = 17"
    assert (await ok(app, "Read", path="/customers/17")).endswith(f"referenced by: orders ({query})")
    app.database.run(f"{numbers(1500)} INSERT INTO order_items SELECT 1042, i + 10, 1 FROM n")
    assert "order_items (over 1,000 rows: SELECT" in await ok(app, "Read", path="/orders/1042")


async def test_a_link_to_a_unique_column_leads_to_the_rows_path(app_on, kind):
    app = await app_on(
        kind,
        f"{SHOP}; CREATE TABLE mail (id integer PRIMARY KEY, sent_to text REFERENCES customers (email));"
        "INSERT INTO mail VALUES (1, 'z@example.com')",
    )
    assert "sent_to: z@example.com → Zhang San (/customers/17)" in await ok(app, "Read", path="/mail/1")


async def test_a_dangling_link_says_so(app_on):
    app = await app_on("sqlite", f"{SHOP}; UPDATE orders SET customer_id = 99")
    assert "customer_id: 99 → (no such row in /customers)" in await ok(app, "Read", path="/orders/1042")


async def test_listings_go_from_tables_to_rows_to_fields(app_on, kind):
    app = await app_on(kind, SHOP)
    assert await listed(app) == ["/README.md", "/customers/", "/order_items/", "/orders/"]
    assert "/customers/17  Zhang San" in await all_lines(app, "List", path="/customers")
    assert await listed(app, "/order_items", limit=1) == [
        f"/order_items/{name}" for name in ("_schema.md", "1042,1", "1042,2", "1042,10")
    ]
    assert await listed(app, "/customers/17") == [f"/customers/17/{name}" for name in ("email", "id", "name")]


async def test_globs_reach_schema_files_rows_and_fields(app_on, kind):
    app = await app_on(kind, SHOP)
    assert await listed(app, glob="order*") == ["/order_items/", "/orders/"]
    schemas = [f"/{name}/_schema.md" for name in ("customers", "order_items", "orders")]
    assert await listed(app, glob="**/*.md") == ["/README.md", *schemas]
    assert await listed(app, glob="order_items/*,1*") == ["/order_items/1042,1", "/order_items/1042,10"]
    assert await listed(app, "/order_items", glob="*,1*/{line,quantity}", limit=1) == [
        f"/order_items/1042,{line}/{name}" for line in (1, 10) for name in ("line", "quantity")
    ]


async def test_a_glob_over_many_rows_stops_with_a_cursor(app_on):
    app = await app_on(
        "sqlite", f"CREATE TABLE t (id integer PRIMARY KEY); {numbers(60_000)} INSERT INTO t SELECT i FROM n"
    )
    assert "more may match" in await ok(app, "List", path="/t", glob="[1-9]0000")
    expected = [f"/t/{n}0000" for n in range(1, 7)]
    assert await listed(app, "/t", glob="[1-9]0000") == expected
    assert (await ok(app, "List", path="/t", glob="?0000")).split() == expected  # the database narrows this one


async def test_the_schema_file_has_names_types_choices_links_and_notes(app_on, kind):
    app = await app_on(kind, SHOP, 'notes = { orders = "Amounts are in cents." }')
    schema = await ok(app, "Read", path="/orders/_schema.md")
    for fact in ("SQL name: orders", "Note: Amounts are in cents.", "one of 'paid', 'refunded'", "id integer, key"):
        assert fact.lower() in schema.lower()
    assert "- customer_id → /customers (id)" in schema
    assert "- /order_items (order_id) → id" in schema
    assert "/orders: Amounts are in cents." in await ok(app, "Read", path="/README.md")


async def test_postgres_enums_comments_and_checks_are_in_the_schema_file(app_on):
    app = await app_on(
        "postgres",
        "CREATE TYPE mood AS ENUM ('sad', 'it''s ok');"
        "CREATE TABLE t (id int PRIMARY KEY CHECK (id > 0), m mood, v varchar(9) CHECK (v IN ('a', 'b')));"
        "COMMENT ON TABLE t IS 'People'; COMMENT ON COLUMN t.m IS 'How they feel'",
    )
    schema = await ok(app, "Read", path="/t/_schema.md")
    for fact in ("Comment: People", "m mood, one of 'sad', 'it''s ok': How they feel", "- id > 0", "one of 'a', 'b'"):
        assert fact in schema


async def test_every_digit_is_kept(app_on):
    app = await app_on(
        "postgres",
        "CREATE TABLE t (id bigint PRIMARY KEY, n numeric, j jsonb); INSERT INTO t VALUES"
        """(9007199254740993, 12345678901234567.10, '{"n":0.12345678901234567890123}')""",
    )
    values = ("9007199254740993", "12345678901234567.10", '{"n": 0.12345678901234567890123}')
    assert await ok(app, "Read", path="/t/9007199254740993") == "/t/{0}\nid: {0}\nn: {1}\nj: {2}".format(*values)
    assert table(await ok(app, "QueryData", sql="SELECT * FROM t"))[1] == values
    assert "No row" in await refused(app, "Read", path="/t/9007199254740992")


async def test_sqlite_numbers_are_exact(app_on):
    app = await app_on(
        "sqlite", "CREATE TABLE t (id integer PRIMARY KEY, x real); INSERT INTO t VALUES (9007199254740993, 0.1 + 0.2)"
    )
    assert await ok(app, "Read", path="/t/9007199254740993/x") == "0.30000000000000004"
    assert "/t/9007199254740993/x:1:" in await ok(app, "Grep", pattern="00004")


@pytest.mark.parametrize(
    ("type", "text"),
    [
        ("timestamp", "infinity"),
        ("timestamp", "2024-03-10 02:30:00"),
        ("float", "NaN"),
        ("interval", "1 mon 2 days"),
        ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        ("point", "(1.5,2)"),
        ("int[]", "{{1,2},{3,NULL}}"),
        ("bytea", "\\xff00"),
        ("boolean", "t"),
        ("inet", "10.0.0.1"),
    ],
)
async def test_values_are_the_servers_own_text_in_any_time_zone(app_on, monkeypatch, type, text):
    with monkeypatch.context() as environment:
        environment.setenv("TZ", "Asia/Shanghai")
        environment.setenv("PGTZ", "Asia/Shanghai")
        time.tzset()
        app = await app_on(
            "postgres", f"CREATE TABLE t (id int PRIMARY KEY, v {type}); INSERT INTO t VALUES (1, '{text}')"
        )
        assert await ok(app, "Read", path="/t/1") == f"/t/1\nid: 1\nv: {text}"
        assert await ok(app, "Read", path="/t/1/v") == text
        assert table(await ok(app, "QueryData", sql="SELECT v FROM t"))[1] == (text,)
    time.tzset()


async def test_null_empty_and_lookalikes_are_told_apart(app_on, kind):
    values = [None, "", "NULL", '""', "a\tb", "a\nb: c", " ", "\\N"]
    rows = ", ".join(
        f"({n}, {'NULL' if value is None else chr(39) + value + chr(39)})" for n, value in enumerate(values)
    )
    app = await app_on(kind, f"CREATE TABLE t (id integer PRIMARY KEY, name text); INSERT INTO t VALUES {rows}")
    shown = [(await ok(app, "Read", path=f"/t/{n}")).split("\n")[2:] for n in range(len(values))]
    assert shown == [["name: NULL"], *([f"name: {json.dumps(value)}"] for value in values[1:-1]), ["name: \\N"]]
    assert len({await ok(app, "Read", path=f"/t/{n}/name") for n in range(len(values))}) == len(values)
    result = table(await ok(app, "QueryData", sql="SELECT name, name FROM t ORDER BY id"))
    assert result == [("name", "name"), *((value, value) for value in values)]


async def test_a_composite_key_is_in_key_order_without_included_columns(app_on, kind):
    include = "INCLUDE (c)" if kind == "postgres" else ""
    app = await app_on(
        kind, f"CREATE TABLE t (a int, b int, c int, PRIMARY KEY (b, a) {include}); INSERT INTO t VALUES (1, 2, 3)"
    )
    assert await listed(app, "/t") == ["/t/_schema.md", "/t/2,1"]
    assert "a: 1\nb: 2\nc: 3" in await ok(app, "Read", path="/t/2,1")
    assert "/t/<b>,<a>" in await refused(app, "Read", path="/t/2")
    assert "%2C" in await refused(app, "Read", path="/t/2,1,0")


async def test_awkward_and_random_keys_have_distinct_paths_that_read_back(app_on, kind):
    keys = ["", "a/b,c", "..", ".", "_schema.md", "_empty", "张三", "%2F", " a  b ", "it's", "\\", "1", "\\xff", "a\nb"]
    seeded = random.Random(1)
    keys += ["".join(seeded.choices("a/,%_. '\"\\\t\u2028张2F:", k=seeded.randint(1, 5))) for _ in range(300)]
    keys = list(dict.fromkeys(keys))
    rows = ", ".join("('{}', {})".format(key.replace("'", "''"), n) for n, key in enumerate(keys))
    app = await app_on(kind, f"CREATE TABLE t (k text PRIMARY KEY, n integer); INSERT INTO t VALUES {rows}")
    paths = (await listed(app, "/t", limit=7))[1:]
    assert sorted([int(await ok(app, "Read", path=f"{path}/n")) for path in paths]) == list(range(len(keys)))
    assert {"/t/张三", "/t/a%2Fb%2Cc", "/t/%2E.", "/t/%5Fschema.md", "/t/it's"} <= set(paths)


async def test_blob_keys_read_back(app_on, kind):
    type, value = ("bytea", "'\\xff00'") if kind == "postgres" else ("blob", "x'ff00'")
    app = await app_on(kind, f"CREATE TABLE t (k {type} PRIMARY KEY, n integer); INSERT INTO t VALUES ({value}, 5)")
    assert (await listed(app, "/t"))[1] == "/t/\\xff00"
    assert await ok(app, "Read", path="/t/\\xff00/n") == "5"


async def test_sqlite_keys_of_mixed_types_are_all_reached(app_on):
    app = await app_on("sqlite", "CREATE TABLE t (a, b, n, PRIMARY KEY (a, b))")
    values = [None, 1, "1", 1.5, "1.5", b"1", "\\x31", 0.1 + 0.2, 1e300, -5e-324, float("inf"), "a\0b", 2**63 - 1]
    with sqlite3.connect(app.database.url) as connection:
        await ok(app, "List")  # the catalog is read before there are NULLs in the key
        pairs = [(a, b) for a in values for b in (None, 1, "x")]
        connection.executemany("INSERT INTO t VALUES (?, ?, ?)", [(*pair, n) for n, pair in enumerate(pairs)])
        connection.execute("INSERT INTO t VALUES (CAST(x'd5c5' AS TEXT), 1, ?)", [len(pairs)])
    connection.close()
    paths = (await listed(app, "/t", limit=1))[1:]
    assert sorted([int(await ok(app, "Read", path=f"{path}/n")) for path in paths]) == list(range(len(pairs) + 1))
    assert await ok(app, "Read", path="/t/%D5%C5,1/a") == "\\xd5\\xc5"


async def test_a_key_that_is_not_there_or_of_the_wrong_type_is_no_row(app_on, kind):
    app = await app_on(kind, SHOP)
    for key in ("5", "abc", "99999999999999999999999", "1' OR '1'='1", "%00", "%FF"):
        assert f"No row /orders/{key}." in await refused(app, "Read", path=f"/orders/{key}")


async def test_slips_in_a_path_are_pointed_out(app_on, kind):
    app = await app_on(kind, SHOP)
    assert await refused(app, "List", path="/order") == "No table /order. Did you mean /orders?"
    assert "Did you mean note?" in await refused(app, "Read", path="/orders/1042/notes")
    assert "/orders/_schema.md" in await refused(app, "Read", path="/orders")
    assert "Read it" in await refused(app, "List", path="/orders/_schema.md")
    assert "nothing under it" in await refused(app, "Read", path="/orders/1042/note/x")


KEYLESS = """
CREATE TABLE coded (code text NOT NULL UNIQUE, v integer); INSERT INTO coded VALUES ('a', 1);
CREATE TABLE loose (code text UNIQUE, v integer); INSERT INTO loose VALUES (NULL, 1), (NULL, 2);
CREATE VIEW keyed AS SELECT * FROM coded;
CREATE VIEW repeats AS SELECT 1 AS id FROM loose
"""


async def test_without_a_primary_key_another_is_found_or_given(app_on, kind):
    app = await app_on(kind, KEYLESS, 'keys = { keyed = "code", repeats = ["id"] }')
    assert await ok(app, "Read", path="/coded/a/v") == await ok(app, "Read", path="/keyed/a/v") == "1"
    assert "Several rows share" in await refused(app, "Read", path="/repeats/1")
    rows = ["/loose/1", "/loose/2"] if kind == "sqlite" else ["/loose/_rows.tsv"]
    assert sorted(await listed(app, "/loose", limit=1)) == sorted([*rows, "/loose/_schema.md"])


async def test_a_view_with_no_key_is_a_paged_file_whose_lines_grep_names(app_on, kind):
    app = await app_on(kind, f"CREATE VIEW v AS {numbers(5000)} SELECT i, 'row ' || i AS name FROM n ORDER BY i DESC")
    lines = await all_lines(app, "Read", path="/v/_rows.tsv")
    assert [line for line in lines if line != "i\tname"] == [f"{i}\trow {i}" for i in range(5000, 0, -1)]
    assert await ok(app, "Grep", pattern="row 4998$") == "/v/_rows.tsv:3: name: row 4998"
    assert (await ok(app, "Read", path="/v/_rows.tsv", offset=3, limit=1)).startswith("i\tname\n4998\trow 4998\n")
    assert len(await all_lines(app, "Grep", pattern="row 4[0-2]..$", path="/v")) == 300
    assert "Read /v/_rows.tsv" in await refused(app, "Read", path="/v/1")


async def test_names_that_need_care_get_paths(app_on, kind):
    app = await app_on(
        kind,
        'CREATE TABLE docs (id integer PRIMARY KEY); CREATE TABLE "a/b.c" ("my id" integer PRIMARY KEY, "x/""y" text);'
        """INSERT INTO "a/b.c" VALUES (1, 'found'); CREATE TABLE 订单 (编号 integer PRIMARY KEY)""",
    )
    schema = "public" if kind == "postgres" else "main"
    assert await listed(app) == ["/README.md", "/a%2Fb%2Ec/", f"/{schema}.docs/", "/订单/"]
    assert await ok(app, "Grep", pattern="found") == '/a%2Fb%2Ec/1/x%2F"y:1: found'
    assert await ok(app, "Read", path='/a%2Fb%2Ec/1/x%2F"y') == "found"


async def test_schemas_and_partitions(app_on):
    days = "".join(f"CREATE TABLE events_{n} PARTITION OF events FOR VALUES IN ({n});" for n in range(365))
    app = await app_on(
        "postgres",
        "CREATE SCHEMA crm; CREATE SCHEMA auth; CREATE TABLE crm.users (id int PRIMARY KEY);"
        "CREATE TABLE auth.users (id int PRIMARY KEY); INSERT INTO crm.users VALUES (1);"
        f"CREATE TABLE events (day int PRIMARY KEY) PARTITION BY LIST (day); {days} INSERT INTO events VALUES (200)",
    )
    assert await listed(app) == ["/README.md", "/auth.users/", "/crm.users/", "/events/"]
    assert await ok(app, "Read", path="/events/200") == "/events/200\nday: 200"
    assert await ok(app, "Read", path="/crm.users/1/id") == "1"
    assert "auth.users or crm.users?" in await refused(app, "QueryData", sql="SELECT * FROM users")


async def test_two_thousand_tables_come_a_page_at_a_time_behind_the_same_tools(app_on, open_app, shop, kind):
    app = await app_on(kind, ";".join(f"CREATE TABLE t{n} (id integer)" for n in range(2000)))
    assert "[100 of 2,001 shown, more exist. Next: List" in await ok(app, "List")
    assert len(set(await listed(app, limit=1000))) == 2001
    assert json.dumps(app.tools()) == json.dumps((await open_app(shop)).tools())


async def test_changes_to_the_schema_are_seen_at_once(app_on, kind):
    app = await app_on(kind, SHOP)
    await ok(app, "Read", path="/customers/17")
    app.database.run("ALTER TABLE customers ADD COLUMN tier text DEFAULT 'gold'")
    assert "tier: gold" in await ok(app, "Read", path="/customers/17")
    app.database.run("DROP TABLE order_items")
    assert "referenced by" not in await ok(app, "Read", path="/orders/1042")
    assert "No table /order_items" in await refused(app, "Read", path="/order_items/1042,1")
    app.database.run("CREATE TABLE fresh (id integer PRIMARY KEY)")
    assert await ok(app, "QueryData", sql="SELECT count(*) AS n FROM fresh") == "n\n0"
    app.database.run("CREATE TABLE fresher (id integer PRIMARY KEY)")
    assert "/fresher/" in await listed(app)


async def test_a_sqlite_file_that_is_replaced_is_reopened(app_on, new_database, tmp_path):
    app = await app_on("sqlite", SHOP)
    await ok(app, "Read", path="/customers/17")
    (tmp_path / new_database("sqlite", SHOP.replace("Zhang San", "Li Si")).url).replace(app.database.url)
    assert await ok(app, "Read", path="/customers/17/name") == "Li Si"


async def test_sqlite_full_text_tables_work_and_broken_views_break_nothing(app_on):
    app = await app_on(
        "sqlite",
        "CREATE VIRTUAL TABLE notes USING fts5 (body); INSERT INTO notes VALUES ('hello world');"
        "CREATE TABLE gone (a); CREATE VIEW broken AS SELECT a FROM gone; DROP TABLE gone",
    )
    assert await listed(app) == ["/README.md", "/notes/"]
    assert await ok(app, "QueryData", sql="SELECT body FROM notes WHERE notes MATCH 'hello'") == "body\nhello world"
    assert await ok(app, "Grep", pattern="world") == "/notes/1/body:1: hello world"


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"line {n} of a long text\n" for n in range(45_000)),
        "x" * 100_000 + "长" * 100_000,
        "a\r\n\n" + "b " * 40_000 + "\nc",
    ],
    ids=["1 MB", "one line", "mixed"],
)
async def test_a_huge_field_is_cut_in_its_row_and_its_notices_reach_the_end(app_on, kind, text, monkeypatch):
    monkeypatch.setattr("tenfold.sql.rows.FIELD_CHUNK", 70_000)
    app = await app_on(kind, f"CREATE TABLE t (id integer PRIMARY KEY, body text); INSERT INTO t VALUES (1, '{text}')")
    [(row, _)] = await pages(app, "Read", budget=1000, path="/t/1")
    assert row.endswith(f"[{len(text):,} characters: Read /t/1/body]")
    assert await whole_text(app, "/t/1/body") == text


async def test_several_databases_are_mounted_at_once(new_database, open_app):
    main = new_database("postgres", f"{SHOP}; CREATE TABLE crm (id int)")
    crm = new_database("sqlite", SHOP.replace("Zhang San", "Zhang Wei"))
    app = await open_app(main.url, f'[databases.crm]\nurl = "{crm.url}"')
    assert {"/crm/", "/public.crm/", "/orders/"} <= set(await listed(app))
    assert "17 → Zhang Wei (/crm/customers/17)" in await ok(app, "Read", path="/crm/orders/1042")
    assert await all_lines(app, "Grep", pattern="zhang", mode="files") == [
        "/customers/17/name",
        "/crm/customers/17/name",
    ]
    assert await ok(app, "QueryData", sql="SELECT name FROM customers", database="crm") == "name\nZhang Wei"
    assert await ok(app, "QueryData", sql="SELECT name FROM customers") == "name\nZhang San"
    assert "main, crm" in await refused(app, "QueryData", sql="SELECT 1", database="erp")


async def test_rows_whose_key_is_not_unique_are_still_reached_or_reported(app_on):
    app = await app_on("sqlite", "CREATE TABLE t (id INT PRIMARY KEY, v); INSERT INTO t (v) VALUES (7), (8)")
    assert [await ok(app, "Read", path=f"{path}/v") for path in (await listed(app, "/t"))[1:]] == ["7", "8"]
    app = await app_on(
        "postgres",
        "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE child () INHERITS (t); CREATE VIEW v AS TABLE t;"
        "INSERT INTO t VALUES (1); INSERT INTO child VALUES (1)",
        'keys = { v = "id" }',
    )
    assert await ok(app, "Read", path="/t/_rows.tsv") == "id\n1\n1\n"
    assert "Several rows share a key" in await ok(app, "List", path="/v")


async def test_a_row_is_read_whatever_the_servers_settings_and_its_referrers_types(postgres, open_app):
    script = (
        "CREATE TABLE p (id bigint PRIMARY KEY, f float8, s text); CREATE TABLE c (p int PRIMARY KEY REFERENCES p);"
        f"INSERT INTO p VALUES (3000000000, 0.1::float8 + 0.2, '{'长' * 500}');"
        "CREATE VIEW v AS SELECT id, 1 / (id - id) AS broken FROM p"
    )
    url = postgres.create(script, "ENCODING 'SQL_ASCII' TEMPLATE template0")
    app = await open_app(f"{url}?options=-cextra_float_digits%3D0", 'keys = { v = "id" }')
    row = await ok(app, "Read", path="/p/3000000000")
    assert f"f: 0.30000000000000004\ns: {'长' * 400}… [500 characters" in row
    assert "division by zero" in await refused(app, "Read", path="/v/3000000000")
