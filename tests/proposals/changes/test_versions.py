"""Edit on a field, what each user then sees, and /history."""

import pytest

from tenfold import TenfoldError
from tests.support.results import listed, ok, refused, rows_of
from tests.support.review import calls, edit, write
from tests.support.scripted import Script


async def refused_edit(session, path, old, new="x"):
    return await refused(session, "Edit", path=path, old_string=old, new_string=new)


async def test_only_its_author_reads_a_version_and_edits_build_on_each_other(blog):
    app = await blog()
    ann, bob = app.session(user="ann"), app.session(user="bob")
    first = await edit(ann, "/posts/1/body", "Green", "White")
    second = await edit(app.session(user="ann"), "/posts/1", "White tea is good", "White tea is best")

    mark, text = (await ok(ann, "Read", path="/posts/1/body")).split("\n")
    assert ("unpublished" in mark, second in mark, text) == (True, True, "White tea is best.")
    assert f"body: White tea is best. [your unpublished version, change {second}]" in await ok(
        ann, "Read", path="/posts/1"
    )
    assert (
        await ok(bob, "Read", path="/posts/1/body")
        == await ok(app, "Read", path="/posts/1/body")
        == "Green tea is good."
    )
    assert (await ok(ann, "Grep", pattern="White")).startswith("[No matches")
    assert rows_of(await ok(ann, "QueryData", sql="SELECT body FROM posts WHERE id = 1"))[1] == ("Green tea is good.",)

    new, old = await app.changes.list()
    assert (new.base, new.replaces, old.id, old.state) == ("Green tea is good.", first, first, "superseded")
    with pytest.raises(TenfoldError, match=f"superseded by {second}"):
        await app.changes.publish(first)
    history = await ok(bob, "Read", path="/history/posts/1")
    assert history.index("+White tea is best.") < history.index("+White tea is good.")
    assert await listed(ann, "/history") == ["/history/posts/1/body"]


async def test_a_version_records_where_it_came_from(blog):
    model = Script(calls("Edit", path="/posts/1/body", old_string="good", new_string="fine"), "Proposed.")
    app = await blog(model=model)
    answer = await app.session(user="ann").ask("Soften it.")
    [change] = await app.changes.list()
    assert (answer.status, answer.changes) == ("done", (change.id,))
    assert (change.user, change.session, change.model, change.call) == ("ann", answer.session, "scripted", "2.0")


async def test_an_edit_back_to_the_published_text_withdraws_the_version(blog):
    app = await blog()
    await edit(app, "/posts/1/body", "good", "fine")
    assert "withdrawn" in await ok(app, "Edit", path="/posts/1/body", old_string="fine", new_string="good")
    assert not await app.changes.list(state="waiting")
    assert await ok(app, "Read", path="/posts/1/body") == "Green tea is good."


async def test_a_match_must_be_the_only_one(blog):
    app = await blog()
    assert "nearest is line 1" in await refused_edit(app, "/posts/1/body", "Green tee")
    assert "2 matches" in await refused_edit(app, "/posts/1/body", "o")
    assert "/posts/1/title, /posts/1/body" in await refused_edit(app, "/posts/1", "ea")
    assert "Read the field" in await refused_edit(app, "/posts/1", "Coffee")
    assert "is not" in await refused_edit(app, "/posts/1/body", "")
    assert "own path" in await refused_edit(app, "/authors/2", "")
    assert not await app.changes.list()


async def test_a_null_is_filled_and_a_whole_line_of_a_row_may_be_copied(blog):
    app = await blog()
    await edit(app, "/authors/2/bio", "", "New.")
    await edit(app.session(user="bob"), "/authors/2", "bio: NULL", "bio: Old.")
    await edit(app, "/posts/01", "status: draft", "status: live")
    assert [(each.path, each.base, each.value) for each in await app.changes.list()] == [
        ("/posts/1/status", "draft", "live"),
        ("/authors/2/bio", None, "Old."),
        ("/authors/2/bio", None, "New."),
    ]


async def test_null_clears_a_field_and_its_name_can_still_be_stored(blog):
    app = await blog()
    for old, new, value in [
        ("bio: Likes tea.", "bio: NULL", None),
        ("bio: NULL", 'bio: "NULL"', "NULL"),
        ("NULL", "", ""),
        ('bio: ""', 'bio: "a\\nb"', "a\nb"),
        ("a\nb", "\\N", None),
    ]:
        assert (await app.changes.get(await edit(app, "/authors/1", old, new))).value == value
    assert "cannot be empty or NULL" in await refused_edit(app, "/authors/1/name", "Ann", "NULL")
    assert "one field at a time" in await refused_edit(app, "/authors/1", "tenant: 1\nname: Ann", "tenant: 2\nname: A")


async def test_what_cannot_be_edited(blog, scoped):
    app = await blog(
        'mask = { "authors.email" = "partial" }\nhide = ["authors.bio"]\nkeys = { titles = "id" }' + scoped
    )
    ann = app.session(user="ann")
    for path, old, why in [
        ("/posts/1/id", "1", "a key"),
        ("/posts/1/author_id", "1", "a key"),
        ("/posts/1/size", "18", "fills it in"),
        ("/authors/1/email", "ann", "masked"),
        ("/authors/1/email", "not in it", "masked"),
        ("/authors/1", "@example", "masked"),
        ("/authors/1", "ann@", "not found"),
        ("/authors/1/bio", "tea", "no column"),
        ("/authors/1/tenant", "1", "who may see"),
        ("/titles/1/title", "Tea", "view"),
        ("/posts/_schema.md", "id", "cannot be changed"),
        ("/history/posts/1/body", "a", "cannot be changed"),
        ("/posts", "a", "a field or a row"),
    ]:
        assert why in await refused_edit(ann, path, old), path
    theirs, nobodys = [await refused_edit(ann, f"/posts/{key}/body", "Secret") for key in (2, 9)]
    assert theirs.replace("/2", "/9") == nobodys
    assert not await app.changes.list()


async def test_editable_narrows_it(blog):
    app = await blog('editable = ["posts.body", "pages"]')
    assert "These can be: body." in await refused_edit(app, "/posts/1/title", "Tea")
    assert "not made it editable" in await refused(app, "Write", path="/posts/_new", content="title: A")
    await write(app, "/pages/about", "body: Us")
    id = await edit(app, "/posts/1/body", "good", "fine")
    with pytest.raises(TenfoldError, match="can no longer be edited"):
        await (await app.reopen("editable = []")).changes.publish(id)
    with pytest.raises(TenfoldError, match=r"editable names posts\.bdy.*Did you mean posts\.body"):
        await app.reopen('editable = ["posts.bdy"]')


async def test_a_value_must_fit_its_column(blog, kind):
    app = await blog()
    assert "'draft', 'live'" in await refused_edit(app, "/posts/1/status", "draft", "gone")
    assert "views" in await refused_edit(app, "/posts/1/views", "5", "five")
    assert "views" in await refused_edit(app, "/posts/1/views", "5", "5.5")
    assert "NUL" in await refused_edit(app, "/posts/1/body", "good", "a\0b")
    assert "as it is" in await refused_edit(app, "/posts/1/views", "5", "05")
    if kind == "postgres":
        assert "too long" in await refused_edit(app, "/posts/1/title", "Tea", "T" * 21)
    assert "stored as 6" in await ok(app, "Edit", path="/posts/1/views", old_string="5", new_string="+6")
    assert "stored as NULL" in await ok(app, "Edit", path="/posts/1/views", old_string="6", new_string="")


@pytest.mark.parametrize("read", ["/posts/1", "/posts/1/body"])
@pytest.mark.parametrize("padding", [0, 500])
async def test_a_field_that_changed_since_the_session_read_it_is_stale(blog, read, padding):
    app = await blog()
    app.database.run(f"UPDATE posts SET body = body || '{'.' * padding}'")
    await ok(app.session(id="s"), "Read", path=read)
    app.database.run("UPDATE posts SET views = 6")
    await edit(app.session(id="s"), "/posts/1/body", "good", "fine")
    await edit(app.session(id="s"), "/posts/1/body", "fine", "nice")

    await edit(app.session(id="other"), "/posts/1/body", "nice", "rare")
    assert "stale" in await refused_edit(app.session(id="s"), "/posts/1/body", "Green")
    await ok(app.session(id="s"), "Read", path=read)
    app.database.run("UPDATE posts SET body = body || ' More.'")
    assert "stale" in await refused_edit(app.session(id="s"), "/posts/1", "rare")
    assert "can no longer be published" in await ok(app.session(id="s"), "Read", path=read)
    change = await app.changes.publish(await edit(app.session(id="s"), "/posts/1/body", "Green", "Red"))
    assert change.value == f"Red tea is good.{'.' * padding} More."


async def test_a_change_far_into_a_field_that_was_read_whole_is_stale(blog):
    app = await blog()
    app.database.run(f"UPDATE posts SET body = '{'.' * 3000} price 100'")
    await ok(app, "Read", path="/posts/1"), await ok(app, "Read", path="/posts/1/body")
    app.database.run("UPDATE posts SET body = replace(body, '100', '900')")
    assert "stale" in await refused_edit(app, "/posts/1/body", "price")


async def test_history_is_under_the_readers_scope(blog, scoped):
    app = await blog(scoped)
    ann, amy, lei = (app.session(user=name) for name in ("ann", "amy", "lei"))
    await app.changes.publish(await edit(lei, "/posts/2/body", "Secret", "Hush"))
    await edit(lei, "/pages/home/body", "Welcome", "Hush")
    await app.changes.reject(await edit(amy, "/pages/home/body", "Welcome", "Hi"), "Too short.")
    await write(lei, "/drafts/hush.md", "Hush")
    await write(lei, "/pages/hush", "body: Hush")

    assert await listed(ann, "/history") == ["/history/pages/home/body"]
    assert "Too short." in await ok(ann, "Read", path="/history/pages/home/body")
    assert (await ok(ann, "Grep", pattern="hush|secret", path="/history")).startswith("[No matches")
    theirs, nobodys = [await refused(ann, "Read", path=f"/history/posts/{key}/body") for key in (2, 9)]
    assert theirs.replace("/2", "/9") == nobodys
    assert len(await listed(lei, "/history")) == 4

    app.database.run("DELETE FROM posts WHERE id = 2; INSERT INTO posts (id, author_id, title) VALUES (2, 1, 'Mine')")
    await refused(ann, "Read", path="/history/posts/2")


async def test_history_and_versions_are_under_the_masks_that_hold_now(blog):
    app = await blog()
    await app.changes.publish(await edit(app, "/authors/1/email", "ann@", "anna@"))
    await edit(app, "/authors/1/email", "anna@", "annie@")
    await write(app, "/authors/3", '{"tenant": 1, "name": "Bo", "email": "annex@example.com"}')
    for policy in ('mask = { "authors.email" = "redact" }', 'hide = ["authors.email"]', 'hide = ["authors"]'):
        masked = await app.reopen(policy)
        for path in ("/history", "/history/authors/1/email", "/authors/1", "/authors/1/email", "/authors/3/email"):
            assert "@" not in (await masked.call("Read", {"path": path})).text


async def test_a_row_with_a_hashed_key_is_edited_and_the_key_stays_secret(writable, kind):
    script = "CREATE TABLE t (code text PRIMARY KEY, a text); INSERT INTO t VALUES ('k-17', 'x'), ('k-18', 'x')"
    app = await writable(kind, script, 'mask = { "t.code" = "hash" }')
    row = (await listed(app, "/t"))[1]
    change = await app.changes.publish(await edit(app, f"{row}/a", "x", "y"))
    assert app.database.query("SELECT code FROM t WHERE a = 'y'") == [(change.key["code"],)]
    assert "k-1" not in await ok(app, "Read", path=f"/history{row}")
