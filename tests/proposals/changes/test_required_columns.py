"""A row that could never be published is refused when it is proposed."""

import pytest

from tests.support.postgres import execute
from tests.support.results import refused
from tests.support.review import write


@pytest.mark.parametrize(
    ("column", "config", "why"),
    [
        ("ssn text", 'mask = { "t.ssn" = "redact" }', "ssn is required, and cannot be given because it is masked"),
        ("ssn int", 'mask = { "t.ssn" = "redact" }', "ssn is required"),
        ("ssn text", 'mask = { "t.ssn" = "hash" }', "ssn is required"),
        ("password text", "", "password is required"),
        ("password text DEFAULT NULL", "", "password is required"),
        ("photo BINARY", "", "photo is required, and cannot be given because it is binary"),
        ("ssn text", 'hide = ["t.ssn"]', "it requires a column that is not available here"),
    ],
)
async def test_a_required_column_that_cannot_be_given_is_the_cause(writable, kind, column, config, why):
    column = column.replace("BINARY", "bytea" if kind == "postgres" else "blob")
    app = await writable(kind, f"CREATE TABLE t (id int PRIMARY KEY, a text, {column} NOT NULL)", config)
    for path, content in (("/t/1", "a: x"), ("/t/_new", "id: 1")):
        assert why in (text := await refused(app, "Write", path=path, content=content))
        assert "hide" not in config or "ssn" not in text
    assert not await app.changes.list()


async def test_a_withheld_column_that_needs_no_value_is_no_obstacle(writable, kind):
    script = """CREATE TABLE t (id int PRIMARY KEY, a text, secret text NOT NULL DEFAULT '', password text,
      size int NOT NULL GENERATED ALWAYS AS (length(a)) STORED)"""
    app = await writable(kind, script, 'hide = ["t.size"]')
    await app.changes.publish(await write(app, "/t/1", "a: x"))
    assert app.database.query("SELECT size FROM t") == [(1,)]


async def test_postgres_may_require_a_column_by_its_domain_or_fill_it_by_a_trigger(writable):
    script = """CREATE DOMAIN word AS text NOT NULL; CREATE TABLE by_domain (id int PRIMARY KEY, password word);
    CREATE TABLE filled (id int PRIMARY KEY, a text, password text NOT NULL, words tsvector NOT NULL);
    CREATE TABLE unfilled (id int PRIMARY KEY, password text, password_hash text NOT NULL);
    CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.Password = ''x''; RETURN NEW; END';
    CREATE TRIGGER one BEFORE INSERT ON filled FOR EACH ROW EXECUTE FUNCTION fill();
    CREATE TRIGGER one BEFORE INSERT ON unfilled FOR EACH ROW EXECUTE FUNCTION fill();
    CREATE TRIGGER two BEFORE INSERT OR UPDATE ON filled
      FOR EACH ROW EXECUTE FUNCTION tsvector_update_trigger(words, 'pg_catalog.english', a)"""
    app = await writable("postgres", script, 'hide = ["filled.words"]')
    assert "password is required" in await refused(app, "Write", path="/by_domain/_new", content="id: 1")
    assert "password_hash is required" in await refused(app, "Write", path="/unfilled/_new", content="id: 1")
    assert (await app.changes.publish(await write(app, "/filled/1", "a: x"))).state == "published"


async def test_a_required_column_that_the_login_cannot_read_is_not_named(postgres, open_app):
    url = postgres.create("CREATE TABLE t (id int PRIMARY KEY, a text, ssn text NOT NULL)")
    name = url.rpartition("/")[2]
    execute(url, f"CREATE ROLE r{name} LOGIN PASSWORD 'pw'; GRANT SELECT (id, a) ON t TO r{name}")
    text = await refused(await open_app(postgres.url(name, f"r{name}:pw")), "Write", path="/t/1", content="a: x")
    assert ("requires a column" in text, "ssn" in text) == (True, False)


async def test_a_hosts_function_may_supply_a_required_column(writable, kind):
    def publish(change):
        app.database.run(f"INSERT INTO t VALUES ({change.key['id']}, 'made by the host')")

    app = await writable(kind, "CREATE TABLE t (id int PRIMARY KEY, password text NOT NULL)", publish=publish)
    assert (await app.changes.publish(await write(app, "/t/_new", "id: 1"))).state == "published"
