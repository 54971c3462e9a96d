import asyncio
import json
import time

import pytest

from tenfold import Answer, CallFinished, CallStarted, ConfigError, Progress, TenfoldError, TextDelta
from tenfold.engine import Call, Reply, Usage
from tenfold.engine.tokens import estimate_tokens
from tenfold.store.backend import change
from tests.support.results import ok, refused
from tests.support.scripted import Script

ENDLESS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


def call(tool, **arguments):
    return Reply("", (Call("id", tool, json.dumps(arguments)),), Usage(10, 1))


async def test_a_stream_holds_calls_progress_results_text_and_the_answer(open_app, shop):
    app = await open_app(shop, model=Script(call("Grep", pattern="茶铺"), Reply("Found.", usage=Usage(20, 2))))
    session = app.session()
    events = [event async for event in session.stream("Where?")]
    assert [*dict.fromkeys(map(type, events))] == [CallStarted, Progress, CallFinished, TextDelta, Answer]
    assert events[-3].result.text.startswith("/tenants/2/name:1: 十方茶铺\n")
    assert events[-1] == Answer("Found.", "done", session.id, Usage(30, 3), model="scripted")


async def test_the_prompt_is_fixed_for_a_session_while_the_tools_see_the_live_tree(new_database, open_app):
    database, model = new_database("sqlite", "CREATE TABLE old (a)"), Script("One.", call("List"), "Two.", "New.")
    first = await (await open_app(database.url, model=model)).ask("First")
    database.run("CREATE TABLE new (b)")
    app = await open_app(database.url, model=model)
    await app.session(id=first.session).ask("Second")
    await app.ask("Third")
    assert ["new(b)" in request.system for request in model.requests] == [False, False, False, True]
    assert "/new/" in model.requests[2].messages[-1].results[0].text


@pytest.mark.parametrize(("tables", "seen"), [(3, "t2(id, name)"), (700, " /t699"), (2000, "more: List or Grep")])
async def test_the_map_in_the_prompt_is_bounded(new_database, open_app, tables, seen):
    database = new_database("sqlite", ";".join(f"CREATE TABLE t{n} (id, name)" for n in range(tables)))
    await (await open_app(database.url, model=(model := Script("Hi.")))).ask("Hello")
    assert seen in model.requests[0].system
    assert estimate_tokens(model.requests[0].system) < 6600


async def test_a_session_is_its_users_alone(open_app, shop):
    app = await open_app(shop, model=Script(call("QueryData", sql="SELECT 1", save_to="a.csv"), "Saved.", "Yes."))
    id = (await app.session(user="ann").ask("Save")).session
    operators = (await app.ask("Mine?")).session
    for session in (app.session(user="bob", id=id), app.session(user="ann", id=operators)):
        with pytest.raises(TenfoldError, match="is not"):
            await session.ask("What was said?")
        with pytest.raises(TenfoldError, match="is not"):
            await session.call("List")
    await ok(app.session(id=id), "Read", path="/workspace/a.csv")
    await refused(app, "Read", path="/workspace/a.csv")


async def test_every_call_carries_its_user_with_attributes_from_the_config_and_the_program(open_app, shop, monkeypatch):
    app = await open_app(shop, '[users.ann]\ntenant = 1\nregion = "west"', model=Script("Hi."))
    id = (await app.session(user="ann", attributes={"tenant": 7}).ask("Hello")).session
    seen = []

    async def spy(self, context, *_):
        seen.append((context.session, context.user.name, context.user.attributes))
        raise TenfoldError("seen")

    monkeypatch.setattr("tenfold.tree.tree.Tree.read_document", spy)
    await app.session(id=id).call("Read", {"path": "/x"})
    assert seen == [(id, "ann", {"tenant": 7, "region": "west"})]


async def test_an_interrupt_stops_a_query_and_the_session_goes_on(open_app, shop):
    model = Script(call("QueryData", sql=ENDLESS), "Fine.")
    session = (await open_app(shop, model=model)).session()
    async for event in session.stream("Count for ever"):
        if isinstance(event, CallStarted):
            asyncio.get_running_loop().call_later(0.05, session.interrupt)
    assert event.status == "interrupted"
    assert (await session.ask("Never mind")).text == "Fine."


async def test_a_cancelled_question_can_be_carried_on(open_app, shop):
    session = (
        await open_app(shop, "[limits]\nquery_seconds = 1", model=Script(call("QueryData", sql=ENDLESS), "Too slow."))
    ).session()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(session.ask("Count for ever"), 0.4)
    assert (await session.ask()).text == "Too slow."


async def test_many_sessions_share_one_app(open_app, shop):
    def answer(request):
        last = request.messages[-1]
        return call("Read", path=f"/orders/{last}/id") if isinstance(last, str) else last.results[0].text

    app = await open_app(shop, model=Script(answer))
    ids = [str(n) for n in range(1001, 1041)]
    assert [each.text for each in await asyncio.gather(*(app.session(user=id).ask(id) for id in ids))] == ids


async def test_sessions_past_the_retention_are_deleted_with_their_spills(open_app, shop, tmp_path, monkeypatch):
    app = await open_app(
        shop, "[sessions]\nkeep_days = 30", model=Script(call("Read", path="/" + "错" * 20_000), "a", "b", "c")
    )
    old = await app.session().ask("Old")
    assert list(tmp_path.glob(f"files/.spills/{old.session}/*"))
    now, store = time.time(), app._runtime.storage.store
    for days, kept in ((29, 2), (2, 2)):
        await change(store.backend, "UPDATE sessions SET updated = updated - ?", days * 86_400)
        monkeypatch.setattr(app._runtime.retention, "_pruned", now - 86_400)
        await app.session().ask("New")
        assert len(await store.sessions()) == kept
    assert not list(tmp_path.glob("files/.spills/[!.]*"))

    await app._runtime.storage.chats.create("asked again", "ann", [])
    await app._runtime.storage.chats.post("asked again", "Still there?")
    assert not await store.delete("asked again", if_idle_since=now + 86_400)
    assert not await store.delete((await store.sessions())[1].id, if_idle_since=now - 60)


async def test_bad_arguments_are_refused_before_anything_is_stored(open_app, new_database, tmp_path):
    app = await open_app(new_database("sqlite", "CREATE TABLE t (id integer)").url, model=Script())
    for arguments in ({"id": "../x"}, {"user": ""}, {"attributes": {"a": object()}}):
        with pytest.raises(ConfigError):
            app.session(**arguments)
    with pytest.raises(ConfigError):
        await app.ask(" ")
    with pytest.raises(TenfoldError, match="no question"):
        await app.ask()
    assert not (tmp_path / ".tenfold").exists()


async def test_a_stream_left_open_is_an_error_and_not_a_hang(open_app, shop):
    session = (await open_app(shop, model=Script("One.", "Two."))).session()
    await anext(stream := session.stream("First"))
    with pytest.raises(TenfoldError, match="still open"):
        await session.ask("Second")
    await stream.aclose()
    assert (await session.ask("Second")).text == "Two."
