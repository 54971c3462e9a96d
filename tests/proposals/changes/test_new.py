"""Write: new rows and documents."""

import contextlib

import pytest

from tenfold import Conflict, TenfoldError
from tests.support.results import listed, ok, refused
from tests.support.review import edit, write

POSTS = "SELECT id, author_id, status, title, body FROM posts WHERE id > 2"


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("/posts/_new", '{"author_id": 1, "title": "Pots", "body": "a\\nb", "id": null}'),
        ("/posts/new", '\ufeffauthor_id: 1 → Ann (/authors/1)\r\nTitle: Pots\r\nbody: "a\\nb"\r\nviews: NULL\r\n'),
        ("/posts/3", '{"author_id": "1", "title": "Pots", "body": "a\nb"}'),
        ("/posts/", '{"id": 3, "author_id": 1, "title": "Pots", "body": "a\\nb"}'),
    ],
)
async def test_a_new_row_is_read_edited_published_and_rolled_back(blog, path, content):
    app = await blog()
    row = (await app.changes.get(await write(app, path, content))).path
    id = await edit(app, row, "Pots", "Teapots")
    assert "unpublished" in (text := await ok(app, "Read", path=row))
    assert "title: Teapots" in text
    await refused(app.session(user="bob"), "Read", path=row)
    assert app.database.query(POSTS) == []

    assert (await app.changes.publish(id)).path == "/posts/3"
    assert app.database.query(POSTS) == [(3, 1, "draft", "Teapots", "a\nb")]
    assert id in await ok(app, "Read", path=f"/history{row}")
    await app.changes.rollback(id)
    assert app.database.query(POSTS) == []
    assert id in await ok(app, "Read", path="/history/posts/3")


async def test_a_bad_row_is_refused_with_the_cause(blog, scoped):
    app = await blog('mask = { "authors.email" = "redact" }' + scoped)
    ann = app.session(user="ann")
    await write(ann, "/pages/new", "body: A page called new")
    for path, content, why in [
        ("/posts/1", "title: A", "never overwrites"),
        ("/posts/_new", '{"id": 1, "author_id": 1, "title": "A"}', "never overwrites"),
        ("/pages/new", "body: A", "never overwrites"),
        ("/posts/1/body", "A", "use Edit"),
        ("/posts/5", '{"id": 6, "author_id": 1, "title": "A"}', "different values"),
        ("/posts/_new", "title: A", "also needs: author_id"),
        ("/pages/_new", "body: A", "also needs: slug"),
        ("/posts/_new", "titel: A", "Did you mean title"),
        ("/posts/_new", '{"title": "A", "title": "B"}', "twice"),
        ("/posts/_new", '{"title": "A"', "not valid JSON"),
        ("/posts/_new", '{"title": "\\ud800"}', "not valid"),
        ("/posts/_new", '[{"title": "A"}]', "one row at a time"),
        ("/posts/_new", "[" * 100_000, "not valid JSON"),
        ("/posts/_new", "", "none of yours"),
        ("/posts/_new", "{}", "no column"),
        ("/posts/_new", "Just words", "column: value"),
        ("/posts/_new", '{"author_id": 1, "title": null}', "cannot be empty"),
        ("/posts/_new", '{"author_id": 1, "title": "A", "size": 3}', "fills it in"),
        ("/posts/_new", '{"author_id": 2, "title": "A"}', "No row of /authors"),
        ("/authors/7", '{"tenant": 2, "name": "A"}', "outside this user's scope"),
        ("/authors/7", '{"tenant": 1, "name": "A", "email": "a@b"}', "masked"),
        ("/titles/_new", "title: A", "view"),
        ("/reports/a.md", "A", "/drafts/"),
    ]:
        assert why in await refused(ann, "Write", path=path, content=content), (path, content)
    assert len(await app.changes.list()) == 1


async def test_a_key_that_is_taken_out_of_scope_shows_only_when_it_is_published(blog, scoped):
    app = await blog(scoped)
    id = await write(app.session(user="ann"), "/posts/2", '{"author_id": 1, "title": "Mine"}')
    with pytest.raises(Conflict, match="already"):
        await app.changes.publish(id)
    assert app.database.query("SELECT title FROM posts WHERE id = 2") == [("Cups",)]


@pytest.mark.parametrize("since", ["INSERT INTO likes VALUES (3)", "UPDATE posts SET body = 'More' WHERE id = 3"])
async def test_a_rollback_deletes_no_row_that_has_been_built_on(blog, since):
    app = await blog('hide = ["likes"]')
    change = await app.changes.publish(await write(app, "/posts/_new", '{"author_id": 1, "title": "A"}'))
    app.database.run(since)
    with pytest.raises(Conflict):
        await app.changes.rollback(change.id)
    assert len(app.database.query(POSTS)) == 1


async def test_json_keeps_every_digit_and_becomes_the_columns_type(writable):
    app = await writable(
        "postgres",
        "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n numeric, j jsonb, a text[], b bool)",
    )
    content = r'{"n": 12345678901234567.10, "j": {"x": [0.12345678901234567890123, null]},'
    content += r' "a": ["a\"b", "c\\d", null], "b": true}'
    await app.changes.publish(await write(app, "/t/_new", content))
    assert app.database.query("SELECT n::text, j::text, a, b FROM t") == [
        ("12345678901234567.10", '{"x": [0.12345678901234567890123, null]}', ['a"b', "c\\d", None], True)
    ]


async def test_a_document_is_its_authors_until_it_is_published(agent):
    app = await agent()
    ann, bob = app.session(user="ann"), app.session(user="bob")
    await write(ann, "/drafts/plans/五月.md", "Sell tea.\r\n")
    rival = await write(bob, "/drafts/plans/五月.md", "Sell cups.")
    first = await edit(ann, "/drafts/plans/五月.md", "tea.\n", "more tea.\n")
    assert await listed(ann) == ["/README.md", "/drafts/", "/history/", "/skills/"]
    assert await ok(ann, "Grep", pattern="sell", path="/drafts") == "/drafts/plans/五月.md:1: Sell more tea."
    assert "No matches" in await ok(ann, "Grep", pattern="sell")
    await refused(app, "Read", path="/drafts/plans/五月.md")

    await app.changes.publish(first)
    with pytest.raises(Conflict):
        await app.changes.publish(rival)
    path = "/docs/published/plans/五月.md"
    assert await listed(bob, "/docs", glob="**/*.md") == [path]
    assert await ok(bob, "Grep", pattern="sell") == f"{path}:1: Sell more tea."
    assert await ok(bob, "Bash", command=f"cat {path}; touch {path} 2>/dev/null || echo kept") == "Sell more tea.\nkept"
    assert "never overwrites" in await refused(bob, "Write", path="/drafts/plans/五月.md", content="x")

    second = await edit(bob, path, "more", "less")
    assert (await ok(bob, "Read", path=path)).endswith("]\nSell less tea.\r\n")
    assert await ok(ann, "Read", path=path) == "Sell more tea.\r\n"
    await app.changes.publish(second)
    assert "stale" in await refused(ann, "Edit", path=path, old_string="Sell", new_string="Buy")
    with pytest.raises(Conflict):
        await app.changes.rollback(first)
    await app.changes.rollback(second)
    await app.changes.rollback(first)
    assert "/docs/" not in await listed(bob)
    assert (await ok(bob, "Read", path=f"/history{path}")).count("\npublished: ") == 4


@pytest.mark.parametrize(
    "path",
    [
        "/drafts",
        "/drafts/.gitignore",
        "/drafts/a%2Fb",
        "/drafts/a.pdf",
        "/drafts/" + "长" * 70,
        "/drafts" + "/a" * 11,
        "/docs/published/a.md",
        "/docs/a.md",
        "/workflows/a.py",
        "/skills/a/SKILL.md",
    ],
)
async def test_a_document_needs_a_plain_path_under_drafts(agent, path):
    assert "/drafts" in (text := await refused(await agent(), "Write", path=path, content="x")) or "text files" in text


async def test_a_user_has_only_so_many_changes_waiting(agent, monkeypatch):
    monkeypatch.setattr("tenfold.proposals.ledger.MOST_WAITING", 2)
    app = await agent()
    ids = [await write(app, f"/drafts/{name}", "x") for name in "ab"]
    assert "limit" in await refused(app, "Write", path="/drafts/c", content="x")
    await edit(app, "/drafts/b", "x", "y")
    await app.changes.reject(ids[0])
    await write(app, "/drafts/c", "x")


async def test_a_proposal_of_any_kind_is_withdrawn_by_writing_nothing(blog):
    app = await blog()
    await edit(app, "/posts/1/body", "good", "fine"), await write(app, "/pages/a", "body: A")
    await write(app, "/drafts/a", "A"), await write(app, "/drafts/b", "B")
    for path in ("/posts/1/body", "/pages/a", "/drafts/a"):
        await refused(app.session(user="bob"), "Write", path=path, content="")
        await ok(app, "Read", path=path)
        assert "withdrawn" in await ok(app, "Write", path=path, content="")
    assert "withdrawn" in await ok(app, "Edit", path="/drafts/b", old_string="B", new_string="")
    assert not await app.changes.list(state="waiting")
    await edit(app, "/posts/1/body", "good", "fine")
    assert "/history/pages/a  2 versions; your last: withdrawn" in await ok(app, "List", path="/history")


async def test_linked_rows_are_proposed_together_and_published_in_order(blog, scoped):
    app = await blog(scoped)
    ann = app.session(user="ann")
    author, post = (
        await write(ann, "/authors/9", "tenant: 1\nname: Bo"),
        await write(ann, "/posts/9", "author_id: 9\ntitle: A"),
    )
    with pytest.raises(TenfoldError, match=r"No row of /authors.*still waits"):
        await app.changes.publish(post)
    await app.changes.publish(author), await app.changes.publish(post)
    app.database.run("INSERT INTO posts (author_id, title) VALUES (1, 'B')")
    assert app.database.query("SELECT id FROM posts WHERE title = 'B'") == [(10,)]

    app.database.run("UPDATE posts SET author_id = 2 WHERE id = 9")
    await refused(app.session(user="amy"), "Read", path="/history/posts/9")


async def test_a_default_cannot_put_a_row_in_anothers_scope(writable, kind):
    script = "CREATE TABLE t (id int PRIMARY KEY, tenant int DEFAULT 2, a text)"
    app = await writable(kind, script, 'scope = { t = "tenant IS NULL OR tenant = :tenant" }')
    one, two = (app.session(user="service", attributes={"tenant": tenant}) for tenant in (1, 2))
    assert "also needs tenant" in await refused(one, "Write", path="/t/1", content="a: x")
    for path, content in (("/t/1", "tenant: NULL"), ("/drafts/a", "One's")):
        await write(one, path, content)
        await refused(two, "Read", path=path)
        await write(two, path, content)


async def test_a_link_that_cannot_be_checked_is_refused(writable, kind):
    script = """CREATE TABLE o (id int PRIMARY KEY, tenant int, card text UNIQUE); INSERT INTO o VALUES (2, 2, 'b');
    CREATE TABLE v (id int PRIMARY KEY, tenant int, o int DEFAULT 2 REFERENCES o, card text REFERENCES o (card))"""
    app = await writable(
        kind, script, 'mask = { "o.card" = "hash", "v.card" = "none" }\nscope = { "*" = "tenant = :n" }'
    )
    one = app.session(attributes={"n": 1})
    assert "also needs o" in await refused(one, "Write", path="/v/1", content="tenant: 1")
    assert "masked" in await refused(one, "Write", path="/v/1", content="tenant: 1\no: NULL\ncard: b")


@pytest.mark.parametrize(
    ("column", "given", "next"),
    [
        ("int GENERATED BY DEFAULT AS IDENTITY (INCREMENT 10000)", 300_001, 310_001),
        ("int GENERATED BY DEFAULT AS IDENTITY (INCREMENT -1)", -2, -3),
        ("int DEFAULT nextval('s')", 5, 6),
        ("smallserial", 32_767, None),
    ],
)
async def test_a_given_key_moves_its_sequence_just_past_it(writable, column, given, next):
    app = await writable("postgres", f"CREATE SEQUENCE s; CREATE TABLE t (id {column} PRIMARY KEY)")
    id = await write(app, "/t/_new", f"id: {given}")
    with contextlib.nullcontext() if next else pytest.raises(TenfoldError, match="far past"):
        await app.changes.publish(id)
    assert app.database.query("INSERT INTO t DEFAULT VALUES RETURNING id") == [(next or 2,)]


async def test_a_row_of_defaults_that_refers_to_itself(writable):
    script = "CREATE TABLE t (id integer PRIMARY KEY, parent integer DEFAULT 1 REFERENCES t)"
    app = await writable("sqlite", script)
    await app.changes.rollback((await app.changes.publish(await write(app, "/t/_new", '{"id": null}'))).id)
    assert app.database.query("SELECT * FROM t") == []
