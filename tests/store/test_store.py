"""The same tests on SQLite and on Postgres. `make test-postgres` runs those of sessions, runs and changes on it too."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tenfold import ConfigError, Tenfold, TenfoldError
from tenfold.config.home import Home
from tenfold.demo.shop import build_demo
from tenfold.engine import Stopped
from tenfold.engine.entries import UserMessage
from tenfold.errors import Conflict
from tenfold.hosts.jobs.local import take_jobs_lock
from tenfold.proposals.ledger import Ledger, StaleProposal
from tenfold.proposals.records import Run, Step
from tenfold.store import postgres as on_postgres
from tenfold.store.backend import change, rows
from tenfold.store.chats import Chats
from tenfold.store.migrations import MIGRATIONS
from tenfold.store.settings import SharedValues
from tenfold.tree.context import User, Version
from tests.support.forks import start_forked
from tests.support.results import listed, refused
from tests.support.review import calls, edit, request
from tests.support.scripted import Script
from tests.support.stores import store_at

ANN = User("ann", {"tenant": 7})


@pytest.fixture
def url(kind, new_postgres, tmp_path):
    return new_postgres() if kind == "postgres" else tmp_path / "state.db"


@pytest.fixture
def store(url):
    with closing(store_at(url)) as opened:
        yield opened


async def test_any_text_is_stored_and_read_back(store):
    log = [UserMessage("nul \0 lone \udc00 line \u2028 中 100% ?"), Stopped("failed", "\ud800")]
    for position, entry in enumerate(log):
        await store.append("s", position, entry, ANN)
    await store.record_read("s", Version(key := "\0\udc00" + "".join(map(str, range(5000))), "1"))
    store.close()
    assert (await store.log("s"), await store.stamp("s", key)) == (log, "1")
    [record] = await store.sessions()
    assert (record.user, record.status) == (ANN, "failed")


async def test_an_append_anywhere_but_the_end_changes_nothing(store):
    await store.append("s", 0, UserMessage("first"), ANN)
    for position in (0, 2):
        with pytest.raises(Conflict):
            await store.append("s", position, UserMessage("second"), User("bob", {}))
    assert (await store.log("s"), (await store.session("s")).user) == ([UserMessage("first")], ANN)
    racing = (store.append("s", 1, UserMessage(str(number)), ANN) for number in range(12))
    assert (await asyncio.gather(*racing, return_exceptions=True)).count(None) == 1


async def test_a_deleted_session_leaves_no_text_behind_and_takes_no_more(store, tmp_path):
    for id in ("s", "s~child", "s2"):
        await store.append(id, 0, UserMessage("kept" if id == "s2" else "a private matter " * 900), ANN)
    await store.delete("s")
    assert await rows(store.backend, "SELECT session FROM entries") == [("s2",)]
    for file in tmp_path.glob("state.db*"):
        assert (b"private matter" in file.read_bytes(), file.stat().st_mode & 0o077) == (False, 0)
    with pytest.raises(Conflict):
        await store.append("s", 1, Stopped("done"), ANN)


async def test_a_migration_applies_whole_or_not_at_all_and_an_older_release_refuses_the_result(url, monkeypatch):
    async def opened_with(*steps):
        for module in ("migrations", "sqlite", "postgres"):
            monkeypatch.setattr(f"tenfold.store.{module}.MIGRATIONS", [*MIGRATIONS, *steps])
        with closing(store_at(url)) as store:
            await store.append("s", None, UserMessage("kept"), ANN)
            return await rows(store.backend, "SELECT * FROM sessions")

    [before] = await opened_with()
    step = "ALTER TABLE sessions ADD COLUMN rating INTEGER"
    with pytest.raises(TenfoldError, match="nonsense"):
        await opened_with([step, "nonsense"])
    assert len((await opened_with())[0]) == len(before)
    assert [(row[2], row[-1]) for row in await opened_with([step])] == [("kept", None)]
    with pytest.raises(ConfigError, match="Upgrade"):
        await opened_with()


async def test_a_file_that_is_not_a_store_is_left_as_it_is(shop):
    for content in (shop.read_bytes(), b"not a database, but long enough to be read as one" * 5):
        Path("state.db").write_bytes(content)
        with pytest.raises(TenfoldError, match=r"not a (Tenfold store|database)"):
            await store_at("state.db").append("s", 0, UserMessage("x"), ANN)
        assert Path("state.db").read_bytes() == content


def append_when_told():
    store = store_at(sys.argv[1])
    while not Path("go").exists():
        pass
    asyncio.run(store.append(sys.argv[2], 0, UserMessage("x"), ANN))


async def test_processes_may_make_the_store_together(url, store, tmp_path):
    processes = [start_forked(append_when_told, url, number, streams=tmp_path) for number in range(6)]
    Path("go").touch()
    assert [process.join() or process.exitcode for process in processes] == [0] * 6, Path("err").read_text()
    assert len(await store.sessions()) == 6


async def test_one_decision_wins_and_a_run_whose_holder_is_gone_is_unknown(store, kind, monkeypatch):
    monkeypatch.setattr(on_postgres, "IS_ALIVE", "seen > clock_timestamp() - interval '1 hour'")
    ledger = Ledger(store.backend, lambda _: [])
    run = await ledger.add(
        Run(user="ann", attributes={}, workflow="w", arguments={}, risk="", idempotency_key="k"), "s"
    )
    with ledger.holding() as holder:
        racing = (ledger.advance(run, Step("running"), holder=holder) for _ in range(12))
        assert (
            sum(isinstance(each, StaleProposal) for each in await asyncio.gather(*racing, return_exceptions=True)) == 11
        )
        assert (await ledger.get(Run, run.id)).state == "running"
    if kind == "postgres":
        await change(store.backend, "DELETE FROM holders")
    assert [each.state for each in await ledger.find(Run, owner=User("ann", {}), under="s")] == ["unknown"]


async def test_finishing_a_deleted_chats_message_leaves_another_chats_alone(store):
    chats = Chats(store.backend)
    for session in ("old", "new"):
        await chats.create(session, "ann", [])
    await chats.post("old", "First.")
    [stale] = await chats.messages("old")
    await store.delete("old")
    await chats.post("new", "Second.")  # SQLite gives it the number that the first had
    await chats.take(stale, 3)
    await chats.finish(stale)
    assert [(each.text, each.began) for each in await chats.messages("new")] == [("Second.", None)]


async def test_a_models_rate_is_shared_by_all_who_use_the_store(url, store):
    with closing(store_at(url)) as other:
        first, second = SharedValues(store.backend), SharedValues(other.backend)
        waits = [await each.take_turn("m", 1000) for each in (first, second, first)]
        await second.pause("m", 9000)
        assert [round(wait, -3) for wait in (*waits, await first.take_turn("m", 1))] == [0, 1000, 2000, 9000]


async def test_a_store_moves_to_postgres_whole_and_the_agent_cannot_read_it_there(
    tenfold, postgres, tmp_path, open_app
):
    config = build_demo(tmp_path / "shop")
    refund = calls("RunWorkflow", path="/workflows/refund-order", args={"order_id": 1042})
    async with Tenfold(config, model=Script(refund)) as app:
        await app.changes.publish(changed := await edit(app.session(user="ann"), "/products/1", "chestnut", "é"))
        answer = await app.ask("Refund \0 it.")
    tenfold("users", "add", "bob", "--config", config)
    commands = (("sessions", "show", answer.session), ("runs", "list"), ("changes", "list"), ("users", "list"))
    before = [json.loads(tenfold(*each, "--json", "--config", config).stdout) for each in commands]

    config.write_text(f'store = "{(url := postgres.create())}"\n{config.read_text("utf-8")}', "utf-8")
    assert "tenfold store move" in tenfold("doctor", "--model", "openai:m", "--config", config, code=2).stdout
    with take_jobs_lock(Home(config.parent / ".tenfold")):
        assert "Stop it first" in tenfold("store", "move", "--config", config, code=1).stderr
    assert "1 session, 2 runs and changes, and 1 user" in tenfold("store", "move", "--config", config).stdout
    assert "in use already" in tenfold("store", "move", "--config", config, code=2).stderr
    assert [json.loads(tenfold(*each, "--json", "--config", config).stdout) for each in commands] == before
    async with Tenfold(config, model=Script("Refunded.")) as app:
        await app.runs.approve(answer.runs[0])
        assert (await app.session(id=answer.session).ask()).text == "Refunded."
        assert (await app.changes.rollback(changed)).state == "published"
        await app.runs.reject(await request(app, "render-report", report_id=1))

    app = await open_app(url)
    assert await listed(app) == ["/README.md"]
    await refused(app, "QueryData", sql="SELECT * FROM tenfold_store.entries")


async def test_the_manuals_backup_restores_all_and_then_nothing_is_done_twice(tenfold, postgres, tmp_path):
    config = build_demo(tmp_path / "shop")
    config.write_text(f'store = "${{STORE_URL}}"\nworkers = true\n{config.read_text("utf-8")}', "utf-8")
    manual = (Path(__file__).parents[2] / "docs/deploying.md").read_text("utf-8")
    backup, restore = re.findall(r"(?s)```sh\n(.*?)```", manual.partition("## Backing up")[2])

    def run(script):
        (config.parent / ".env").write_text(f"STORE_URL={url}")
        environment = os.environ | {"STORE_URL": url, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        return subprocess.check_output(["sh", "-ec", script], cwd=config.parent, env=environment, text=True)

    url = postgres.create()
    run("true")
    async with Tenfold(config) as app:
        await app.session(user="ann").call("Write", {"path": "/workspace/knowledge/notes.md", "content": "Kept."})
        await app.runs.approve(approved := await request(app, "refund-order", order_id=1042))
        await app._runtime.storage.chats.create("s", "ann", [])
        await app._runtime.storage.chats.post("s", "Pay it.")
    run(backup)
    shutil.rmtree(config.parent / ".tenfold")
    url = postgres.create()
    assert "Rejected 1 run, and dropped 1 message." in run(restore)
    async with Tenfold(config) as app:
        assert (await app.runs.get(approved)).state == "rejected"
        assert "Kept." in (await app.session(user="ann").call("Read", {"path": "/workspace/knowledge/notes.md"})).text
