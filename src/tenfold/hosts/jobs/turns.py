"""Answer a session's messages, one at a time and in order. Killed at any point, it can be done again."""

import time
from contextlib import aclosing

from opentelemetry.trace import Span

from tenfold.app.answers import Answer
from tenfold.app.runtime import Runtime
from tenfold.app.session import Session
from tenfold.engine import CallFinished, CallStarted, Entry, Progress, Retry, Stopped, TextDelta
from tenfold.engine.entries import UserMessage
from tenfold.engine.ports import Event
from tenfold.engine.state import State
from tenfold.errors import Conflict, TenfoldError
from tenfold.hosts.bots.replies import reply
from tenfold.hosts.jobs import telemetry
from tenfold.hosts.jobs.live import Live
from tenfold.store.backend import StoreError
from tenfold.store.chats import Chat, Message
from tenfold.tree.context import Context

RIGHTS_CHANGED = "Your rights have changed since this session began. Start a new one."


class Turn(Session):
    """One message's."""

    def __init__(self, runtime: Runtime, live: Live, chat: Chat, message: Message) -> None:
        super().__init__(runtime, chat.record.id, chat.record.user.name, None)
        self.message = message
        self._live, self._scope = live, chat.scope
        self._state = State()
        self._is_stopped, self._is_asked = message.is_stopped, False
        self._calls: dict[str, Span] = {}

    def interrupt(self) -> None:
        self._is_stopped = True
        super().interrupt()

    async def take(self) -> None:
        runtime, message, began = self._runtime, self.message, time.monotonic()
        if message.began is None and message.is_stopped:
            return await runtime.storage.chats.finish(message)
        log = await runtime.storage.store.log(self.id)
        self._state = state = State(log)
        if message.began is None:
            await runtime.storage.chats.take(message, len(log))
        since = [] if message.began is None else log[message.began :]
        question = None if any(isinstance(entry, UserMessage) for entry in since) else message.text
        if question or (state.question and not (since and state.stopped)):
            await self._answer(question)
        if state.stopped and (owner := self._user.name):
            side = await runtime.storage.store.side_usage(self.id, state.question_position)
            await runtime.storage.usage.record_turn(self.id, owner, state, side)
            counts = dict(steps=state.steps, input_tokens=state.usage.input, output_tokens=state.usage.output)
            seconds = round(time.monotonic() - began, 3)
            telemetry.event("turn ended", session=self.id, status=state.stopped.status, seconds=seconds, **counts)
        if message.reply_to:
            await reply(runtime.config.bots, message.reply_to, state)
        return await runtime.storage.chats.finish(message)

    async def _answer(self, question: str | None) -> None:
        try:
            async with aclosing(self.stream(question)) as events:
                async for event in events:
                    self._show(event)
        except (StoreError, Conflict):
            raise
        except Exception as error:  # such as a database that is down. It would fail again, so its user is told.
            telemetry.log.exception("A turn failed", extra={"fields": {"session": self.id}})
            if question and not self._is_asked:
                await self._append(self._state.length, UserMessage(question))
            reason = str(error) if isinstance(error, TenfoldError) else f"An internal error ({type(error).__name__})."
            await self._append(self._state.length, Stopped("failed", reason))
        finally:
            for span in self._calls.values():
                span.end()

    async def _stored(self) -> State:
        return self._state.copy()

    async def _load(self) -> Context:
        """Its owner's rights may have changed while the message waited."""
        runtime, context = self._runtime, await super()._load()
        is_admitted = await runtime.storage.accounts.admit(context.user.name or "")
        if not is_admitted or runtime.storage.ledger.scope_of(context.user.attributes) != self._scope:
            raise TenfoldError(RIGHTS_CHANGED)
        return context

    async def _append(self, position: int, entry: Entry) -> None:
        await super()._append(position, entry)
        self._state.apply(entry)
        self._is_asked |= isinstance(entry, UserMessage)
        self._live.tell(self.id)
        if self._is_stopped:
            super().interrupt()

    def _show(self, event: Event | Answer) -> None:
        match event:
            case TextDelta(text):
                self._live.tell(self.id, at=self._state.length, text=text)
            case Retry():
                self._live.tell(self.id, at=self._state.length, void=True)
            case Progress(text, done, total):
                self._live.tell(self.id, progress=[text[:200], done, total])
            case CallStarted(call):
                is_known = call.name in self._runtime.agents.tools.names  # else it is the model's own text
                self._calls[call.id] = telemetry.tracer.start_span(call.name if is_known else "unknown tool")
            case CallFinished(call, result) if span := self._calls.pop(call.id, None):
                span.set_attribute("tenfold.is_error", result.is_error)
                span.end()
