"""A sum, an average or a count over rows that a join repeats is doubted, and nothing else is."""

import random

import pytest

from tenfold.engine.tokens import estimate_tokens
from tests.support.doubts import SHOP, doubts, doubts_in
from tests.support.results import NEXT, ok

ITEMS = "orders o JOIN items i ON i.order_id = o.id"
ORDERS = "customers c JOIN orders o ON o.customer_id = c.id"
BOTH = "customers c LEFT JOIN orders o ON o.customer_id = c.id LEFT JOIN tickets t ON t.customer_id = c.id"
TAGS = "products p JOIN product_tags pt USING (product_id) JOIN tags t USING (tag_id)"
SOLD = f"{TAGS} JOIN items i ON i.product_id = p.product_id"
SPENT = "(SELECT customer_id, sum(total) AS spent FROM orders GROUP BY customer_id)"

# Each with the table that repeats the rows.
WRONG = {
    f"SELECT sum(o.total) FROM {ITEMS}": "items",
    f"select AVG ( total ) from {ITEMS} ;": "items",
    f"SELECT count(o.id) FROM {ITEMS} -- not sum(i.quantity)": "items",
    f"SELECT round(coalesce(sum(o.total / 100.0), 0), 2) revenue FROM {ITEMS} WHERE i.quantity > 0": "items",
    f"SELECT o.id, sum(o.total) FROM {ITEMS} GROUP BY o.id": "items",
    f"SELECT o.status FROM {ITEMS} GROUP BY 1 HAVING sum(o.total) > 10": "items",
    f"SELECT o.status FROM {ITEMS} GROUP BY status ORDER BY sum(o.total) DESC LIMIT 1": "items",
    f"SELECT sum(CASE WHEN o.status = 'paid' THEN o.total ELSE 0 END) FROM {ITEMS}": "items",
    f"SELECT sum(o.total) FILTER (WHERE o.day BETWEEN 1 AND 2) FROM {ITEMS}": "items",
    f"SELECT sum(sum(o.total)) OVER (ORDER BY o.day) FROM {ITEMS} GROUP BY o.day": "items",
    f"SELECT p.name, sum(o.total) FROM {ITEMS} JOIN products p USING (product_id) GROUP BY p.name": "items",
    f"SELECT sum(o.total) FROM {ITEMS} WHERE i.line IN (1, 2) AND (o.day = 1 OR o.day = 2)": "items",
    f"SELECT sum(o.total) FROM {ITEMS} WHERE product_id IN (SELECT product_id FROM products)": "items",
    f"SELECT sum(o.total) FROM {ITEMS} WHERE quantity > (SELECT avg(quantity) FROM items)": "items",
    "SELECT sum(total) FROM orders, items WHERE day BETWEEN 1 AND 9 AND orders.id = items.order_id": "items",
    "SELECT sum(o.total) FROM items AS i INNER JOIN orders AS o ON (o.id = i.order_id)": "items",
    "SELECT sum(o.total) FROM orders o LEFT OUTER JOIN items i ON i.order_id = o.id": "items",
    f"SELECT sum(o.total) FROM ({ITEMS}) JOIN customers c ON c.id = o.customer_id": "items",
    "SELECT sum(price) FROM products JOIN items USING (product_id)": "items",
    "SELECT sum(price) FROM products NATURAL JOIN items": "items",
    "SELECT sum(o.total) FROM orders o JOIN refunds r ON r.order_id = o.id": "refunds",
    "SELECT sum(o.total) FROM paid o JOIN items i ON i.order_id = o.id": "items",
    'SELECT sum("o".total), max(g."end") FROM "orders" o JOIN "Gift Notes" g ON g."Order" = o . id': '"Gift Notes"',
    f"SELECT c.country, sum(c.credit) FROM {ORDERS} JOIN items i ON i.order_id = o.id GROUP BY 1": "orders",
    f"SELECT o.day, count(c.id) FROM {ORDERS} GROUP BY o.day": "orders",
    f"SELECT c.name, sum(o.total) FROM {BOTH} GROUP BY c.id, c.name": "tickets",
    f"SELECT c.name, count(t.id) FROM {BOTH} GROUP BY c.name": "orders",
    f"SELECT c.id, count(*) FROM {BOTH} GROUP BY c.id": "tickets",
    f"SELECT sum(CASE WHEN o.status = 'paid' THEN 1 ELSE 0 END) FROM {BOTH}": "tickets",
    "SELECT sum(c.credit) FROM customers c JOIN plans p ON p.customer_id = c.id": "plans",
    "SELECT sum(o.total) FROM orders o JOIN tickets t USING (customer_id)": "tickets",
    f"SELECT sum(i.quantity * p.price) FROM {SOLD}": "product_tags",
    f"SELECT sum(p.price) FROM {TAGS} WHERE t.name LIKE 'g%'": "product_tags",
    f"SELECT t.colour, avg(p.price) FROM {TAGS} GROUP BY t.colour": "product_tags",
    f"SELECT t.name, sum(i.quantity * p.price) FROM {SOLD} GROUP BY t.name": "product_tags",
    f"SELECT t.tag_id, sum(i.quantity) FROM {SOLD} GROUP BY t.tag_id": "product_tags",
    f"WITH j AS (SELECT o.total AS t, i.* FROM {ITEMS}) SELECT sum(t) FROM j": "items",
    f"WITH j (a, b) AS (SELECT i.line, 2 * o.total FROM {ITEMS}), k AS (SELECT * FROM j) SELECT sum(b) FROM k": "items",
    f"SELECT * FROM (SELECT sum(o.total) FROM {ITEMS}) AS x": "items",
    f"SELECT 1 UNION ALL SELECT sum(o.total) FROM {ITEMS}": "items",
    f"SELECT (SELECT sum(o.total) FROM {ITEMS} WHERE o.customer_id = c.id) FROM customers c": "items",
    f"SELECT sum(s.spent) FROM {SPENT} s JOIN tickets t ON t.customer_id = s.customer_id": "tickets",
    "SELECT sum(total) FROM orders o JOIN (SELECT * FROM items WHERE quantity > 0) x ON x.order_id = o.id": "items",
    "WITH x AS (SELECT order_id, product_id, count(*) AS n FROM items GROUP BY 1, 2) "
    "SELECT sum(total) FROM orders JOIN x ON x.order_id = id": "x",
    "SELECT sum(total) FROM orders JOIN (SELECT DISTINCT order_id, quantity FROM items) x ON x.order_id = id": "x",
}

RIGHT = [
    f"SELECT sum(i.quantity), avg(i.quantity), count(i.line), count(*), count(1) FROM {ITEMS}",
    f"SELECT min(o.total), max(o.total), count(DISTINCT o.id), sum(DISTINCT o.total) FROM {ITEMS}",
    f"SELECT sum(o.total) FROM {ITEMS} AND i.line = 1",
    f"SELECT sum(o.total) FROM {ITEMS} WHERE i.line IN (1)",
    f"SELECT sum(o.total) FROM {ITEMS} WHERE 2 = i.product_id",
    f"SELECT sum(CASE WHEN i.line = 1 THEN o.total END) FROM {ITEMS}",
    f"SELECT i.order_id, i.line, sum(o.total) FROM {ITEMS} GROUP BY 1, 2",
    f"SELECT o.id, avg(o.total), count(o.id) FROM {ITEMS} GROUP BY o.id",
    f"SELECT o.status, sum(i.quantity * p.price) FROM {ITEMS} JOIN products p USING (product_id) GROUP BY 1",
    f"SELECT o.status FROM {ITEMS} GROUP BY 1 HAVING count(o.id) > 0",
    f"SELECT i.line, sum(o.total) OVER (PARTITION BY i.line) FROM {ITEMS}",
    f"SELECT 'sum(o.total)' /* sum(o.total) */ FROM {ITEMS}",
    f"SELECT c.country, sum(o.total), count(o.customer_id) FROM {ORDERS} GROUP BY c.country",
    f"SELECT c.name, count(c.id) FROM {ORDERS} GROUP BY c.name",
    f"SELECT sum(CASE WHEN c.country = 'NO' THEN 1 ELSE 0 END), count(CASE c.id WHEN 1 THEN 1 END) FROM {ORDERS}",
    f"SELECT avg(CASE WHEN c.credit > 60 THEN 1.0 ELSE 0 END), sum(CAST(c.credit > 60 AS integer)) FROM {ORDERS}",
    f"SELECT c.id, count(DISTINCT o.id), count(DISTINCT t.id) FROM {BOTH} GROUP BY c.id",
    "SELECT count(c.id) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id WHERE o.id IS NULL",
    "SELECT count(k.id) FROM orders o LEFT JOIN coupons k ON k.id = o.coupon_id",
    "SELECT sum(c.credit) FROM customers c JOIN profiles p ON p.customer_id = c.id",
    "SELECT sum(c.credit) FROM customers c JOIN plans p ON p.customer_id = c.id AND p.state = 'live'",
    "SELECT sum(c.credit) FROM customers c JOIN addresses a ON a.customer_id = c.id AND a.is_primary",
    "SELECT sum(c.credit) FROM customers c JOIN countries n ON n.iso = c.country",
    "SELECT sum(o.total) FROM orders o JOIN imported m ON m.order_id = o.id",
    "SELECT sum(c.credit) FROM customers c JOIN paid o ON o.customer_id = c.id AND o.id = 1",
    f"SELECT sum(c.credit) FROM {ORDERS} WHERE o.day = (SELECT max(day) FROM orders WHERE customer_id = c.id)",
    f"SELECT sum(c.credit) FROM {ORDERS} WHERE o.id IN (SELECT min(id) FROM orders GROUP BY customer_id)",
    f"SELECT sum(c.credit) FROM {ORDERS} JOIN (SELECT max(id) AS id FROM orders GROUP BY customer_id) m ON m.id = o.id",
    f"SELECT sum(c.credit) FROM {ORDERS} WHERE NOT EXISTS (SELECT 1 FROM orders n WHERE n.day > o.day)",
    f"SELECT sum(quantity) FROM {ITEMS} JOIN prices r USING (product_id) WHERE o.day BETWEEN r.since AND r.until",
    "SELECT sum(total) FROM orders o WHERE EXISTS (SELECT 1 FROM items i WHERE i.order_id = o.id) ORDER BY 1, 1",
    f"SELECT sum(c.credit), sum(s.spent) FROM customers c LEFT JOIN {SPENT} s ON s.customer_id = c.id",
    f"WITH s AS (SELECT c.id, c.name, sum(total) FROM {ORDERS} GROUP BY c.id, c.name) "
    "SELECT sum(credit) FROM customers JOIN s USING (id)",
    "SELECT sum(total) FROM orders JOIN (SELECT DISTINCT order_id FROM items) x ON x.order_id = id",
    f"SELECT sum(total) FROM (SELECT DISTINCT o.* FROM {ITEMS}) AS x",
    f"SELECT sum(total) FROM (SELECT o.id, o.total FROM {ITEMS} GROUP BY o.id) AS x",
    "SELECT sum(total) FROM orders JOIN (SELECT * FROM items ORDER BY quantity LIMIT 1) x ON x.order_id = id",
    "WITH r AS (SELECT *, row_number() OVER (PARTITION BY order_id ORDER BY quantity) n FROM items) "
    "SELECT sum(total) FROM orders JOIN r ON r.order_id = id AND n = 1",
    "SELECT sum(total) FROM orders JOIN (SELECT order_id FROM items UNION SELECT order_id FROM refunds) x "
    "ON x.order_id = id",
    f"WITH items AS (SELECT order_id FROM refunds GROUP BY 1) SELECT sum(o.total) FROM {ITEMS}",
    "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) "
    "SELECT i, sum(total) FROM n LEFT JOIN orders ON day = i GROUP BY i",
    "SELECT sum(total) * 1.0 / max(t.everything) FROM orders, (SELECT sum(total) AS everything FROM orders) t",
    f"SELECT t.name, count(*), count(p.product_id), avg(p.price) FROM {TAGS} GROUP BY t.name",
    f"SELECT t.tag_id, t.name, sum(p.price) FROM {TAGS} GROUP BY t.tag_id, t.name",
    f"SELECT upper(t.name) AS tag, count(*), avg(i.quantity) FROM {SOLD} GROUP BY tag",
    f"SELECT sum(i.quantity) FROM {SOLD} WHERE lower(t.name) = 'green'",
    f"SELECT count(*) FILTER (WHERE t.name = 'green') FROM {SOLD}",
    f"SELECT t.name, sum(i.quantity * 1.0 / n.tags) FROM {SOLD} JOIN "
    "(SELECT product_id AS id, count(*) AS tags FROM product_tags GROUP BY 1) n ON n.id = p.product_id GROUP BY 1",
    f"SELECT sum(o.total / (SELECT count(*) FROM items WHERE order_id = o.id)) FROM {ITEMS}",
    "SELECT a.product_id, count(*) FROM items a JOIN items b USING (order_id) GROUP BY 1",
]

ONLY_ON = {
    "postgres": {
        f"SELECT sum(o.total::numeric)::int, E'\\'', $$)$$ FROM public.{ITEMS}": "items",
        f"SELECT sum(o.total) FROM {ITEMS} WHERE i.line = ANY (ARRAY[1, 2]) GROUP BY ROLLUP (o.day)": "items",
        f"(SELECT sum(o.total) FROM {ITEMS}) ORDER BY 1": "items",
        f"SELECT sum(o.total) FROM {ITEMS}, generate_series(1, 1) AS g (n)": "items",
        "SELECT sum(total) FROM orders JOIN (SELECT DISTINCT ON (order_id) * FROM items) x ON x.order_id = id": "",
        "SELECT sum(total), sum(n) FROM orders o, LATERAL (SELECT count(*) n FROM items WHERE order_id = o.id) x": "",
        "SELECT sum(total) FROM orders JOIN (VALUES (1), (2)) v (id) USING (id)": "",
        f"SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY total), sum((credit > 1)::int) FROM {ORDERS}": "",
    },
    "sqlite": {
        "SELECT total([o].`total`) FROM main.[Orders] o JOIN ITEMS i ON i.ORDER_ID == o.id": "items",
        f"SELECT sum(c.country = 'NO'), sum(iif(c.credit > 1, 1, 0)) FROM {ORDERS}": "",
        "SELECT sum(o.total) FROM orders o, json_each('[1]') j WHERE j.value = o.id": "",
    },
}


async def test_each_wrong_query_is_doubted_for_the_table_that_repeats_its_rows_and_no_right_one_is(app_on, kind):
    app = await app_on(kind, SHOP)
    mistakes = []
    for sql, table in (WRONG | dict.fromkeys(RIGHT, "") | ONLY_ON[kind]).items():
        found = await doubts(app, sql)
        if not (len(found) == 1 and f" {table} " in found[0] if table else not found):
            mistakes.append((sql, found))
    assert not mistakes, "\n".join(map(str, mistakes))


async def test_a_doubt_says_how_to_mend_the_query(app_on, kind):
    app = await app_on(kind, SHOP)
    assert await ok(app, "QueryData", sql=f"SELECT sum(o.total) AS s, count(o.id) AS n FROM {ITEMS}") == (
        "s\tn\n80\t3\n"
        "[Check: sum(o.total) takes a row of orders once for each row of items that it is joined to, and there can be "
        "several. Unless that is meant, reduce items to one row for each order_id before the join, or filter with "
        "EXISTS instead.]\n"
        "[Check: count(o.id) takes a row of orders once for each row of items that it is joined to, and there can be "
        "several. Unless that is meant, use count(DISTINCT o.id), or reduce items to one row for each order_id before "
        "the join, or filter with EXISTS instead.]"
    )
    [overlap] = await doubts(app, f"SELECT t.name, sum(i.quantity) FROM {SOLD} GROUP BY t.name")
    assert "the groups can add up to more than the whole" in overlap


async def test_a_doubt_follows_the_rows_and_comes_before_the_next_call_within_the_budget(app_on, kind):
    orders = ", ".join(f"({number}, {number})" for number in range(3, 300))
    script = f"{SHOP} INSERT INTO orders (id, total) VALUES {orders};"
    app = await app_on(kind, script, "[limits]\nresult_tokens = 500")
    sql = "SELECT o.id, sum(total), count(status) FROM orders o LEFT JOIN items ON order_id = id GROUP BY 1 ORDER BY 1"
    text = await ok(app, "QueryData", sql=sql)
    *rows, doubt, last = text.split("\n")
    assert [doubt] == doubts_in(text)
    assert rows[1] == "1\t60\t2"
    assert NEXT.fullmatch(last)
    assert estimate_tokens(text) <= 500


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
async def test_an_export_is_doubted_but_its_file_holds_only_rows(app_on, kind, files, ending):
    app = await app_on(kind, SHOP)
    text = await ok(app, "QueryData", sql=f"SELECT sum(o.total) AS s FROM {ITEMS}", save_to=f"out.{ending}")
    assert text.startswith("Saved 1 row")
    assert len(doubts_in(text)) == 1
    assert (files / f"out.{ending}").read_bytes() == {"csv": b"s\r\n80\r\n", "jsonl": b'{"s":80}\n'}[ending]


async def test_definitions_are_judged_by_what_they_select(new_database, kind, agent, tmp_path):
    (folder := tmp_path / "definitions").mkdir()
    (folder / "sales.sql").write_text("SELECT id, total / 100.0 AS revenue FROM orders WHERE status = 'paid'")
    (folder / "sizes.sql").write_text("SELECT order_id, sum(quantity) AS size FROM items GROUP BY order_id")
    (folder / "twice.sql").write_text(f"SELECT sum(o.total) AS revenue FROM {ITEMS}")
    app = await agent(f'definitions = "definitions"\n[databases.main]\nurl = "{new_database(kind, SHOP).url}"')
    assert await doubts(app, "SELECT sum(revenue) FROM definitions.sales JOIN items ON order_id = sales.id")
    assert not await doubts(app, "SELECT sum(revenue) FROM definitions.sales JOIN definitions.sizes ON order_id = id")
    [doubt] = await doubts(app, "SELECT * FROM definitions.twice")
    assert doubt.endswith("That SQL is in definitions.twice, so tell the user.]")


async def test_a_key_in_the_config_counts_and_so_does_one_that_a_scope_completes(app_on, kind):
    script = f"""{SHOP} CREATE TABLE ratings (tenant integer, order_id integer REFERENCES orders, stars integer,
        PRIMARY KEY (tenant, order_id));"""
    config = """keys = { refunds = ["order_id"] }\nshared = ["*"]\nscope = { ratings = "tenant = :tenant" }
        [users.ann]\ntenant = 1"""
    ann = (await app_on(kind, script, config)).session(user="ann")
    for table, expected in (("refunds", 0), ("ratings", 0), ("items", 1)):
        assert len(await doubts(ann, f"SELECT sum(total) FROM orders o JOIN {table} ON order_id = o.id")) == expected


async def test_links_in_the_config_count_as_foreign_keys(app_on, kind):
    app = await app_on(kind, SHOP, 'links = { "imported.order_id" = "orders" }')
    [doubt] = await doubts(app, "SELECT sum(o.total) FROM orders o JOIN imported m ON m.order_id = o.id")
    assert "reduce imported to one row for each order_id" in doubt
    assert not await doubts(app, "SELECT sum(m.cost) FROM orders o JOIN imported m ON m.order_id = o.id")


async def test_a_query_too_large_to_judge_gives_its_rows(app_on, kind):
    app = await app_on(kind, SHOP)
    doubling = ", ".join(f"t{n + 1} AS (SELECT a.id FROM t{n} a JOIN t{n} b USING (id))" for n in range(8))
    wide = f"WITH t0 AS (SELECT 1 AS id FROM orders LIMIT 1), {doubling} SELECT sum(total) AS s FROM {ITEMS}, t8"
    deep = f"SELECT sum({'(' * 45}o.total{')' * 45}) AS s FROM {ITEMS}"
    for sql in (wide, deep):
        assert await ok(app, "QueryData", sql=sql) == "s\n80"


async def test_random_joins_are_doubted_just_when_they_repeat_rows(app_on, kind):
    """Each table refers to an earlier one. Every parent has two children, or one where the link is unique."""
    chance, script, sizes, links = random.Random(5), "CREATE TABLE t0 (id integer PRIMARY KEY, n integer);", [2], {}
    script += "INSERT INTO t0 VALUES (0, 1), (1, 1);"
    for table in range(1, 8):
        parent, children = chance.randrange(table), chance.choice([1, 2, 2])
        links[table] = parent
        sizes.append(sizes[parent] * children)
        rows = ", ".join(f"({row}, 1, {row // children})" for row in range(sizes[table]))
        script += f"""CREATE TABLE t{table} (id integer PRIMARY KEY, n integer,
            up integer {"UNIQUE" * (children == 1)} REFERENCES t{parent}); INSERT INTO t{table} VALUES {rows};"""
    app, outcomes = await app_on(kind, script), []
    for _ in range(120):
        tables, joins = [chance.randrange(8)], []
        for _ in range(chance.randint(1, 4)):
            child, parent = chance.choice([pair for pair in links.items() if len({*pair} & {*tables}) == 1])
            tables.append(parent if child in tables else child)
            source = f"t{tables[-1]}"
            source = chance.choice([source, source, f"(SELECT * FROM {source}) {source}"])
            joins.append((source, f"t{child}.up = t{parent}.id"))
        rest = chance.choice(
            [
                "".join(f" {chance.choice(['', 'LEFT'])} JOIN {source} ON {on}" for source, on in joins),
                f", {', '.join(source for source, _ in joins)} WHERE {' AND '.join(on for _, on in joins)}",
            ]
        )
        summed = chance.choice(tables)
        text = await ok(app, "QueryData", sql=f"SELECT sum(t{summed}.n) FROM t{tables[0]}{rest}")
        outcomes.append(int(text.split("\n")[1]) > sizes[summed])
        assert bool(doubts_in(text)) == outcomes[-1], (summed, tables[0], rest)
    assert 20 < sum(outcomes) < 100


async def test_a_key_or_a_link_that_involves_something_hidden_counts_for_nothing(app_on, kind):
    script = """CREATE TABLE orders (id integer PRIMARY KEY, total integer);
        CREATE TABLE secrets (id integer PRIMARY KEY);
        CREATE TABLE marks (id integer PRIMARY KEY, order_id integer, kept integer, secret_id integer {});"""
    extra = "REFERENCES secrets, UNIQUE (order_id, kept)); CREATE UNIQUE INDEX one ON marks (order_id) WHERE (kept = 1"
    sql, found = "SELECT sum(total) FROM orders o JOIN marks ON order_id = o.id AND secret_id = 1", []
    for constraints in ("", extra):
        found.append(await doubts(await app_on(kind, script.format(constraints), 'hide = ["secrets", "*.kept"]'), sql))
    assert found[0] == found[1] != []
