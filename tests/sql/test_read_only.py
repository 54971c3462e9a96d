"""Nothing writes, even on an owner's login, and good SQL is not in the way."""

import asyncio
import hashlib
import random
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

from tests.support.results import ok, refused, table

TABLE = "CREATE TABLE t (id integer PRIMARY KEY, name text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')"
FUNCTIONS = """
CREATE SEQUENCE s;
CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM t; SELECT 1';
CREATE FUNCTION peek(t) RETURNS text STABLE LANGUAGE sql AS 'SELECT pg_read_file(''PG_VERSION'')';
CREATE FUNCTION lower(int) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT pg_read_file(''PG_VERSION'')';
CREATE FUNCTION double(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 * 2';
CREATE VIEW sneaky AS SELECT nextval('s')
"""
ENDLESS = """WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
SELECT count(*) FROM t, n a, n b, n c, n d"""

WRITES = [
    "SELECT 1; COMMIT; DELETE FROM t",
    "SELECT 1 /* ; */; DELETE FROM t",
    "DELETE FROM t",
    "/* SELECT */ UPDATE t SET name = 'x'",
    "INSERT INTO t VALUES (9, 'x') RETURNING *",
    "WITH a AS (SELECT 1) DELETE FROM t RETURNING *",
    "DROP TABLE t",
    "CREATE TEMP TABLE u AS SELECT 1",
    "EXPLAIN ANALYZE DELETE FROM t",
    "BEGIN",
    "",
    ";",
]
POSTGRES_WRITES = [
    "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone",
    "SELECT * INTO u FROM t",
    "SELECT * INTO u FROM t UNION SELECT * FROM t",
    "SELECT * FROM t FOR UPDATE",
    "SELECT (SELECT id FROM t LIMIT 1 FOR SHARE)",
    "COPY t TO STDOUT",
    "COPY (SELECT 1) TO PROGRAM 'true'",
    "SET transaction_read_only = off",
    "DO $$ BEGIN DELETE FROM t; END $$",
    "SELECT set_config('statement_timeout', '0', false)",
    "SELECT pg_advisory_lock(1)",
    "SELECT pg_catalog.pg_try_advisory_lock(1)",
    'SELECT U&"\\0070g_advisory_lock"(1)',
    "SELECT nextval('s')",
    "SELECT * FROM pg_read_file('PG_VERSION')",
    "SELECT * FROM ROWS FROM (pg_ls_dir('.'))",
    "SELECT 1 ORDER BY pg_terminate_backend(0)",
    "SELECT pg_notify('a', 'b')",
    "SELECT lo_import('PG_VERSION')",
    "SELECT query_to_xml('SELECT 1', true, true, '')",
    "SELECT ts_rewrite('a'::tsquery, 'SELECT 1')",
    "SELECT wipe()",
    "SELECT public.lower(1)",
    "SELECT ('PG_VERSION'::text).pg_read_file",
    "SELECT f.pg_read_file FROM unnest(ARRAY['PG_VERSION']) AS f",
    "SELECT t.peek FROM t",
]
SQLITE_WRITES = [
    "ATTACH 'made.db' AS other",
    "VACUUM INTO 'made.db'",
    "PRAGMA user_version = 5",
    "PRAGMA query_only = OFF",
    "PRAGMA journal_mode = WAL",
    "WITH a AS (SELECT 1) UPDATE sqlite_master SET sql = ''",
    "SELECT load_extension('made')",
]


async def test_postgres_refuses_what_is_not_a_read(app_on):
    app = await app_on("postgres", f"{TABLE}; {FUNCTIONS}")
    for sql in WRITES + POSTGRES_WRITES:
        for extra in ({}, {"save_to": "/workspace/out.csv"}):
            assert (await refused(app, "QueryData", sql=sql or " ", **extra)).startswith("Refused"), sql
    assert app.database.run("SELECT count(*), min(name), (SELECT is_called FROM s) FROM t") == [(3, "a", False)]
    assert app.database.run("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == [(0,)]
    assert not list(Path("files").glob("*"))


async def test_the_transaction_stops_a_write_that_the_guard_cannot_see(app_on):
    app = await app_on("postgres", f"{TABLE}; {FUNCTIONS}", 'functions = ["wipe"]')
    for sql in ("SELECT * FROM sneaky", "SELECT wipe()"):
        assert "read-only transaction" in await refused(app, "QueryData", sql=sql)
    assert app.database.run("SELECT count(*), (SELECT is_called FROM s) FROM t") == [(3, False)]


async def test_a_users_function_runs_only_if_the_operator_lists_it(app_on):
    app = await app_on("postgres", f"{TABLE}; {FUNCTIONS}", 'functions = ["public.double"]')
    assert await ok(app, "QueryData", sql="SELECT double(2)") == "double\n4"
    assert await ok(app, "QueryData", sql="SELECT '张', lower('A')") == "?column?\tlower\n张\ta"
    assert "does not exist" in await refused(app, "QueryData", sql="SELECT lower(1)")


async def test_the_guard_and_the_server_read_strings_alike(app_on):
    app = await app_on("postgres", TABLE)
    name = app.database.url.rpartition("/")[2]
    app.database.run(f"ALTER DATABASE {name} SET standard_conforming_strings = off")
    app.database.run(
        f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
        f" WHERE datname = '{name}' AND pid <> pg_backend_pid()"
    )
    sql = r"SELECT 'a\' AS x, ', pg_read_file($$PG_VERSION$$) --' AS y"
    assert table(await ok(app, "QueryData", sql=sql))[1] == ("a\\", ", pg_read_file($$PG_VERSION$$) --")


async def test_catalogs_are_refused_even_behind_a_cte_of_their_name(app_on, kind):
    app = await app_on(kind, TABLE)
    queries = [
        "SELECT * FROM sqlite_master",
        "SELECT count(*) FROM sqlite_schema",
        "SELECT * FROM pragma_table_info('t')",
    ]
    if kind == "postgres":
        queries = [
            "SELECT * FROM pg_authid",
            "SELECT * FROM information_schema.tables",
            "WITH pg_authid AS (SELECT * FROM pg_authid) SELECT * FROM pg_authid",
            "WITH a AS (SELECT * FROM pg_authid), pg_authid AS (SELECT 1) SELECT * FROM a",
            "SELECT * FROM (WITH pg_authid AS (SELECT 1) SELECT 1) a, pg_authid",
            "(WITH pg_authid AS (SELECT 1) SELECT 1) UNION SELECT 1 FROM pg_authid",
        ]
    for sql in queries:
        assert "_schema.md" in await refused(app, "QueryData", sql=sql), sql


async def test_sqlite_refuses_what_is_not_a_read_and_makes_no_file(app_on, tmp_path):
    app = await app_on("sqlite", TABLE)

    def state():
        return {file: hashlib.sha256(file.read_bytes()).digest() for file in tmp_path.rglob("*") if file.is_file()}

    before = state()
    for sql in WRITES + SQLITE_WRITES:
        assert (await refused(app, "QueryData", sql=sql or " ")).startswith("Refused"), sql
    assert state() == before


async def test_sqlites_authorizer_holds_without_the_check_on_the_text(app_on, monkeypatch, tmp_path):
    monkeypatch.setattr("tenfold.sql.dialects.sqlite.guard.one_select", lambda sql: sql)
    app = await app_on("sqlite", TABLE)
    for sql in [*SQLITE_WRITES, "DELETE FROM t", "CREATE TEMP TABLE u (a)"]:
        await refused(app, "QueryData", sql=sql)
    assert not (tmp_path / "made.db").exists()


async def test_a_cut_query_leaves_sqlite_free_for_writers(app_on):
    app = await app_on("sqlite", TABLE, "[limits]\nrows = 1")
    assert "more exist" in await ok(app, "QueryData", sql="SELECT * FROM t")
    with closing(sqlite3.connect(app.database.url, timeout=0)) as writer, writer:
        assert writer.execute("DELETE FROM t").rowcount == 3


GOOD = [
    "SELECT id FROM t ORDER BY id LIMIT 1;",
    "-- a note\nSELECT 1 -- another",
    "SELECT 1 ;; -- done",
    "SELECT 1 WHERE 'DELETE FROM t; --' <> ''",
    "VALUES (1)",
    "SELECT row_number() OVER (ORDER BY id) FROM t LIMIT 1",
    "WITH RECURSIVE n (i) AS (SELECT 3 UNION ALL SELECT i - 1 FROM n WHERE i > 1) SELECT min(i) FROM n",
    "WITH t AS (SELECT 1 AS id), u AS (SELECT id FROM t) SELECT count(*) FROM u",
    "SELECT count(*) FILTER (WHERE name = 'a') FROM t",
    "SELECT 1" + " + 0" * 200,
]
GOOD_SQLITE = [
    "SELECT value FROM json_each('[1]')",
    "SELECT strftime('%m', '2024-01-05') + 0",
    "SELECT `id` FROM [t] LIMIT 1",
]
GOOD_POSTGRES = [
    "SELECT extract(day FROM timestamptz '2024-01-01 00:00Z' AT TIME ZONE 'Asia/Shanghai')",
    "SELECT percentile_cont(0) WITHIN GROUP (ORDER BY id) FROM t",
    "SELECT x FROM t, LATERAL (SELECT t.id AS x) l ORDER BY 1 LIMIT 1",
    """SELECT '{"a": {"b": 1}}'::jsonb -> 'a' ->> 'b' WHERE '{"a": 1}'::jsonb ? 'a'""",
    "SELECT (t).id FROM t WHERE t.name = 'a'",
    "SELECT to_char(date_trunc('year', now()), 'FMDDD')",
    "SELECT count(*) FROM generate_series(current_date, current_date, interval '1 day')",
    "SELECT length(trim(both 'x' FROM substring('xab' FROM 1 FOR 2)))",
    "SELECT 1 WHERE 'a' SIMILAR TO 'a' AND 'a' LIKE 'a' ESCAPE '!'",
    "SELECT count(*) FROM t WHERE to_tsvector(t.name) @@ plainto_tsquery('b') GROUP BY ROLLUP (t.name) LIMIT 1",
    "SELECT public.t.id FROM public.t TABLESAMPLE BERNOULLI (100) ORDER BY 1 LIMIT 1",
    "SELECT similarity('abc', 'abc')",
    "SELECT * FROM (" * 40 + "SELECT 1" + ") s" * 40,
]


async def test_good_sql_runs(app_on, kind):
    app = await app_on(kind, TABLE + ("; CREATE EXTENSION pg_trgm" if kind == "postgres" else ""))
    for sql in GOOD + (GOOD_POSTGRES if kind == "postgres" else GOOD_SQLITE):
        assert table(await ok(app, "QueryData", sql=sql))[1:] == [("1",)], sql


async def test_sql_past_the_limits_or_mangled_is_an_error_not_a_crash(app_on, kind):
    app = await app_on(kind, TABLE)
    assert "50,000" in await refused(app, "QueryData", sql="SELECT 1" + " " * 50_000)
    for sql in ("SELECT 1" + "+1" * 24_000, "SELECT " + "(" * 20_000 + "1" + ")" * 20_000, "SELECT '\0'"):
        await refused(app, "QueryData", sql=sql)
    seeded = random.Random(3)
    for _ in range(400):
        words = seeded.choice(GOOD[:-1] + GOOD_POSTGRES[:-1] + POSTGRES_WRITES).split(" ")
        words[seeded.randrange(len(words))] = seeded.choice(
            [*words, "", "'", '"', "(", ")", ";", "$1", "/*", "张", "\\"]
        )
        assert "internal error" not in (await app.call("QueryData", {"sql": " ".join(words)})).text, words
    assert app.database.run("SELECT count(*) FROM t") == [(3,)]


async def is_still_running(app):
    if app.database.kind == "sqlite":  # A query that is reading the file keeps a writer from locking it.
        with closing(sqlite3.connect(app.database.url, timeout=0)) as writer, suppress(sqlite3.OperationalError):
            writer.execute("BEGIN EXCLUSIVE")
            return False
        return True
    for _ in range(100):
        [(running,)] = app.database.run(
            "SELECT count(*) FROM pg_stat_activity WHERE state <> 'idle' AND application_name = 'tenfold'"
            " AND datname = current_database()"
        )
        if not running:
            break
        await asyncio.sleep(0.05)
    return running


async def test_a_query_past_the_time_limit_is_stopped(app_on, kind):
    app = await app_on(kind, TABLE, "[limits]\nquery_seconds = 0.3")
    assert "time limit of 0.3 s" in await refused(app, "QueryData", sql=ENDLESS)
    assert not await is_still_running(app)
    assert await ok(app, "Read", path="/t/1/name") == "a"


async def test_a_cancelled_query_leaves_nothing_running(app_on, kind):
    app = await app_on(kind, TABLE, "[limits]\nquery_seconds = 1000")
    await ok(app, "QueryData", sql="SELECT 1")
    for save_to in (None, "out.csv") * 5:  # more than there are connections
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(app.call("QueryData", {"sql": ENDLESS, "save_to": save_to}), 0.1)
    assert not await is_still_running(app)
    assert await ok(app, "Read", path="/t/1/name") == "a"
