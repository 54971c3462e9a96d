"""Dropping images changes what Claude's thinking was bound to."""

import hashlib
import json

from PIL import Image

from tenfold.engine import replay
from tenfold.engine.entries import Image as ImageBlock
from tests.models.test_adapters import THINKING, USE, text_block
from tests.support.provider import chat, error, messages

UNBOUND = (
    "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation."
)


def signature_of(earlier):
    text = json.dumps(earlier).replace(', "cache_control": {"type": "ephemeral"}', "")
    return hashlib.sha256(text.encode()).hexdigest()


def thinking_in(body):
    """For each block of thinking, whether it follows just what it was signed after."""
    turns = body["messages"]
    return [
        block["signature"] == signature_of(turns[:index])
        for index, turn in enumerate(turns)
        for block in turn["content"]
        if block["type"] == "thinking"
    ]


def look(name):
    return USE | {"input": {"path": f"/workspace/{name}.png"}}


async def test_thinking_fits_its_prefix_after_images_are_dropped(agent, provider, keys, files):
    Image.new("RGB", (30, 20)).save(files / "a.png")
    steps = [look("a"), look("a"), look("a"), text_block("Seen."), text_block("Yes.")]

    def respond(body):
        if not all(thinking_in(body)):
            return error(400, UNBOUND)
        if json.dumps(body).count('"type": "image"') > 1:
            return error(400, "Too many images in one request")
        return messages(THINKING | {"signature": signature_of(body["messages"])}, steps.pop(0))

    provider.respond = respond
    answer = await (app := await agent(model="anthropic")).ask("Look")
    assert answer.text == "Seen."
    assert (await (await agent(model="anthropic")).session(id=answer.session).ask("Sure?")).text == "Yes."
    assert [json.dumps(body).count('"type": "image"') for body in provider.requests] == [0, 1, 2, 0, 1, 1]
    assert [len(thinking_in(body)) for body in provider.requests] == [0, 1, 2, 0, 1, 2]

    replayed = [request for request, _ in replay(await app._runtime.storage.store.log(answer.session))]
    assert [repr(request).count(f"{ImageBlock.__name__}(") for request in replayed] == [0, 1, 0, 1, 1]


async def test_the_next_model_gets_the_images_that_the_last_did_not_take(agent, provider, files):
    Image.new("RGB", (30, 20)).save(files / "a.png")
    provider.queue += [chat(calls=[("Read", look("a")["input"])]), error(400, "Images are not supported")]
    provider.queue += [chat("I cannot see it."), chat("It is black.")]
    session = (await (await agent(model="openai:blind")).ask("Look")).session
    await (await agent(model="openai:sighted")).session(id=session).ask("Look again")
    assert ["image_url" in str(body) for body in provider.requests] == [False, True, False, True]


async def test_thinking_that_the_api_disowns_is_left_out(connect, provider):
    app = await connect("anthropic", messages(THINKING, USE), error(400, UNBOUND), messages(text_block("Done.")))
    assert (await app.ask("Go")).text == "Done."
    assert provider.requests[-1]["messages"][1]["content"] == [USE]
