"""The store behind a real PgBouncer in transaction mode, whose one server session all of its clients share."""

import asyncio
from contextlib import closing
from pathlib import Path

import pytest

from tenfold import Tenfold
from tenfold.demo.shop import build_demo
from tenfold.engine.entries import UserMessage
from tenfold.store.backend import rows
from tenfold.tree.context import User
from tests.support.postgres import execute
from tests.support.review import calls, edit
from tests.support.scripted import Script
from tests.support.serving import Running, eventually
from tests.support.stores import store_at

SESSION_STATE = """SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'client_encoding'
    UNION ALL SELECT 'a lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
    UNION ALL SELECT statement FROM pg_prepared_statements
    UNION ALL SELECT pg_listening_channels()"""


@pytest.fixture
def pooled(postgres):
    """The URL of a database in which another program has a table with the name of one of the store's."""
    database = postgres.create("CREATE TABLE sessions AS SELECT 'theirs' AS whose").rpartition("/")[2]
    with postgres.pgbouncer() as port:
        yield postgres.url(database, port=port)


async def test_a_moved_store_carries_on_and_leaves_nothing_on_the_session(pooled, tenfold, tmp_path):
    config = build_demo(tmp_path / "shop")
    refund = calls("RunWorkflow", path="/workflows/refund-order", args={"order_id": 1042})
    async with Tenfold(config, model=Script(refund)) as app:
        answer = await app.ask("Refund it.")
    config.write_text(f'store = "{pooled}"\n{config.read_text("utf-8")}', "utf-8")
    tenfold("store", "move", "--config", config)
    async with Tenfold(config, model=Script("Refunded.")) as app:
        await app.runs.approve(answer.runs[0])
        assert (await app.session(id=answer.session).ask()).text == "Refunded."
        published = await app.changes.publish(await edit(app.session(user="ann"), "/products/1", "chestnut", "oak"))
        assert published.state == "published"
        assert execute(pooled, SESSION_STATE) == []
        assert execute(pooled, "SELECT whose FROM sessions") == [("theirs",)]


async def test_the_store_needs_nothing_that_it_left_on_the_session(pooled):
    async def fill(session):
        with closing(store_at(pooled)) as store:
            for position in range(8):  # more often than psycopg runs a statement before preparing it
                await store.append(session, position, UserMessage("x"), User(None, {}))
                await asyncio.to_thread(execute, pooled, "DISCARD ALL")
                assert len(await store.log(session)) == position + 1

    await asyncio.gather(*map(fill, "abc"))


async def test_a_holders_heartbeat_goes_through(pooled):
    with closing(store_at(pooled)) as store, store.backend.holding() as name:
        await store.backend.write(lambda sql: store.backend.hold(sql, name))
        [(held,)] = await rows(store.backend, "SELECT seen FROM holders")
        eventually(
            lambda: execute(pooled, "DISCARD ALL") or execute(pooled, "TABLE tenfold_store.holders")[0][1] > held
        )


@pytest.mark.usefixtures("provider")
@pytest.mark.parametrize("command", ["serve", "worker"])
def test_workers_are_refused_at_start_with_the_cause(pooled, command):
    Path("tenfold.toml").write_text(f'model = "openai:m"\nstore = "{pooled}"\nworkers = true')
    running = Running(command)
    running.process.join(30)
    assert (running.end(), "behind a pooler in transaction mode" in running.log) == (2, True), running.log
    assert execute(pooled, SESSION_STATE) == []
