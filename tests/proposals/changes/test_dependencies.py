"""A change is published only onto the very rows that its author meant."""

import asyncio
import json
import random
import sqlite3
from contextlib import closing, suppress

import psycopg
import pytest

from tenfold import Conflict, TenfoldError
from tenfold.proposals import codec
from tests.support.results import ok, refused
from tests.support.review import at_once, edit, id_in, write

SHOP = """
CREATE TABLE orders (id integer PRIMARY KEY, tenant integer NOT NULL, code text UNIQUE, buyer text, note text);
CREATE TABLE items (id integer PRIMARY KEY, order_id integer REFERENCES orders {deferred}, what text);
CREATE TABLE parts (id integer PRIMARY KEY, item_id integer REFERENCES items);
CREATE TABLE labels (id integer PRIMARY KEY, code text REFERENCES orders (code));
CREATE TABLE staff (id integer PRIMARY KEY, boss integer REFERENCES staff, name text);
INSERT INTO orders VALUES (1, 1, 'one', 'Bo', 'Old.')
"""
SCOPED = 'scope = { orders = "tenant = :tenant", items = { through = "orders" } }\n[users.ann]\ntenant = 1'
ORDER, ITEM = "tenant: 1\ncode: two\nbuyer: Ann\nnote: Ours.", "order_id: 2\nwhat: Tea"
THEIRS = "INSERT INTO orders VALUES (2, 1, 'theirs', 'Cy', 'Theirs.')"
# Only the ledger can tell this one from the row that was proposed.
LOOKALIKE = "INSERT INTO orders VALUES (2, 1, 'two', 'Ann', 'Ours.')"


@pytest.fixture
def shop(writable, kind):
    def create(config="", deferred="", **arguments):
        return writable(kind, SHOP.format(deferred=deferred), config, **arguments)

    return create


@pytest.fixture(params=["recorded", "stored by 0.1.0"])
def either_format(request, monkeypatch):
    """Release 0.1.0 stored a change in the same way, but for its dependencies."""

    def without_dependencies(record):
        return json.dumps({name: value for name, value in json.loads(dump(record)).items() if name != "dependencies"})

    dump = codec.dump
    if request.param != "recorded":
        monkeypatch.setattr(codec, "dump", without_dependencies)


async def conflicts(app, id, why):
    with pytest.raises(Conflict, match=why):
        await app.changes.publish(id)
    assert (await app.changes.get(id)).state == "conflict"


async def waits(app, id, *first):
    with pytest.raises(TenfoldError, match=f"First publish change {'.*, then change '.join(first)}.*still waits"):
        await app.changes.publish(id)


@pytest.mark.usefixtures("either_format")
@pytest.mark.parametrize("fate", ["conflict", "rejected", "withdrawn", "proposed afresh", "rolled back"])
async def test_an_item_never_lands_on_another_order_of_that_key(shop, fate):
    app = await shop()
    order, item = await write(app, "/orders/2", ORDER), await write(app, "/items/1", ITEM)
    if fate == "rejected":
        await app.changes.reject(order)
    elif fate == "rolled back":
        await app.changes.rollback((await app.changes.publish(order)).id)
    elif fate != "conflict":
        await ok(app, "Write", path="/orders/2", content="")
    if fate == "proposed afresh":
        await app.changes.publish(await write(app, "/orders/2", ORDER))
    else:
        app.database.run(LOOKALIKE)
    if fate == "conflict":
        await waits(app, item, order)
        await conflicts(app, order, "already")

    revised = await ok(app, "Edit", path="/items/1/what", old_string="Tea", new_string="Cups")
    await conflicts(app, id_in(revised), r"depends on change \w+ \(/orders/2\)")
    assert app.database.query("SELECT * FROM items") == []
    assert "It cannot be published" in revised
    assert "depends on change" in await ok(app, "Read", path="/history/items/1")

    again = await ok(app, "Write", path="/items/1", content=ITEM)
    assert ("not the row that you proposed" in again) == (fate == "conflict")
    assert (await app.changes.publish(id_in(again))).state == "published"


@pytest.mark.usefixtures("either_format")
async def test_a_key_that_is_taken_between_the_two_writes_still_means_the_proposed_row(shop):
    app = await shop()
    order = await write(app, "/orders/2", ORDER)
    app.database.run(THEIRS)
    await waits(app, await write(app, "/items/1", ITEM), order)


@pytest.mark.usefixtures("either_format")
async def test_an_item_follows_the_revisions_of_its_order(shop):
    app = await shop(SCOPED)
    ann = app.session(user="ann")
    await write(ann, "/orders/2", ORDER)
    item = await write(ann, "/items/1", ITEM)
    await edit(ann, "/orders/2/note", "Ours", "Mine")
    order = await edit(ann, "/orders/2/buyer", "Ann", "Amy")
    await waits(app, item, order)
    await app.changes.publish(order), await app.changes.publish(item)
    with pytest.raises(Conflict, match="Rows of items refer"):
        await app.changes.rollback(order)
    await app.changes.rollback(item), await app.changes.rollback(order)
    assert app.database.query("SELECT id FROM orders") == [(1,)]


async def test_a_chain_is_named_in_the_order_to_publish_it(shop, tenfold):
    app = await shop()
    order, item = await write(app, "/orders/2", ORDER), await write(app, "/items/1", ITEM)
    part = await write(app, "/parts/1", "item_id: 1")
    app.database.run(f"{THEIRS}; INSERT INTO items VALUES (1, 2, 'Theirs')")
    await waits(app, part, order, item)
    app.database.run("DELETE FROM items; DELETE FROM orders")
    advice = f"First publish change {order} (/orders/2), then change {item} (/items/1)."
    assert advice in tenfold("changes", "show", part).stdout
    assert advice in tenfold("changes", "publish", part, code=1).stderr
    for id in (order, item, part):
        await app.changes.publish(id)
    assert app.database.query("SELECT * FROM parts") == [(1, 1)]


async def test_an_edit_of_the_foreign_key_chooses_another_row(shop):
    app = await shop()
    first, second = await write(app, "/orders/2", ORDER), await write(app, "/orders/3", "tenant: 1")
    await write(app, "/items/1", ITEM)
    await app.changes.reject(first)
    await waits(app, await edit(app, "/items/1/order_id", "2", "3"), second)
    await app.changes.publish(await edit(app, "/items/1/order_id", "3", "1"))
    assert app.database.query("SELECT order_id FROM items") == [(1,)]


@pytest.mark.usefixtures("either_format")
async def test_a_unique_value_that_the_proposed_row_has_given_up_leads_to_no_other(shop):
    app = await shop()
    await write(app, "/orders/2", ORDER)
    label = await write(app, "/labels/1", "code: two")
    await app.changes.publish(await edit(app, "/orders/2/code", "two", "deux"))
    app.database.run("INSERT INTO orders VALUES (3, 1, 'two', 'Ann', 'Ours.')")
    await conflicts(app, label, "published with another code")


async def test_a_unique_value_that_has_moved_to_another_row_is_a_conflict(shop):
    app = await shop()
    label = await write(app, "/labels/1", "code: one")
    app.database.run("UPDATE orders SET code = NULL; INSERT INTO orders VALUES (3, 1, 'one', 'Bo', 'Old.')")
    await conflicts(app, label, "replaced")


async def test_rows_of_one_table_depend_on_each_other_but_not_in_a_circle(shop):
    app = await shop()
    boss, clerk = await write(app, "/staff/1", "boss: 01\nname: Ann"), await write(app, "/staff/2", "boss: 1")
    assert "neither" in await refused(app, "Edit", path="/staff/1/boss", old_string="1", new_string="2")
    app.database.run("INSERT INTO staff VALUES (1, NULL, 'Cy')")
    await waits(app, clerk, boss)
    app.database.run("DELETE FROM staff")
    await app.changes.publish(boss), await app.changes.publish(clerk)


@pytest.mark.parametrize(
    ("kind", "parent_type", "child_type", "key", "spelling"),
    [
        ("postgres", "int", "bigint", "2", '"02"'),
        ("postgres", "numeric(5, 2)", "int", "2", "2"),
        ("postgres", "numeric", "numeric", "2.0", "2.00"),
        ("postgres", "char(4)", "varchar(9)", "ab", '"ab"'),
        ("postgres", "citext", "citext", "ab", '"AB"'),
        ("postgres", "timestamp", "date", "2025-03-04", '"2025-3-4"'),
        ("sqlite", "integer", "integer", "2", '"02"'),
        ("sqlite", "integer", "text", "2", '"02"'),
        ("sqlite", "text", "integer", "2", "2"),
        ("sqlite", "real", "", "2", '"2"'),
        ("sqlite", "text COLLATE NOCASE", "text", "ab", '"AB"'),
    ],
)
async def test_a_composite_key_is_matched_however_it_is_spelt(writable, kind, parent_type, child_type, key, spelling):
    script = f"""{"CREATE EXTENSION citext;" * (parent_type == "citext")}
    CREATE TABLE p (n int, k {parent_type}, PRIMARY KEY (n, k));
    CREATE TABLE c (id int PRIMARY KEY, n int, k {child_type}, FOREIGN KEY (n, k) REFERENCES p ON DELETE CASCADE)"""
    app = await writable(kind, script)
    parent, _ = [await write(app, "/p/_new", f"n: {n}\nk: {key}") for n in (1, 2)]
    app.database.run(f"INSERT INTO p VALUES (1, '{key}')")
    child = await write(app, "/c/1", f'{{"n": 1, "k": {spelling}}}')
    await waits(app, child, parent)
    app.database.run("DELETE FROM p")
    await app.changes.publish(parent), await app.changes.publish(child)
    with pytest.raises(Conflict, match="refer to"):
        await app.changes.rollback(parent)


async def test_an_edit_of_a_proposed_row_never_reaches_the_row_that_took_its_key(shop):
    app = await shop()
    await write(app, "/orders/2", ORDER)
    app.database.run(LOOKALIKE)
    id = await edit(app, "/orders/2/note", "Ours", "Mine")
    await conflicts(app, id, "already")
    assert app.database.query("SELECT note FROM orders WHERE id = 2") == [("Ours.",)]

    await write(app, "/orders/3", "tenant: 1\nnote: Ours.")
    app.database.run("INSERT INTO orders (id, tenant, note) VALUES (3, 1, 'Theirs.')")
    assert "Another row has taken the key" in await ok(app, "Read", path="/orders/3")
    await ok(app, "Write", path="/orders/3", content="")
    assert "Theirs." in await ok(app, "Read", path="/orders/3")


async def test_an_edit_or_an_item_of_a_published_row_does_not_outlive_its_rollback(shop, either_format):
    app = await shop()
    order = await app.changes.publish(await write(app, "/orders/2", ORDER))
    bob = app.session(user="bob")
    later = [await edit(bob, "/orders/2/note", "Ours", "Mine"), await write(bob, "/items/1", ITEM)]
    await app.changes.rollback(order.id)
    app.database.run(LOOKALIKE)
    for id in later:
        await conflicts(app, id, f"{order.id}.*rolled back")
    await app.changes.publish(await edit(bob, "/orders/2/note", "Ours", "Mine"))


@pytest.mark.parametrize("is_proposed", [True, False])
async def test_a_row_that_another_program_replaces_is_told_from_one_that_is_edited(shop, is_proposed):
    app = await shop()
    order = await write(app, "/orders/2", ORDER) if is_proposed else app.database.run(LOOKALIKE)
    items = [await write(app, f"/items/{number}", ITEM) for number in (1, 2)]
    if is_proposed:
        await app.changes.publish(order)
    app.database.run("UPDATE orders SET note = 'Paid.'")
    await app.changes.publish(await edit(app, "/orders/2/buyer", "Ann", "Amy"))
    await app.changes.publish(items[0])
    app.database.run(f"DELETE FROM items; DELETE FROM orders; {THEIRS}")
    await conflicts(app, items[1], "replaced")


async def test_a_total_that_a_trigger_keeps_does_not_make_an_order_another(writable):
    script = """CREATE TABLE orders (id integer PRIMARY KEY, buyer text, total integer);
    CREATE TABLE items (id integer PRIMARY KEY, order_id integer REFERENCES orders);
    CREATE TRIGGER added AFTER INSERT ON items BEGIN UPDATE orders SET total = total + 1; END"""
    app = await writable("sqlite", script)
    ids = [await write(app, "/orders/2", "buyer: Ann\ntotal: 0")]
    ids += [await write(app, "/items/_new", "order_id: 2") for _ in range(2)]
    for id in ids:
        await app.changes.publish(id)
    item = await write(app, "/items/_new", "order_id: 2")
    app.database.run("UPDATE orders SET buyer = 'Ann Li'")
    await app.changes.publish(item)
    assert app.database.query("SELECT total FROM orders") == [(3,)]


async def test_an_item_waits_while_its_order_is_out_of_its_authors_scope(shop):
    app = await shop(SCOPED)
    item = await write(app.session(user="ann"), "/items/1", "order_id: 1")
    app.database.run("UPDATE orders SET tenant = 2")
    with pytest.raises(TenfoldError, match=r"No row of /orders.*still waits"):
        await app.changes.publish(item)
    app.database.run("UPDATE orders SET tenant = 1")
    await app.changes.publish(item)


async def test_a_row_for_another_tenant_is_refused_even_while_its_parent_waits(writable, kind):
    script = """CREATE TABLE p (id int PRIMARY KEY, tenant int);
    CREATE TABLE c (id int PRIMARY KEY, tenant int, p_id int REFERENCES p)"""
    one = (await writable(kind, script, 'scope = { "*" = "tenant = :n" }')).session(attributes={"n": 1})
    await write(one, "/p/1", "tenant: 1")
    assert "outside this user's scope" in await refused(one, "Write", path="/c/1", content="tenant: 2\np_id: 1")


async def test_a_hosts_function_is_not_given_an_item_whose_order_it_stored_under_another_key(shop):
    given = []

    def publish(change):
        given.append(change.table)
        app.database.run("INSERT INTO orders VALUES (57, 1, 'other', 'Ann', 'Ours.') ON CONFLICT DO NOTHING")
        return {"id": "57"}

    app = await shop(publish=publish)
    order, item = await write(app, "/orders/2", ORDER), await write(app, "/items/1", ITEM)
    published = await app.changes.publish(order)
    app.database.run(LOOKALIKE)
    await conflicts(app, item, "published with another id")
    assert (published.path, given) == ("/orders/57", ["orders"])


async def test_an_order_that_a_trigger_gives_another_key_takes_no_item(writable):
    script = f"""{SHOP.format(deferred="")};
    CREATE FUNCTION renumber() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.id = 57; RETURN new; END';
    CREATE TRIGGER moved BEFORE INSERT ON orders FOR EACH ROW WHEN (new.code = 'two') EXECUTE FUNCTION renumber()"""
    app = await writable("postgres", script)
    order, item = await write(app, "/orders/2", ORDER), await write(app, "/items/1", ITEM)
    await app.changes.publish(order)
    app.database.run(THEIRS)
    await conflicts(app, item, r"/orders/57\), which was published with another id")


@pytest.mark.parametrize("kind", ["postgres"])
@pytest.mark.parametrize("deferred", ["", "DEFERRABLE INITIALLY DEFERRED"])
async def test_an_order_that_is_replaced_while_its_item_is_being_written_is_a_conflict(shop, deferred):
    app = await shop(deferred=deferred)
    order, item = await write(app, "/orders/2", ORDER), await write(app, "/items/1", ITEM)
    await app.changes.publish(order)
    with psycopg.connect(app.database.url) as other:
        other.execute("LOCK items IN SHARE MODE")
        publishing = asyncio.create_task(conflicts(app, item, "replaced"))
        while not app.database.query("SELECT 1 FROM pg_locks WHERE NOT granted"):
            await asyncio.sleep(0.01)
        other.execute(f"DELETE FROM orders; {THEIRS}")
    await publishing
    assert app.database.query("SELECT * FROM items") == []


async def test_an_order_is_not_rolled_back_while_a_hosts_function_adds_its_item(shop, monkeypatch):
    began, may_end = asyncio.Event(), asyncio.Event()

    async def publish(change):
        if change.table == "items":
            began.set()
            await may_end.wait()
            app.database.run("INSERT INTO items VALUES (1, 2, 'Tea')")
        else:
            app.database.run(LOOKALIKE if change.value else "DELETE FROM orders")

    monkeypatch.setattr("tenfold.proposals.changes.publisher.TURN_SECONDS", 0)
    app = await shop(publish=publish)
    order, item = await write(app, "/orders/2", ORDER), await write(app, "/items/1", ITEM)
    await app.changes.publish(order)
    publishing = asyncio.create_task(app.changes.publish(item))
    await began.wait()
    try:
        with pytest.raises(TenfoldError, match="being published"):
            await app.changes.rollback(order)
    finally:
        may_end.set()
    await publishing
    with pytest.raises(Conflict, match="refer to"):
        await app.changes.rollback(order)


async def test_two_processes_that_publish_an_order_and_its_item_at_once_add_neither_to_another(shop):
    app = await shop()
    ids = [await write(app, "/orders/2", ORDER), await write(app, "/items/1", ITEM)]
    app.database.run(THEIRS)
    outcomes = at_once(["changes", "publish", id] for id in ids)
    assert [code for _, code in outcomes] == [1, 1]
    assert ids[0] in outcomes[1][0]
    assert app.database.query("SELECT * FROM items") == []


async def test_whatever_is_done_in_whatever_order_an_item_is_only_ever_on_its_own_order(writable):
    """Each order has a buyer of its own, whom its items name."""
    app, seeded = await writable("sqlite", SHOP.format(deferred="")), random.Random(4)
    published = 0
    for key in range(10, 40):
        order = await write(app, f"/orders/{key}", f"tenant: 1\nbuyer: b{key}")
        item = await write(app, f"/items/{key}", f"order_id: {key}\nwhat: b{key}")

        async def intrude(statement, key=key):
            with closing(sqlite3.connect(app.database.url)) as other, other:
                other.execute("PRAGMA foreign_keys = ON")
                other.execute(statement, [key])

        actions = [
            *[(app.changes.publish, id) for id in (order, order, order, item, item, item)],
            *[(app.changes.rollback, id) for id in (order, item)],
            (app.changes.reject, order),
            *[(intrude, "INSERT INTO orders (id, tenant, buyer) VALUES (?, 1, 'Cy')")] * 2,
            (intrude, "DELETE FROM orders WHERE id = ?"),
        ]
        for action, argument in seeded.choices(actions, k=7):
            with suppress(TenfoldError, sqlite3.IntegrityError):
                await action(argument)
            assert not app.database.query("SELECT 1 FROM items JOIN orders o ON o.id = order_id WHERE buyer <> what")
        published += (await app.changes.get(item)).state == "published"
    assert published >= 5
