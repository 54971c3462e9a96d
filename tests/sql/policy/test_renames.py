"""What was withheld stays so under a new name, whether or not Tenfold ran during the migration or since."""

from pathlib import Path

import pytest

from tenfold import ConfigError
from tests.support.results import listed, ok

TABLES = """
CREATE TABLE scratch (id integer PRIMARY KEY);
CREATE TABLE log_a (what text);
CREATE TABLE log_b (what text);
CREATE TABLE users (id integer PRIMARY KEY, name text, password text, home_phone text, work_phone text);
CREATE TABLE plans (title text, price integer, months integer);
INSERT INTO users VALUES (1, 'Ann', 'hush', 'hush', 'hush'); INSERT INTO log_a VALUES ('hush');
INSERT INTO plans VALUES ('Gold', 5, 12)
"""
POLICY = 'hide = ["log_*"]\nmask = { "*.*_phone" = "redact" }'
RENAMES = """ALTER TABLE users RENAME password TO phrase; ALTER TABLE users RENAME home_phone TO landline;
ALTER TABLE log_a RENAME TO journal"""


async def reveals_a_secret(app):
    return "hush" in await ok(app, "Grep", pattern="hus.")


@pytest.mark.parametrize("seen_while_running", [True, False])
async def test_a_renamed_column_or_table_stays_withheld_through_restarts(app_on, open_app, kind, seen_while_running):
    app = await app_on(kind, TABLES, POLICY)
    app.database.run(RENAMES)
    if seen_while_running:
        await ok(app, "List")
    for migration in ("ALTER TABLE users RENAME TO people", "ALTER TABLE journal RENAME TO diary", "SELECT 1"):
        restarted = await open_app(app.database.url, POLICY)
        assert not await reveals_a_secret(restarted)
        assert "Ann" in await ok(restarted, "Grep", pattern="Ann")
        app.database.run(migration)


async def test_a_rename_is_followed_and_none_is_imagined_when_the_file_is_rebuilt(app_on, open_app):
    app = await app_on("sqlite", TABLES, POLICY)
    app.database.run(f"{RENAMES}; DROP TABLE scratch; ALTER TABLE users RENAME TO people; VACUUM")
    restarted = await open_app(app.database.url, POLICY)
    assert not await reveals_a_secret(restarted)
    assert await ok(restarted, "QueryData", sql="SELECT * FROM plans") == "title\tprice\tmonths\nGold\t5\t12"


async def test_a_rule_that_the_operator_removes_is_lifted(app_on, open_app, kind):
    app = await app_on(kind, TABLES, POLICY)
    restarted = await open_app(app.database.url)
    assert await ok(restarted, "Read", path="/users/1/home_phone") == "hush"
    assert "/log_a/" in await listed(restarted)


async def test_a_renamed_scoped_table_is_shown_again_once_it_has_a_scope(app_on, open_app, kind):
    policy = 'shared = ["*"]\nscope = {{ plans = "price > 0", {} = "id = 2" }}'
    app = await app_on(kind, TABLES, policy.format("users"))
    app.database.run("ALTER TABLE users RENAME TO people")
    assert "/people/" not in await listed(await open_app(app.database.url, policy.format("scratch")))
    assert await listed(await open_app(app.database.url, policy.format("people")), "/people") == ["/people/_schema.md"]


async def test_doctor_tells_how_to_show_what_was_renamed_and_that_works(app_on, open_app, kind, tenfold):
    app = await app_on(kind, TABLES, POLICY)
    app.database.run(RENAMES)
    report = tenfold("doctor").stdout
    assert 'to show it, set "users.landline" = "none"' in report
    lifted = POLICY.replace("{", '{ "users.landline" = "none",')
    assert await ok(await open_app(app.database.url, lifted), "Read", path="/users/1/landline") == "hush"

    [record] = Path(".tenfold/withheld").absolute().iterdir()
    assert f"delete {record}" in report
    assert "hush" not in record.read_text("utf-8")
    record.write_text("{", "utf-8")
    with pytest.raises(ConfigError, match="cannot be read"):
        await open_app(app.database.url, POLICY)
    record.unlink()
    assert "/journal/" in await listed(await open_app(app.database.url, POLICY))
