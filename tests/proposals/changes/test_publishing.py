"""The only writes to a source: what they check, and what a race or a kill leaves."""

import asyncio
import json
import random
from itertools import count
from pathlib import Path

import psycopg
import pytest

from tenfold import ConfigError, Conflict, TenfoldError
from tests.support.postgres import execute
from tests.support.results import ok
from tests.support.review import at_once, edit, killed_at, write

BODY = "SELECT body FROM posts WHERE id = 1"


async def test_of_two_competing_edits_one_is_published_and_one_conflicts(blog):
    app = await blog()
    ids = [await edit(app.session(user=name), "/posts/1/body", "Green", name) for name in ("ann", "bob")]
    outcomes = at_once(["changes", "publish", id, "--user", f"reviewer{id}"] for id in ids)
    assert sorted((code, "Conflict" in text) for text, code in outcomes) == [(0, False), (1, True)]
    [winner], [loser] = await app.changes.list(state="published"), await app.changes.list(state="conflict")
    assert ({winner.id, loser.id}, winner.decided_by) == ({*ids}, f"reviewer{winner.id}")
    assert app.database.query(BODY) == [(f"{winner.user} tea is good.",)]


async def test_a_new_row_that_several_publish_at_once_is_added_once(blog):
    app = await blog()
    app.database.run(
        "CREATE TABLE t (id serial PRIMARY KEY, a text)".replace(
            "serial", "integer" if app.database.kind == "sqlite" else "serial"
        )
    )
    id = await write(app, "/t/_new", "a: x")
    outcomes = await asyncio.gather(*(app.changes.publish(id) for _ in range(8)), return_exceptions=True)
    assert sum(not isinstance(each, TenfoldError) for each in outcomes) == 1
    assert app.database.query("SELECT a FROM t") == [("x",)]


async def test_publish_then_rollback_restores_the_exact_bytes(writable, kind):
    collation = "COLLATE NOCASE" * (kind == "sqlite")
    app = await writable(kind, f'CREATE TABLE "My %s" ("k,ey" text PRIMARY KEY, "a""b" text {collation})')
    pieces = [
        "\r\n",
        "\n",
        "\r",
        "\t",
        " ",
        "'",
        "\\",
        "%s",
        "$1",
        "é",
        "e\u0301",
        "茶",
        "😀",
        "\ufeff",
        "\u2028",
        "NULL",
        "--",
    ]
    seeded = random.Random(5)
    for number in range(25):
        before, after = ("".join(seeded.choices(pieces, k=seeded.randint(0, 8))) for _ in range(2))
        text = [None, ""][number] if number < 2 else f"{before}@{after}"
        literal = "NULL" if text is None else "'" + text.replace("'", "''") + "'"
        app.database.run(f"""INSERT INTO "My %s" VALUES ('it''s/{number}', {literal})""")
        select = f"""SELECT "a""b" FROM "My %s" WHERE "k,ey" = 'it''s/{number}'"""
        path, new = f"""/My %25s/it's%2F{number}/a"b""", "'); DROP TABLE x; --\\"

        change = await app.changes.publish(await edit(app, path, "@" if text else "", new))
        assert app.database.query(select) == [((text or "@").replace("@", new),)]
        undoing = await app.changes.rollback(change.id)
        assert (app.database.query(select), undoing.undoes) == ([(text,)], change.id)
        assert (await app.changes.get(change.id)).steps[:-1] == change.steps


@pytest.mark.parametrize(
    ("kind", "type", "value", "old", "new"),
    [
        ("postgres", "numeric", "1.50", "1.50", "1.5"),
        ("postgres", "float8", "0.1::float8 + 0.2", "0.3", "0.4"),
        ("postgres", "json", """'{"a":  1}'""", "1", "2"),
        ("postgres", "jsonb", """'{"a": 1.10}'""", "1.10", "2"),
        ("postgres", "timestamptz", "'2025-01-01 10:00+00'", "10:00", "11:30"),
        ("postgres", "char(5)", "'ab'", "b", "c"),
        ("postgres", "bool", "true", "t", "false"),
        ("postgres", "int[]", "'{1,2}'", "2", "3"),
        ("postgres", "point", "'(1,2)'", "2", "3"),
        ("postgres", "inet", "'10.0.0.1'", "0.1", "0.2"),
        ("sqlite", "", "'17'", "7", "8"),
        ("sqlite", "", "17", "7", "8"),
        ("sqlite", "REAL", "0.1 + 0.2", "0.3", "0.4"),
        ("sqlite", "DATE", "'2025-01-01'", "2025", "2026"),
        ("sqlite", "TEXT", "CAST(x'61ff0062' AS TEXT)", "b", "c"),
    ],
)
async def test_a_value_of_any_type_comes_back_exactly(new_database, open_app, kind, type, value, old, new):
    database = new_database(kind, f"CREATE TABLE t (id int PRIMARY KEY, a {type}); INSERT INTO t VALUES (1, {value})")
    elsewhere = "?options=-c%20TimeZone%3DAsia/Tokyo" * (kind == "postgres")
    app = await open_app(database.url, f"publish_url = {json.dumps(database.url + elsewhere)}")
    select = "SELECT t::text FROM t" if kind == "postgres" else "SELECT typeof(a), hex(a), a = 0.1 + 0.2 FROM t"
    before = database.query(select)
    change = await app.changes.publish(await edit(app, "/t/1/a", old, new))
    assert database.query(select) != before
    assert kind == "postgres" or database.query(select)[0][0] == before[0][0]
    await app.changes.rollback(change.id)
    assert database.query(select) == before


@pytest.mark.parametrize(
    "since",
    [
        "UPDATE posts SET body = upper(body)",
        "UPDATE posts SET body = body || ' '",
        "UPDATE posts SET body = NULL",
        "DELETE FROM posts",
        "UPDATE posts SET author_id = 2",
    ],
)
async def test_a_source_that_has_moved_on_is_a_conflict(blog, scoped, since):
    app = await blog(scoped)
    id = await edit(app.session(user="ann"), "/posts/1/body", "good", "fine")
    app.database.run(since)
    before = app.database.query(BODY)
    with pytest.raises(Conflict):
        await app.changes.publish(id)
    assert (app.database.query(BODY), (await app.changes.get(id)).state) == (before, "conflict")


async def test_a_rollback_goes_by_what_a_trigger_really_stored(writable):
    script = """CREATE TABLE t (id integer PRIMARY KEY, a text); INSERT INTO t VALUES (1, 'A');
    CREATE TRIGGER loud AFTER UPDATE ON t BEGIN UPDATE t SET a = upper(a); END"""
    app = await writable("sqlite", script)
    change = await app.changes.publish(await edit(app, "/t/1/a", "A", "b"))
    assert (change.diff, "altered" in change.steps[-1].note) == ("-A\n+B", True)
    await app.changes.rollback(change.id)
    assert app.database.query("SELECT a FROM t") == [("A",)]


async def test_a_write_that_the_database_refuses_still_waits_and_its_error_is_not_the_models(writable, kind):
    unique = "UNIQUE ON CONFLICT REPLACE" if kind == "sqlite" else "UNIQUE DEFERRABLE INITIALLY DEFERRED"
    app = await writable(
        kind, f"CREATE TABLE t (id int PRIMARY KEY, a text {unique}); INSERT INTO t VALUES (1, 'a'), (2, 'b')"
    )
    id = await edit(app, "/t/1/a", "a", "b")
    with pytest.raises(TenfoldError, match=r"(?i)unique.*still waits"):
        await app.changes.publish(id)
    assert app.database.query("SELECT a FROM t ORDER BY id") == [("a",), ("b",)]
    assert "unique" not in (await ok(app, "Read", path="/history/t/1")).lower()
    app.database.run("DELETE FROM t WHERE id = 2")
    assert (await app.changes.publish(id)).state == "published"


async def test_the_reading_login_never_writes_and_the_writing_one_needs_few_rights(postgres, open_app):
    url = postgres.create("CREATE TABLE t (id int PRIMARY KEY, a text, b text); INSERT INTO t VALUES (1, 'a', 'b')")
    name = url.rpartition("/")[2]
    execute(url, f"CREATE ROLE w{name} LOGIN PASSWORD 'pw'; GRANT SELECT (id, a), UPDATE (a) ON t TO w{name}")
    right, wrong = (postgres.url(name, f"w{name}:{word}") for word in ("pw", "wrong-word"))
    id = await edit(app := await open_app(url), "/t/1/a", "a", "z")
    with pytest.raises(ConfigError, match="publish_url"):
        await app.changes.publish(id)
    with pytest.raises(TenfoldError, match="still waits") as raised:
        await (await open_app(url, f'publish_url = "{wrong}"')).changes.publish(id)
    assert "wrong-word" not in str(raised.value)
    with postgres.pgbouncer() as port:
        await (await open_app(url, f'publish_url = "{postgres.url(name, port=port)}"')).changes.publish(id)
    await (await open_app(url, f'publish_url = "{right}"')).changes.rollback(id)
    assert execute(url, "SELECT a FROM t") == [("a",)]


async def test_a_hosts_function_publishes_under_the_same_check(blog):
    given = []

    async def publish(change):
        given.append((change.table, change.key, change.column))
        if change.value == "Broken.":
            raise OSError("the API is down")
        if change.kind == "row":
            app.database.run("INSERT INTO posts (author_id, title) VALUES (1, 'A')")
            return {"id": 3}
        await asyncio.sleep(0.1)
        return app.database.run(f"UPDATE posts SET body = '{change.value}' WHERE id = {change.key['id']}")

    app = await blog(publish=publish)
    ids = [await edit(app.session(user=name), "/posts/1/body", "Green", name) for name in ("ann", "bob")]
    outcomes = await asyncio.gather(*map(app.changes.publish, ids), return_exceptions=True)
    assert (sum(isinstance(each, Conflict) for each in outcomes), [each[::2] for each in given]) == (
        1,
        [("posts", "body")],
    )
    with pytest.raises(TenfoldError, match=r"the API is down.*still waits"):
        await app.changes.publish(await edit(app, "/posts/2/body", "Secret", "Broken"))
    assert (await app.changes.publish(await write(app, "/posts/_new", "author_id: 1\ntitle: A"))).path == "/posts/3"
    app.database.run("UPDATE posts SET body = 'Work' WHERE id = 3")
    with pytest.raises(Conflict):
        await app.changes.rollback((await app.changes.list())[0].id)


async def test_a_function_that_fails_on_a_row_with_no_key_yet_is_not_called_again(blog):
    app = await blog(publish=lambda change: 1 / 0)
    id = await write(app, "/posts/_new", "author_id: 1\ntitle: A")
    with pytest.raises(TenfoldError, match="may or may not"):
        await app.changes.publish(id)
    with pytest.raises(TenfoldError, match="state is unknown"):
        await app.changes.publish(id)


async def test_a_change_is_rolled_back_only_once(blog):
    app = await blog()
    first = await app.changes.publish(await edit(app, "/posts/1/status", "draft", "live"))
    await app.changes.rollback(first.id, "Too soon.", by="lei")
    await app.changes.publish(await edit(app, "/posts/1/status", "draft", "live"))
    with pytest.raises(TenfoldError, match="undone"):
        await app.changes.rollback(first.id)
    assert "by lei. Too soon." in await ok(app, "Read", path="/history/posts/1")


async def test_a_rowid_that_vacuum_has_moved_is_a_conflict(writable):
    app = await writable(
        "sqlite", "CREATE TABLE t (a text, b text); INSERT INTO t VALUES ('a', 'x'), ('b', 'x'), ('c', 'x')"
    )
    ids = [
        await edit(app, "/t/1/a", "a", "z"),
        await edit(app, "/t/1/b", "x", "y"),
        await edit(app, "/t/2/b", "x", "y"),
    ]
    await app.changes.publish(ids[0]), await app.changes.publish(ids[1])
    app.database.run("DELETE FROM t WHERE a = 'z'; VACUUM")
    with pytest.raises(Conflict):
        await app.changes.publish(ids[2])


async def test_two_logins_with_other_styles_and_rights_agree(postgres, open_app):
    url = postgres.create(
        """CREATE TABLE t (id int PRIMARY KEY, day date, span interval);
        CREATE TABLE kids (t int REFERENCES t ON DELETE CASCADE); ALTER TABLE kids ENABLE ROW LEVEL SECURITY"""
    )
    name = url.rpartition("/")[2]
    execute(url, f"CREATE ROLE w{name} LOGIN PASSWORD 'pw'; GRANT ALL ON t, kids TO w{name}")
    styles = "?options=-cDateStyle%3DSQL,DMY%20-cIntervalStyle%3Dsql_standard"
    app = await open_app(url + styles, "publish_url = " + json.dumps(postgres.url(name, f"w{name}:pw")))
    change = await app.changes.publish(await write(app, "/t/1", "day: 2024-03-04\nspan: -1 days -2 hours"))
    assert execute(url, "SELECT day::text, span::text FROM t") == [("2024-03-04", "-1 days -02:00:00")]
    execute(url, "INSERT INTO kids VALUES (1)")
    with pytest.raises(TenfoldError, match="Row security"):
        await app.changes.rollback(change.id)


@pytest.mark.parametrize("kind", ["postgres"])
async def test_a_row_that_leaves_the_scope_while_a_publish_waits_for_it_is_a_conflict(blog, scoped):
    app = await blog(scoped)
    id = await edit(app.session(user="ann"), "/posts/1/body", "good", "fine")
    with psycopg.connect(app.database.url) as other:
        other.execute("UPDATE posts SET author_id = 2")
        publishing = asyncio.create_task(app.changes.publish(id))
        while not app.database.query("SELECT 1 FROM pg_locks WHERE NOT granted"):
            await asyncio.sleep(0.01)
    with pytest.raises(Conflict):
        await publishing


COUNTED = {
    "postgres": """CREATE TABLE t (id serial PRIMARY KEY, a text); CREATE TABLE writes (a text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN INSERT INTO writes VALUES (new.a); RETURN new; END';
        CREATE TRIGGER noted AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION note()""",
    "sqlite": """CREATE TABLE t (id integer PRIMARY KEY, a text); CREATE TABLE writes (a text);
        CREATE TRIGGER added AFTER INSERT ON t BEGIN INSERT INTO writes VALUES (new.a); END;
        CREATE TRIGGER updated AFTER UPDATE ON t BEGIN INSERT INTO writes VALUES (new.a); END""",
}


@pytest.mark.parametrize("action", ["field", "row", "rollback"])
async def test_a_kill_at_any_point_of_a_publish_loses_and_repeats_nothing(writable, kind, action):
    app = await writable(kind, COUNTED[kind] + "; INSERT INTO t (a) VALUES ('v0')")
    states = set()
    for point in count(1):
        text, [(old,)] = f"v{point}", app.database.query("SELECT a FROM t WHERE id = 1")
        id = await (write(app, "/t/_new", f"a: {text}") if action == "row" else edit(app, "/t/1/a", old, text))
        if action == "rollback":
            await app.changes.publish(id)
        app.database.run("DELETE FROM writes")
        killed = killed_at(point, "changes", "rollback" if action == "rollback" else "publish", id)

        latest = (await app.changes.list(limit=1))[0]
        is_done = latest.state == "published" and (action != "rollback" or latest.undoes == id)
        assert len(app.database.query("SELECT a FROM writes")) == is_done
        states.add(tuple(step.state for step in latest.steps)[-2:])
        if not is_done:
            await (app.changes.rollback if action == "rollback" else app.changes.publish)(id)
        assert app.database.query("SELECT a FROM writes") == [(old if action == "rollback" else text,)]
        if not killed:
            break
    assert {("unknown", "waiting"), ("unknown", "published")} <= states


async def test_after_a_kill_a_source_that_holds_neither_text_is_said_to_be_unknown(blog):
    app = await blog()
    id = await edit(app, "/posts/1/body", "good", "fine")
    assert killed_at(6, "changes", "publish", id)
    assert app.database.query(BODY) == [("Green tea is fine.",)]
    app.database.run("UPDATE posts SET body = 'Other.'")
    assert [each.id for each in await app.changes.list(state="unknown")] == [id]
    with pytest.raises(TenfoldError, match="unknown"):
        await app.changes.publish(id)
    assert (await app.changes.reject(id)).state == "rejected"


async def test_a_kill_while_a_document_is_published(agent):
    app = await agent()
    for point in count(1):
        id = await write(app, f"/drafts/{point}.md", "Text")
        killed, file = killed_at(point, "changes", "publish", id), Path(f".tenfold/published/{point}.md")
        assert (await app.changes.get(id)).state == ("published" if file.exists() else "waiting")
        if not killed:
            break
    assert (point, file.read_text()) == (9, "Text")
