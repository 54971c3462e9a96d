import pytest

from tenfold.engine import Call, Reply, Result
from tenfold.engine.entries import Returned, Routed, UserMessage
from tenfold.tree.context import User
from tests.support.provider import Response, chat

CONFIG = 'model = "openai:big"\nfast_model = "openai:small"\n[limits]\nfast_steps = 2'


async def routes(app, answer):
    return [
        (each.model, each.reason)
        for each in await app._runtime.storage.store.log(answer.session)
        if isinstance(each, Routed)
    ]


@pytest.mark.parametrize(
    ("question", "model"), [("When do we open?", "small"), ("Why did sales fall?", "big"), ("比较两个方案", "big")]
)
async def test_an_easy_question_goes_to_the_fast_model_and_the_log_says_so(agent, provider, question, model):
    provider.respond = lambda body: chat(body["model"])
    answer = await (app := await agent(CONFIG)).ask(question)
    assert (answer.text, answer.model) == (model, f"openai:{model}")
    assert [name for name, _ in await routes(app, answer)] == [f"openai:{model}"]


@pytest.mark.parametrize(
    ("fast", "calls", "why"),
    [(chat(calls=[("List", {})]), 2, "no answer in 2 steps"), (Response(status=404, error={}), 1, "failed")],
)
async def test_the_main_model_takes_over_with_what_was_found(agent, provider, fast, calls, why):
    provider.respond = lambda body: fast if body["model"] == "small" else chat("Nine.")
    answer = await (app := await agent(CONFIG)).ask("When do we open?")
    assert (answer.status, answer.text) == ("done", "Nine.")
    assert [each["model"] for each in provider.requests] == ["small"] * calls + ["big"]
    assert sum(each["role"] == "tool" for each in provider.requests[-1]["messages"]) == (calls if calls > 1 else 0)
    assert why in (await routes(app, answer))[-1][1]


async def test_a_new_question_is_not_lost_to_the_steps_of_the_last(agent, provider):
    app = await agent(CONFIG)
    steps = (Reply("", (Call("c", "List", "{}"),)), Returned(0, Result.of("/")))
    for position, entry in enumerate((UserMessage("Old"), *steps, *steps, steps[0])):
        await app._runtime.storage.store.append("s", position, entry, User(None, {}))
    provider.respond = lambda body: chat(body["messages"][-1]["content"])
    assert (await app.session(id="s").ask("No, stop")).text.endswith("No, stop")
