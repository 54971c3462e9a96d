"""A session's log as its user sees it, and as a stream of server-sent events that resumes from any of them."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel

from tenfold.engine import Entry, Reply, Stopped
from tenfold.engine.entries import Returned, UserMessage
from tenfold.hosts.server.caller import Caller
from tenfold.hosts.server.markdown import render
from tenfold.proposals.records import Change, Run
from tenfold.store.backend import StoreError

LOOK_SECONDS = 1
FRAME_SECONDS = 0.08
PULSE_SECONDS = 15
LONGEST_SECONDS = 300  # After this the client connects again.


class Call(BaseModel):
    name: str
    arguments: str


class Event(BaseModel):
    """An entry of the log. A result is of call number `call` of the last reply."""

    position: int
    type: Literal["question", "reply", "result", "stopped"]
    text: str
    html: str | None = None
    calls: list[Call] | None = None
    call: int | None = None
    is_error: bool | None = None
    status: str | None = None


class Standing(BaseModel):
    """How a session stands. What waits is in `queued` (messages), and in `runs` and `changes` (their ids)."""

    status: str
    title: str
    queued: list[str]
    runs: list[str]
    changes: list[str]


async def events_of(log: Sequence[Entry], start: int = 0, files_url: str = "/api/files") -> list[Event]:
    return await asyncio.to_thread(list, _events(log, start, files_url))  # some Markdown takes seconds


def _events(log: Sequence[Entry], start: int, files_url: str) -> Iterator[Event]:
    for position, entry in enumerate(log, start):
        match entry:
            case UserMessage(text):
                yield Event(position=position, type="question", text=text)
            case Reply(text, calls):
                made = [Call(name=call.name, arguments=call.arguments) for call in calls]
                yield Event(position=position, type="reply", text=text, html=render(text, files_url), calls=made)
            case Returned(call, result):
                yield Event(position=position, type="result", text=result.text, call=call, is_error=result.is_error)
            case Stopped(status, reason):
                yield Event(position=position, type="stopped", text=reason, status=status)


async def standing_of(caller: Caller, session: str) -> Standing | None:
    internals = caller.internals
    if not (chat := await internals.chats.get(session)):
        return None
    messages = await internals.chats.messages(session) if chat.is_working else []
    runs = await internals.ledger.waiting_for(Run, session)
    changes = await internals.ledger.waiting_for(Change, session)
    queued = [each.text for each in messages if each.text and each.began is None and not each.is_stopped]
    return Standing(status=chat.status, title=chat.record.title, queued=queued, runs=[*runs], changes=[*changes])


async def stream(caller: Caller, session: str, position: int, *, follow: bool) -> AsyncIterator[str]:
    """Yield the entries from `position` on, and between them the session's standing and the reply being written."""
    began = pulsed = time.monotonic()
    looked, shown, draft = 0.0, None, ""
    yield "retry: 1000\n\n"
    with caller.service.live.watching(session) as queue, suppress(StoreError):
        while time.monotonic() < began + LONGEST_SECONDS:
            updates = [queue.get_nowait() for _ in range(queue.qsize())]
            if time.monotonic() > looked + LOOK_SECONDS or any(each.keys() <= {"n"} for each in updates):
                looked = time.monotonic()
                if not await caller.log_in_again():
                    return
                standing = await standing_of(caller, session)  # Read first, so no entry follows an idle standing.
                if log := await caller.internals.store.log(session, position):
                    for event in await events_of(log, position):
                        yield f"id: {event.position}\n{_sent(event.type, event.model_dump(exclude_none=True))}"
                    position, draft = position + len(log), ""
                if standing and standing != shown:
                    yield _sent("standing", (shown := standing).model_dump())
                if not standing or not (follow or standing.status == "working"):
                    return
            if written := [each for each in updates if each.get("at", -1) >= position]:
                for each in written:
                    draft = "" if each.get("void") else draft + each["text"]
                yield _sent("draft", {"text": draft, "html": await asyncio.to_thread(render, draft)})
            for text, done, total in [each["progress"] for each in updates if "progress" in each][-1:]:
                yield _sent("progress", {"text": text, "done": done, "total": total})
            if time.monotonic() > pulsed + PULSE_SECONDS:  # A proxy would close a silent stream.
                pulsed = time.monotonic()
                yield ":\n\n"
            await asyncio.sleep(FRAME_SECONDS)


def _sent(name: str, data: Any) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"
