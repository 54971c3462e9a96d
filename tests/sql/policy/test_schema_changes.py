"""A migration under a running policy. Each call here comes at once, while the catalog is still trusted."""

import pytest

from tenfold.sql.backend import Budget, QueryError
from tenfold.sql.policy.user_view import UserView
from tests.support.results import ok, refused

USERS = """CREATE TABLE users (id integer PRIMARY KEY, name text, email text, tenant_id integer);
INSERT INTO users VALUES (1, 'Ann', 'hush', 7), (2, 'hush', 'hush', 8)"""
POLICY = 'mask = { "users.email" = "redact" }\nscope = { users = "tenant_id = 7" }'
CALLS = [
    ("QueryData", {"sql": "SELECT * FROM users"}),
    ("Read", {"path": "/users/1"}),
    ("List", {"path": "/users"}),
    ("Grep", {"pattern": "hus.", "path": "/users"}),
]


@pytest.mark.parametrize(("old", "new"), [("email", "mail"), ("tenant_id", "org_id")])
async def test_a_database_closes_while_its_policy_names_what_is_gone(app_on, kind, caplog, old, new):
    app = await app_on(kind, USERS, POLICY)
    for tool, arguments in CALLS:
        await ok(app, tool, **arguments)
        app.database.run(f"ALTER TABLE users RENAME COLUMN {old} TO {new}")
        error = await refused(app, tool, **arguments)
        assert "is closed" in error
        assert old not in error
        app.database.run(f"ALTER TABLE users RENAME COLUMN {new} TO {old}")
    assert old in caplog.text


@pytest.mark.parametrize("config", ["", POLICY])
async def test_a_new_secret_column_is_redacted_from_its_first_moment(app_on, kind, config):
    app = await app_on(kind, USERS, config)
    await ok(app, "QueryData", sql="SELECT * FROM users")
    app.database.run("ALTER TABLE users ADD COLUMN api_key text DEFAULT 'sk-1'")
    assert "sk-1" not in await ok(app, "QueryData", sql="SELECT * FROM users")


async def test_what_is_renamed_out_of_a_wildcards_reach_stays_withheld(app_on, kind, caplog):
    script = f"""{USERS}; ALTER TABLE users ADD COLUMN password text DEFAULT 'hunter2';
        CREATE TABLE log_a (what text); CREATE TABLE log_b (what text)"""
    app = await app_on(kind, script, 'hide = ["log_*"]')
    app.database.run("ALTER TABLE users RENAME COLUMN password TO phrase; ALTER TABLE log_a RENAME TO journal")
    for migration in ("CREATE TABLE more (id int)", "ALTER TABLE users RENAME TO people", "DROP TABLE more"):
        assert "No table" in await refused(app, "List", path="/journal")
        assert "hunter2" not in (await ok(app, "Grep", pattern="hunter.")).partition("\n")[0]
        app.database.run(migration)
    assert "users.phrase may be" in caplog.text


async def test_a_view_or_table_that_is_replaced_under_the_same_columns_is_judged_again(app_on, kind):
    script = f"{USERS}; CREATE VIEW v AS SELECT 'x' AS a FROM users; CREATE TABLE t (a text)"
    app = await app_on(kind, script, 'mask = { "users.email" = "redact" }')
    replace = "CREATE OR REPLACE VIEW v" if kind == "postgres" else "DROP VIEW v; CREATE VIEW v"
    for name, create in (("v", replace), ("t", "DROP TABLE t; CREATE VIEW t")):
        await ok(app, "QueryData", sql=f"SELECT * FROM {name}")
        app.database.run(f"{create} AS SELECT email AS a FROM users")
        assert (await ok(app, "QueryData", sql=f"SELECT * FROM {name}")).startswith("a\n[redacted]\n")


async def test_what_is_renamed_to_make_room_for_a_new_one_stays_withheld(app_on, kind):
    script = f"{USERS}; CREATE TABLE audit (what text); INSERT INTO audit VALUES ('hush')"
    app = await app_on(kind, script, 'hide = ["audit"]\nmask = { "users.email" = "redact" }')
    app.database.run("ALTER TABLE audit RENAME TO audit_2025; CREATE TABLE audit (what text)")
    app.database.run("ALTER TABLE users RENAME email TO old_email; ALTER TABLE users ADD email text")
    assert "No table" in await refused(app, "QueryData", sql="SELECT * FROM audit_2025")
    assert "hush" not in await ok(app, "QueryData", sql="SELECT * FROM users WHERE id = 1")


async def test_a_query_is_not_run_under_a_catalog_that_another_call_has_replaced(app_on):
    app = await app_on("sqlite", USERS, POLICY)
    [database] = app._runtime.databases
    user_view = UserView(database.backend, (await database.catalog()).shown, {})
    app.database.run("CREATE TABLE later (what text)")
    await ok(app, "List")
    with pytest.raises(QueryError, match="just changed"):
        await anext(database.backend.query("SELECT * FROM later", user_view, 1, Budget("ann", 5, 5)))


async def test_a_scoped_table_is_not_shared_by_being_renamed(app_on, kind):
    app = await app_on(kind, USERS, 'shared = ["*"]\nscope = { users = "tenant_id = 7" }')
    app.database.run("ALTER TABLE users RENAME TO old_users; CREATE TABLE users (tenant_id int)")
    assert "No table" in await refused(app, "QueryData", sql="SELECT * FROM old_users")


async def test_what_is_renamed_to_the_name_of_something_that_was_shown_stays_withheld(app_on):
    script = f"""{USERS}; ALTER TABLE users ADD password text DEFAULT 'hush';
        CREATE TABLE report (what text); CREATE TABLE secret_a (what text); CREATE TABLE secret_b (what text)"""
    app = await app_on("postgres", script, 'hide = ["secret_*"]')
    app.database.run("DROP TABLE report; ALTER TABLE secret_a RENAME TO report")
    app.database.run("ALTER TABLE users DROP name; ALTER TABLE users RENAME password TO name")
    assert "No table" in await refused(app, "QueryData", sql="SELECT * FROM report")
    assert "hush" not in await ok(app, "QueryData", sql="SELECT name FROM users")


async def test_a_column_that_a_scope_reads_through_a_generated_one_cannot_be_edited(app_on, kind):
    script = """CREATE TABLE t (id integer PRIMARY KEY, code text,
        shop text GENERATED ALWAYS AS (substr(code, 1, 1)) STORED);
        INSERT INTO t (id, code) VALUES (1, 'a1')"""
    app = await app_on(kind, script, "scope = { t = \"shop = 'a'\" }")
    assert "who may see" in await refused(app, "Edit", path="/t/1/code", old_string="a", new_string="b")


@pytest.mark.parametrize(("tool", "arguments"), [*CALLS[2:], ("Read", {"path": "/notes/_rows.tsv"})])
async def test_a_migration_just_after_the_check_of_the_catalog_reveals_nothing(app_on, kind, tool, arguments):
    columns = "name text DEFAULT 'Ann', password text DEFAULT 'hush'"
    script = f"""CREATE TABLE users (id integer PRIMARY KEY, {columns}); INSERT INTO users (id) VALUES (1);
        CREATE TABLE notes (tenant integer, {columns}); INSERT INTO notes (tenant) VALUES (7)"""
    app = await app_on(kind, script, 'shared = ["users"]\nscope = { notes = "tenant = 7" }')
    [database] = app._runtime.databases
    swaps = [
        f"ALTER TABLE {table} RENAME name TO old; ALTER TABLE {table} RENAME password TO name;"
        f"ALTER TABLE {table} RENAME old TO password"
        for table in ("users", "notes")
    ]

    async def has_changed(version):
        while swaps:
            app.database.run(swaps.pop())
        return False  # as it was a moment ago

    database.backend.has_changed = has_changed
    assert "hush" not in (await app.call(tool, arguments)).text
    assert not swaps
