"""A program's own mounts, beside the built-in ones."""

import asyncio
import random
import threading

import pytest

from tenfold import ConfigError, Conflict, Listing, Mount, TenfoldError
from tests.support.crm import Crm, ReadOnlyCrm
from tests.support.results import all_lines, listed, ok, refused

ANN = dict(user="ann", attributes={"tenant": 7})


def mount_with(**members):
    defaults = dict(root="/crm", list=lambda *_: ["/crm/a"], read=lambda *_: "A needle.")
    return type("Own", (Mount,), defaults | members)()


async def test_it_is_listed_read_and_searched_with_the_rest_of_the_tree(embed, shop):
    ann = (await embed({"databases": {"main": {"url": shop}}}, mounts=[ReadOnlyCrm()])).session(**ANN)
    assert "/crm/  Accounts in our CRM." in await ok(ann, "List")
    assert "Accounts in our CRM." in await ok(ann, "Read", path="/README.md")
    assert await listed(ann, "/crm") == ["/crm/acme.md", "/crm/eu/"]
    assert await listed(ann, "/", glob="crm/**/b*.md") == ["/crm/eu/bolt.md"]
    assert await ok(ann, "Read", path="/crm/acme.md", offset=2) == "owner: Ann\n"
    assert await all_lines(ann, "Grep", pattern="gmbh|hush") == ["/crm/eu/bolt.md:1: Bolt GmbH"]
    assert "/crm/eu/bolt.md" in await ok(ann, "Grep", pattern="bolts", mode="ranked", path="/crm")
    assert "no such path" in await refused(ann, "Read", path="/crm/zeta.md")
    assert "no such path" in await refused(ann, "Grep", pattern="a", path="/crm/zeta.md")
    assert "is a folder" in await refused(ann, "Read", path="/crm/eu")
    assert "is a file" in await refused(ann, "List", path="/crm/acme.md")
    assert "cannot be changed" in await refused(ann, "Write", path="/crm/new.md", content="New.")


@pytest.mark.parametrize("is_out_of_time", [False, True])
async def test_following_the_next_calls_reaches_every_line_once(embed, monkeypatch, is_out_of_time):
    seeded = random.Random(8)
    names = {"/".join(seeded.choices(["a", "a-b", "a.b", "é"], k=seeded.randint(1, 4))) + ".md" for _ in range(70)}
    files = {name: "\n".join(seeded.choices(["hit", "miss"], k=seeded.randint(0, 9))) for name in sorted(names)}
    monkeypatch.setattr("tenfold.tree.search.Search.out_of_time", lambda _: is_out_of_time)
    ann = (await embed(mounts=[ReadOnlyCrm({7: files})])).session(**ANN)
    lines = ((name, *line) for name, text in files.items() for line in enumerate(text.split("\n"), 1))
    expected = [f"/crm/{name}:{number}: hit" for name, number, line in lines if line == "hit"]
    assert len(expected) > 100
    assert sorted(await all_lines(ann, "Grep", pattern="hit", path="/crm")) == sorted(expected)


async def test_a_huge_file_is_paged(embed):
    app = await embed(mounts=[mount_with(read=lambda *_: "".join(f"line {n}\n" for n in range(30_000)))])
    assert await all_lines(app, "Read", path="/crm/a") == [f"line {n}" for n in range(30_000)]


async def test_a_mount_that_fails_costs_only_its_own_paths_and_tells_the_model_nothing(embed, shop, caplog):
    def fail(*_):
        raise ValueError("token=hush")

    app = await embed({"databases": {"main": {"url": shop}}}, mounts=[mount_with(list=fail, read=fail)])
    found = await ok(app, "Grep", pattern="chestnut")
    assert "/products/1/description" in found
    assert "Not searched (/crm failed with an error (ValueError).): /crm" in found
    assert "Paths are missing" in await ok(app, "List", glob="**/*.md")
    assert "hush" not in found + await refused(app, "Read", path="/crm/a")
    assert "token=hush" in caplog.text


@pytest.mark.parametrize(
    ("members", "tool", "cause"),
    [
        (dict(list=lambda *_: ["/other/a"]), "List", "'/other/a', which is not a path inside it"),
        (dict(list=lambda *_: ["/crm/../workspace"]), "List", "not a path inside it"),
        (dict(list=lambda *_: ["acme"]), "List", "not a path inside it"),
        (dict(list=lambda *_: [7]), "List", "not a path inside it"),
        (dict(list=lambda *_: "/crm/a"), "List", "TypeError"),
        (dict(list=lambda *_: iter(lambda: "a", None)), "List", "more than 1,000,000 paths"),
        (dict(read=lambda *_: None), "Read", "TypeError"),
    ],
)
async def test_what_a_mount_gives_is_checked(embed, members, tool, cause):
    app = await embed(mounts=[mount_with(**members)])
    assert cause in await refused(app, tool, path="/crm" if tool == "List" else "/crm/a")


async def test_endless_folders_and_a_mount_that_hangs_are_given_up_on(embed):
    release = threading.Event()
    endless = mount_with(list=lambda _, context, path: [f"{path}more/"], read=lambda *_: release.wait())
    app = await embed({"limits": {"query_seconds": 1}}, mounts=[endless])
    try:
        assert "more than 32 folders deep" in await ok(app, "Grep", pattern="a", path="/crm")
        assert "time limit of 1 s" in await refused(app, "Read", path="/crm/a")
    finally:
        release.set()


async def test_no_encoded_name_reaches_a_mount_as_a_slash_or_dots(embed):
    app = await embed(mounts=[mount_with(read=lambda _, context, path: path)])
    assert await ok(app, "Read", path="/crm/%2E%2E/a%2Fb") == "/crm/%2E%2E/a%2Fb"


async def test_plain_methods_run_beside_each_other_and_off_the_event_loop(embed):
    together = threading.Barrier(20)
    app = await embed(mounts=[mount_with(read=lambda *_: str(together.wait(60)))])
    texts = await asyncio.gather(*(ok(app, "Read", path="/crm/a") for _ in range(20)))
    assert sorted(map(int, texts)) == [*range(20)]


async def test_a_table_keeps_its_path_and_the_mount_takes_an_underscore(embed, new_database, kind):
    database, crm = new_database(kind, "CREATE TABLE t (id integer PRIMARY KEY)"), Crm()
    app = await embed({"databases": {"main": {"url": database.url}}}, mounts=[crm])
    ann = app.session(**ANN)
    await ok(ann, "Edit", path="/crm/acme.md", old_string="Ann", new_string="Kim")
    database.run("CREATE TABLE crm (id integer PRIMARY KEY)")
    assert {"/crm/", "/_crm/"} <= {*await listed(ann)}
    assert await listed(ann, "/crm") == ["/crm/_schema.md"]
    assert await listed(ann, "/_crm/eu") == ["/_crm/eu/bolt.md", "/_crm/eu/fr/"]
    assert await all_lines(ann, "Grep", pattern="gmbh") == ["/_crm/eu/bolt.md:1: Bolt GmbH"]
    assert "/_crm/: Accounts" in await ann.prompt()
    await ok(ann, "Write", path="/_crm/new.md", content="New.")
    for change in await app.changes.list():
        await app.changes.publish(change.id)
    assert (crm.files[7]["acme.md"], crm.files[7]["new.md"]) == ("Acme Ltd\nowner: Kim\n", "New.")


async def test_it_is_opened_and_closed_with_the_app_even_if_another_fails(embed):
    events = []

    async def refuse(_):
        raise ConfigError("No key.")

    sound = mount_with(open=lambda _: events.append("open"), close=lambda _: events.append("close"))
    with pytest.raises(ConfigError, match="No key"):
        await embed(mounts=[sound, mount_with(root="/erp", open=refuse)])
    assert events == ["open", "close"]


@pytest.mark.parametrize(
    ("mounts", "cause"),
    [
        ([Crm], "an instance of a subclass"),
        (Crm(), "takes a list"),
        ([Crm(), Crm()], "another mount has"),
        ([mount_with(root="/docs")], "another mount has"),
        ([mount_with(root="/crm/accounts")], "must be one folder"),
        ([mount_with(root="")], "must be one folder"),
        ([mount_with(read=Mount.read)], "needs the methods"),
    ],
)
async def test_a_mount_that_cannot_work_is_refused_at_once(embed, mounts, cause):
    with pytest.raises(ConfigError, match=cause):
        await embed(mounts=mounts)


async def test_a_proposal_is_its_authors_alone_even_under_the_same_name_in_another_tenant(embed):
    app = await embed(mounts=[crm := Crm()])
    ann, namesake = app.session(**ANN), app.session(user="ann", attributes={"tenant": 8})
    colleague = app.session(user="kim", attributes={"tenant": 7})
    assert "Proposed" in await ok(ann, "Edit", path="/crm/acme.md", old_string="Ltd", new_string="Limited")
    assert "Limited" in await ok(ann, "Read", path="/crm/acme.md")
    assert "Limited" not in crm.files[7]["acme.md"]
    for other in (namesake, colleague):
        assert "Limited" not in await ok(other, "Read", path="/crm/acme.md")

    [change] = await app.changes.list()
    assert (change.mount, change.path, "+Acme Limited" in change.diff) == ("/crm", "/crm/acme.md", True)
    await app.changes.publish(change.id)
    assert (crm.files[7]["acme.md"], crm.files[8]["acme.md"]) == ("Acme Limited\nowner: Ann\n", "Another Acme hush\n")
    assert "published" in await ok(ann, "Read", path="/history/crm/acme.md")
    assert "no versions" in await refused(namesake, "Read", path="/history/crm/acme.md")


async def test_a_change_is_not_written_over_what_has_changed_or_been_made_since(embed):
    app = await embed(mounts=[crm := Crm()])
    ann = app.session(**ANN)
    await ok(ann, "Read", path="/crm/eu/bolt.md")
    await ok(ann, "Write", path="/crm/acme.md", content="Mine.")
    await ok(ann, "Write", path="/crm/new.md", content="Mine.")
    crm.files[7] |= dict.fromkeys(("acme.md", "new.md", "eu/bolt.md"), "Theirs.")
    assert "Read it again" in await refused(ann, "Write", path="/crm/eu/bolt.md", content="Mine.")
    for change in await app.changes.list():
        with pytest.raises(Conflict):
            await app.changes.publish(change.id)
    assert "Mine." not in crm.files[7].values()


async def test_a_change_waits_on_if_write_fails_or_the_process_lacks_the_mount(embed, tmp_path):
    class Down(Crm):
        def write(self, context, path, content):
            raise ConnectionError("The CRM is down.")

    broken, without, working = await embed(mounts=[Down()]), await embed(), await embed(mounts=[crm := Crm()])
    await ok(broken.session(**ANN), "Write", path="/crm/new.md", content="New.")
    [change] = await broken.changes.list()
    with pytest.raises(TenfoldError, match=r"The CRM is down.*still waits"):
        await broken.changes.publish(change.id)
    with pytest.raises(ConfigError, match="Only the program that has the mount /crm"):
        await without.changes.publish(change.id)
    assert not (tmp_path / "home/published").exists()
    await working.changes.publish(change.id)
    assert crm.files[7]["new.md"] == "New."
    with pytest.raises(TenfoldError, match="cannot delete"):
        await working.changes.rollback(change.id)


async def test_a_rollback_is_written_to_the_authors_file_and_not_the_reviewers(embed):
    files = {"ann": "Old.", "bob": "New."}
    notes = mount_with(
        read=lambda _, context, path: files[context.user.name],
        write=lambda _, context, path, content: files.update({context.user.name: content}),
    )
    app = await embed(mounts=[notes])
    await ok(app.session(user="ann"), "Write", path="/crm/a", content="New.")
    [change] = await app.changes.list()
    await app.changes.publish(change.id, by="bob")
    assert (await app.changes.rollback(change.id, by="bob")).decided_by == "bob"
    assert files == {"ann": "Old.", "bob": "New."}


async def test_the_methods_that_a_large_mount_overrides_fail_as_list_and_read_do(embed):
    async def grep(*_):
        raise ConnectionError("token=hush")
        yield

    async def read_document(*_):
        raise FileNotFoundError

    app = await embed(mounts=[mount_with(root="/erp", grep=grep, read_document=read_document), mount_with()])
    found = await ok(app, "Grep", pattern="needle")
    assert found == "/crm/a:1: A needle.\n[Not searched (/erp failed with an error (ConnectionError).): /erp]"
    assert "no such path" in await refused(app, "Read", path="/erp/a")


async def test_a_mount_that_pages_for_itself_needs_no_list(embed):
    async def list_page(*_):
        return Listing([])

    app = await embed(mounts=[type("Large", (Crm,), dict(list=Mount.list, list_page=list_page))()])
    ann = app.session(**ANN)
    assert await all_lines(ann, "Grep", pattern="ltd", path="/crm/acme.md") == ["/crm/acme.md:1: Acme Ltd"]
    assert "too large to search" in await ok(ann, "Grep", pattern="ltd")
    assert "no such path" in await refused(ann, "Read", path="/crm/new.md")
    assert "Proposed" in await ok(ann, "Write", path="/crm/new.md", content="New.")
