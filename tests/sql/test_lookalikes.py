"""SQL that looks like something that Tenfold treats specially, and is not."""

from tests.support.results import ok


async def test_a_cte_with_a_masked_tables_name_keeps_its_own_rowid(app_on):
    script = "CREATE TABLE users (id INTEGER PRIMARY KEY, email text); INSERT INTO users VALUES (1, 'a@example.com')"
    app = await app_on("sqlite", script, 'mask = {"users.email" = "redact"}')
    sql = "WITH users AS (SELECT 5 AS id, 70 AS rowid) SELECT users.rowid AS n FROM users"
    assert (await ok(app, "QueryData", sql=sql)).split("\n")[:2] == ["n", "70"]


async def test_only_a_check_on_the_bare_column_gives_its_choices(app_on):
    script = """CREATE TABLE t (id int PRIMARY KEY, state text CHECK (state IN ('open', 'shut')),
        code text CHECK (lower(code) IN ('ab', 'cd')))"""
    schema = await ok(await app_on("postgres", script), "Read", path="/t/_schema.md")
    [state, code] = (next(line for line in schema.split("\n") if name in line) for name in ("state", "code"))
    assert ("open" in state, "ab" in code, "lower(code) = ANY" in schema) == (True, False, True), schema
