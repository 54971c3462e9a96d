"""A turn that is refused for what it holds does not take the rest of its session with it."""

import json

import pytest

from tenfold.engine import Reply, Stopped
from tenfold.engine.entries import UserMessage
from tenfold.tree.context import User
from tests.models.test_adapters import USE, output_message, text_block
from tests.support.provider import Response, chat, chunk, error, messages, responses


def claude(text):
    return messages(text_block(text))


def gpt(text):
    return responses(output_message(text))


FAILED = {"type": "response.failed", "response": {"error": {"code": "bio_policy", "message": "No."}}}
REFUSALS = {
    "claude": ("anthropic", claude, lambda: messages(text_block("Well"), stop="refusal")),
    "claude's filter": ("anthropic", claude, lambda: error(400, "Output blocked by content filtering policy")),
    "chat": ("openai:m", chat, lambda: chat(finish="content_filter")),
    "azure": ("openai:m", chat, lambda: error(400, "The response was filtered.", code="content_filter")),
    "responses": ("openai:gpt", gpt, lambda: responses(incomplete="content_filter")),
    "in a stream": ("openai:gpt", gpt, lambda: Response([FAILED])),
    "as forbidden": ("openai:gpt", gpt, lambda: error(403, "No.", code="cyber_policy")),
    "gemini": ("gemini", chat, lambda: Response([chunk(finish="content_filter: PROHIBITED_CONTENT")])),
    "deepseek": ("deepseek", chat, lambda: error(400, "Content Exists Risk")),
    "qwen": ("qwen", chat, lambda: error(400, "No.", code="data_inspection_failed")),
}


@pytest.mark.parametrize("name", REFUSALS)
async def test_questions_after_a_refusal_are_sent_without_it(connect, provider, name):
    model, answer, refusal = REFUSALS[name]
    provider.respond = lambda body: refusal() if "forbidden" in json.dumps(body) else answer("Yes.")
    app = await connect(model)
    answers = [await app.ask(question) for question in ("First", "forbidden", "forbidden too", "Last")]
    assert [each.status for each in answers] == ["done", "failed", "failed", "done"]
    assert len(provider.requests) == 4
    assert "First" in json.dumps(provider.requests[-1])


async def test_a_refused_result_goes_with_its_turn_and_its_effects_are_mentioned(agent, provider, keys, files):
    (files / "a.txt").write_text("forbidden")
    write = USE | {"name": "Write", "input": {"path": "/workspace/b.txt", "content": "b"}}
    provider.queue += [messages(write), messages(USE | {"input": {"path": "/workspace/a.txt"}})]
    provider.queue += [messages(stop="refusal"), claude("Yes.")]
    app = await agent(model="anthropic")
    assert [(await app.ask(question)).status for question in ("Go", "Next")] == ["failed", "done"]
    before, after = map(json.dumps, provider.requests[-2:])
    assert ("forbidden" in before, "forbidden" in after, "not undone" in after) == (True, False, True)


@pytest.mark.parametrize(
    "reason",
    [
        "The model declined to answer.",
        "The provider's content filter withheld the answer.",
        "api.deepseek.com answered 400: Content Exists Risk",
    ],
)
async def test_a_session_that_the_first_release_left_refused_goes_on(connect, provider, reason):
    app = await connect("anthropic", claude("Yes."))
    refused = (UserMessage("forbidden"), Stopped("failed", reason), UserMessage("Hello?"), Stopped("failed", reason))
    for position, entry in enumerate((UserMessage("First"), Reply("One."), Stopped("done"), *refused)):
        await app._runtime.storage.store.append("s", position, entry, User(None, {}))
    assert (await app.session(id="s").ask("Last")).text == "Yes."
    sent = json.dumps(provider.requests[0])
    assert ("One." in sent, "forbidden" in sent) == (True, False)


async def test_a_question_that_failed_for_another_reason_stays(connect, provider):
    app = await connect("openai:m", error(400, "Unknown field"), chat("Yes."))
    await app.ask("First")
    await app.ask("Last")
    assert "First" in json.dumps(provider.requests[-1])
