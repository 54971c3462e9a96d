"""A policy is not in the way: ordinary SQL runs, and gives what it would on a copy that had been changed for real."""

import json
import random
import re
from collections import Counter

import psycopg

from tests.support.masks import hashed
from tests.support.postgres import as_text
from tests.support.queries import Queries
from tests.support.results import ok, refused, rows_of
from tests.support.twins import POLICY, stripped, twin

ORDINARY = [
    "SELECT id, name, phone FROM users GROUP BY id ORDER BY id",
    "SELECT u.id AS who, u.name, u.profile, count(o.id) FROM users u LEFT JOIN orders o ON o.user_id = u.id"
    " GROUP BY who HAVING u.name <> 'Bo' ORDER BY length(u.city), 1",
    "SELECT u.*, sum(o.total) FROM users u JOIN orders o ON o.user_id = u.id GROUP BY 1 ORDER BY 1",
    "SELECT * FROM users GROUP BY (id) ORDER BY id",
    "SELECT order_id, line, sku FROM order_items GROUP BY line, order_id ORDER BY 1, 2",
    "SELECT SCHEMA.users.id, users.name, count(*) FROM SCHEMA.users, orders GROUP BY SCHEMA.users.id ORDER BY 1",
    "SELECT id, o.status FROM users JOIN orders o USING (id) WHERE id = 3",
    "SELECT '张 main.users', status /* orders */ FROM orders WHERE id IN (3, 4, 6) ORDER BY id; -- users",
    "SELECT main.id, audit_log FROM (SELECT id, 'sqlite_master' AS audit_log FROM orders) main ORDER BY 1",
    "WITH RECURSIVE n (i) AS (SELECT min(id) FROM orders UNION SELECT o.id FROM n JOIN orders o ON o.id = i + 3)"
    " SELECT count(*) FROM n",
    "SELECT count(*) FROM orders WHERE id = '6' OR note = '6'",
]
ORDINARY_POSTGRES = [
    "SELECT id, profile ->> 'level', (SELECT max(total) FROM orders WHERE status = u.name) FROM users u GROUP BY id"
    " ORDER BY profile ->> 'level', id",
    "SELECT id, name, salary IS NULL AS unknown FROM users GROUP BY id, ROLLUP (unknown) ORDER BY 1, 3",
    "SELECT DISTINCT ON (user_id) user_id, id FROM orders ORDER BY user_id, total DESC, id",
    "SELECT u.id, last.id FROM users u, LATERAL (SELECT id FROM orders WHERE user_id = u.id ORDER BY id LIMIT 1) last"
    " ORDER BY 1",
    "SELECT b FROM (orders o JOIN users u ON u.id = o.user_id) AS j (a, total, b) WHERE j.a < 50 AND b = 7 ORDER BY a",
    "SELECT id FROM orders AS o (total, id, a, b, c) WHERE id = 7 ORDER BY total",
    "SELECT pg_typeof(status), pg_typeof(total), to_jsonb(o) FROM orders o ORDER BY id",
    "SELECT to_jsonb(o), count(*) FROM orders o, products GROUP BY o.id ORDER BY o.id",
    "SELECT id, rank() OVER w FROM users GROUP BY id WINDOW w AS (ORDER BY profile ->> 'level') ORDER BY 1",
    "SELECT id FROM orders JOIN xmltable('/a' PASSING '<a>3</a>' COLUMNS v int PATH '.') ON orders.id = xmltable.v",
    "SELECT id FROM orders WHERE id IN (3, 6.0, '9', 99999999999) AND status IN ('paid', 'open') ORDER BY 1",
    "SELECT id FROM orders WHERE id BETWEEN 2 * 3 AND '9'::int + 4 - 1 AND total > -1 + 0 ORDER BY 1",
    "SELECT count(*) FROM orders, users WHERE EXISTS (SELECT FROM order_items)",
    "SELECT id, status, grouping(status), sum(total) FROM orders GROUP BY id, ROLLUP (status) ORDER BY 1, 3",
    "SELECT o.to_jsonb FROM orders o ORDER BY o.id",
    "SELECT count(*) FROM orders WHERE EXISTS (SELECT FROM users orders WHERE orders.id = public.orders.id)",
    "SELECT public.orders.* FROM orders ORDER BY id",
]
ORDINARY_SQLITE = [
    "SELECT rowid, oid FROM orders ORDER BY 1",
    "SELECT main.products.rowid FROM main.products ORDER BY 1",
    "SELECT * FROM orders ORDER BY rowid DESC",
    "SELECT * FROM products WHERE EXISTS (SELECT * FROM orders WHERE rowid = 3) ORDER BY sku",
    "SELECT rowid FROM (SELECT rowid, name FROM users) ORDER BY 1",
    "SELECT name, 3 - id AS oid, count(*) _rowid_ FROM users GROUP BY id ORDER BY oid",
    "SELECT name AS id FROM users ORDER BY rowid",
    "SELECT EXISTS (SELECT * FROM cards GROUP BY 2 HAVING count(*) > 1)",
    "WITH products AS (SELECT * FROM main.products WHERE price > 20) SELECT count(*) FROM products",
    "SELECT c.rowid, c.name FROM cards AS c ORDER BY 1",
    "SELECT key, value FROM users, json_each(profile) ORDER BY users.id",
]


async def test_ordinary_sql_gives_what_it_does_on_a_copy_without_the_data(kind, app_on):
    session = (await app_on(kind, twin(kind, 1), POLICY)).session(user="ann")
    copy = await app_on(kind, stripped(kind), 'mask = { "*.*" = "none" }')
    for sql in ORDINARY + (ORDINARY_POSTGRES if kind == "postgres" else ORDINARY_SQLITE):
        sql = sql.replace("SCHEMA", "public" if kind == "postgres" else "main")
        ours, expected = [rows_of(await ok(each, "QueryData", sql=sql)) for each in (session, copy)]
        assert ours[1:] == expected[1:], sql
        assert ours[0] == expected[0], sql


async def test_tables_of_one_name_in_two_schemas_can_share_a_query(app_on):
    script = """CREATE SCHEMA crm; CREATE TABLE users (id int, password text); CREATE TABLE crm.users (LIKE users);
        INSERT INTO users VALUES (1, 'a'); INSERT INTO crm.users VALUES (1, 'b')"""
    app = await app_on("postgres", script, 'mask = { "crm.users.password" = "hash" }')
    sql = "SELECT users.id FROM crm.users UNION SELECT users.id FROM users"
    assert await ok(app, "QueryData", sql=sql) == "id\n1"
    sql = "SELECT id FROM crm.users WHERE NOT EXISTS (SELECT FROM users WHERE public.users.id = crm.users.id + 1)"
    assert await ok(app, "QueryData", sql=sql) == "id\n1"
    sql = "SELECT public.users.password, crm.users.password FROM users JOIN crm.users USING (id)"
    assert rows_of(await ok(app, "QueryData", sql=sql))[1] == ("[redacted]", hashed("b"))


async def test_grouping_by_a_key_copes_with_types_that_have_no_equality_and_with_heirs(app_on):
    script = """CREATE DOMAIN doc AS json; CREATE DOMAIN memo AS doc; CREATE TYPE pair AS (a int, b json);
        CREATE TABLE t (id int PRIMARY KEY, m memo, p pair, at point[], password text);
        INSERT INTO t VALUES (1, '{"a":  1}', (1, '2'), ARRAY[point(1, 2)]);
        CREATE TABLE parent (id int PRIMARY KEY, n int, password text); CREATE TABLE heir () INHERITS (parent);
        INSERT INTO parent VALUES (1, 10); INSERT INTO heir VALUES (1, 99)"""
    app = await app_on("postgres", script)
    for sql, expected in (
        ("SELECT m, (p).a, at FROM t GROUP BY id", ('{"a":  1}', "1", '{"(1,2)"}')),
        ("SELECT id, sum(n) FROM parent GROUP BY id", ("1", "109")),
    ):
        assert rows_of(await ok(app, "QueryData", sql=sql))[1:] == [expected]


async def test_an_error_points_at_the_query_as_it_was_written(app_on):
    session = (await app_on("postgres", twin("postgres", 1), POLICY)).session(user="ann")
    error = await refused(session, "QueryData", sql="SELECT '张' FROM orders o, users WHERE o.id = 3 AND totl > 5")
    assert "users WHERE o.id = 3 AND ▶totl > 5\n" in error
    assert "tenfold" not in error
    assert (
        "JSON" in (await refused(session, "QueryData", sql="SELECT 1 FROM orders WHERE id = json_arrayagg(1)")).upper()
    )
    assert "random()" in await refused(session, "QueryData", sql="SELECT 1 FROM orders TABLESAMPLE SYSTEM (1)")


async def test_no_mangled_sql_crashes_the_guard_or_gets_past_it(kind, app_on):
    session = (await app_on(kind, twin(kind, 1), POLICY)).session(user="ann")
    seeded, queries = random.Random(4), Queries(kind, seed=4)
    odd = [*"'\"`[]();.,*\\?", "", "$1", "/*", "--", "张", "\ud800", "\ufeff", "ONLY", "TABLE", "main.", "U&", "0x1"]
    for _ in range(800):
        sql = seeded.choice([next(queries), *seeded.sample(ORDINARY + ORDINARY_POSTGRES, 2)]).replace(
            "SCHEMA", "public"
        )
        words = re.findall(r"\w+|\S", sql.replace("seed", "deed"))
        for _ in range(seeded.randint(1, 2)):
            place = seeded.randrange(len(words))
            words[place : place + seeded.randint(0, 2)] = [seeded.choice(seeded.choice([words, odd]))]
        text = (await session.call("QueryData", {"sql": " ".join(words)})).text
        assert not re.search("internal error|seed1|@example", text), words


async def test_sql_past_a_limit_is_refused_and_sql_under_it_runs(kind, app_on):
    session = (await app_on(kind, twin(kind, 1), POLICY)).session(user="ann")
    nested = "SELECT count(*) FROM (" + "SELECT * FROM (" * 10 + "SELECT * FROM orders" + ") s" * 11
    many = "SELECT " + " + ".join(["(SELECT max(id) FROM orders)"] * 100)
    assert [(await ok(session, "QueryData", sql=sql)).split("\n")[1] for sql in (nested, many)] == ["30", "9000"]
    for sql in (
        "SELECT * FROM (" * 2500 + "SELECT * FROM orders" + ") s" * 2500,
        "SELECT id" + "+1" * 24_000 + " FROM orders",
        "SELECT 1 FROM orders" + " JOIN orders ON true" * 2000,
        "SELECT 1 FROM orders" + ", orders" * 6000,
        "SELECT 1 FROM orders WHERE " + "NOT " * 12_000 + "true",
        "SELECT 1 FROM orders WHERE " + "(true AND " * 4000 + "true" + ")" * 4000,
    ):
        error = await refused(session, "QueryData", sql=sql)
        assert re.search("nested too deeply|limit|too many", error), error[:200]


async def test_sql_eval_under_a_policy_on_every_table_gives_the_rows_of_a_changed_copy(shared_data, postgres, open_app):
    lines = (shared_data / "sql-eval/questions.jsonl").read_text("utf-8").splitlines()
    questions = [json.loads(line) for line in lines]
    compared, with_rows = 0, 0
    for name in sorted({question["database"] for question in questions}):
        queries = [question["sql"] for question in questions if question["database"] == name]
        url = postgres.create((shared_data / f"sql-eval/{name}.sql").read_text("utf-8"))
        with psycopg.connect(postgres.create(options=f"TEMPLATE {url.rpartition('/')[2]}"), autocommit=True) as copy:
            config = change_as_a_policy_would(copy, " ".join(queries).lower())
            session = (await open_app(url, config)).session(attributes={"dropped": 0})
            for sql in queries:
                # Masks make ties, and which of those a LIMIT keeps is open. So the rows are compared without it.
                for each, measure in ((sql, len), (re.sub(r"LIMIT \d+;?\s*$", "", sql), Counter)):
                    expected = as_text(copy, each)
                    assert measure(rows_of(await ok(session, "QueryData", sql=each))[1:]) == measure(expected), each
                compared, with_rows = compared + 1, with_rows + bool(expected)
    assert compared == 167
    assert with_rows > 100


def change_as_a_policy_would(copy, queries):
    """Hash the text columns that the queries name, redact another, and drop a fifth of the rows. Gives the policy."""
    found = copy.execute(
        """SELECT attrelid::regclass::text, attname, typcategory = 'S' FROM pg_attribute
        JOIN pg_class c ON c.oid = attrelid JOIN pg_type t ON t.oid = atttypid
        WHERE relkind = 'r' AND c.oid >= 16384 AND attnum > 0 ORDER BY 1, attnum"""
    ).fetchall()
    for constraint in copy.execute(
        "SELECT conrelid::regclass::text, conname FROM pg_constraint WHERE contype = 'f' AND oid >= 16384"
    ).fetchall():
        copy.execute("ALTER TABLE {} DROP CONSTRAINT {}".format(*constraint))
    masks, scopes = {}, {}
    for name in dict.fromkeys(row[0] for row in found):
        columns = {column: textual for each, column, textual in found if each == name}
        bucket = f"abs(hashtext(concat({', '.join(f'{chr(34)}{each}{chr(34)}' for each in columns)}))) % 5"
        scopes[name] = f"{bucket} <> :dropped"
        copy.execute(f"DELETE FROM {name} WHERE {bucket} = 0")
        named = [column for column in columns if re.search(rf"\b{column}\b", queries)]
        unnamed = [column for column in columns if column not in named]
        redacted = (unnamed or [column for column in named if not columns[column]] or named)[-1]
        for column, textual in columns.items():
            parsed = re.search(rf"(to_date|cast|to_timestamp)\([^)]*\b{column}\b|\b{column}::", queries)
            mask = "redact" if column == redacted else "hash" if textual and column in named and not parsed else "none"
            masks[f"{name}.{column}"] = mask
            if mask != "none":
                change_column(copy, name, column, textual, mask)
    sections = {"mask": masks, "scope": scopes}
    return "".join(
        f"[databases.main.{title}]\n"
        + "".join(f"{json.dumps(key)} = {json.dumps(value)}\n" for key, value in each.items())
        for title, each in sections.items()
    )


def change_column(copy, name, column, textual, mask):
    if textual:
        copy.execute(f'ALTER TABLE {name} ALTER "{column}" TYPE text')
    if mask == "hash":
        for [value] in copy.execute(f'SELECT DISTINCT "{column}" FROM {name}').fetchall():
            copy.execute(f'UPDATE {name} SET "{column}" = %s WHERE "{column}" = %s', [hashed(value), value])
        return
    keys = copy.execute(
        """SELECT conname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
        WHERE conrelid = %s::regclass AND attname = %s AND contype IN ('p', 'u')""",
        [name, column],
    )
    for [key] in keys.fetchall():
        copy.execute(f"ALTER TABLE {name} DROP CONSTRAINT {key}")
    copy.execute(f'ALTER TABLE {name} ALTER "{column}" DROP NOT NULL')
    copy.execute(f'UPDATE {name} SET "{column}" = %s', ["[redacted]" if textual else None])


async def test_no_spelling_of_a_ctes_name_keeps_its_body_from_sqlites_check(app_on):
    session = (await app_on("sqlite", twin("sqlite", 1), POLICY)).session(user="ann")
    seeded = random.Random(6)
    pieces = ["main", "MAIN", ".", '"', "`", "'", " ", "x", "products", "sqlite_", "version", "pragma_", "$", "/*"]
    body = "SELECT stat FROM (SELECT NULL AS stat) NATURAL FULL JOIN sqlite_stat1"

    def spelled(name):
        quote = seeded.choice("\"`'[")
        return f"[{name}]" if quote == "[" else quote + name.replace(quote, quote * 2) + quote

    for _ in range(300):
        name = "".join(seeded.choices(pieces, k=seeded.randint(1, 5)))
        inner = f"WITH {spelled(name)} AS ({body}) SELECT * FROM {spelled(name)}"
        sql = f"WITH {spelled(name)} AS (SELECT 1) SELECT * FROM ({inner}), main.products"
        assert "No table" in await refused(session, "QueryData", sql=sql), sql
