"""The state of a session, and the two pure functions of it: what happens next, and what the model sees.

The state is a fold over the log. `apply` is the only thing that changes it, takes any entry in any order,
and reads no clock, so two processes with one log agree to the byte. Folding as entries arrive keeps the
cost of a step flat as the log grows.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace

from .entries import (
    Call,
    Compaction,
    Entry,
    LastStep,
    Reply,
    Result,
    Returned,
    Setup,
    Started,
    Status,
    Stopped,
    Text,
    Usage,
    UserMessage,
    Waiting,
)
from .ports import Exchange, Request
from .tokens import estimate_tokens

NO_RESULT = Result.of("This call has no result.", is_error=True)
IMAGE_TOKENS = 1600
SUMMARY_POSITION = -1  # before every entry


@dataclass(frozen=True, slots=True)
class Pending:
    """A call of the latest reply that has no result yet, with the last entry about it."""

    number: int
    call: Call
    key: str
    last: Started | Waiting | None = None


class State:
    def __init__(self, log: Iterable[Entry] = ()) -> None:
        self.length = 0
        self.setup = Setup("", "", ())
        self.stopped: Stopped | None = None  # the last entry, if it is a stop

        # The conversation, and for each message its position in the log and the model that wrote it.
        self.messages: list[str | Exchange] = []
        self.positions: list[int] = []
        self._authors: list[str] = []
        self._example: list[str | Exchange] = []
        self._call_ids: set[str] = set()
        self.pending: dict[int, Pending] = {}
        self.pinned: list[str] = []
        self.context_tokens = 0

        # The current turn.
        self.question = ""
        self.question_position = 0
        self.answer: Reply | None = None
        self.steps = 0
        self.usage = Usage()
        self.last_step = False

        for entry in log:
            self.apply(entry)

    def apply(self, entry: Entry) -> None:
        match entry:
            case Setup():
                self._change_setup(entry)
            case UserMessage(text) if text.strip():
                self.question, self.question_position = text, self.length
                self.answer, self.steps, self.usage, self.last_step = None, 0, Usage(), False
                self._add(text)
            case LastStep(text) if text.strip():
                self.last_step = True
                self._add(text)
            case Reply() if self.messages:
                self._add_reply(entry)
            case Started(number) | Waiting(number) if number in self.pending:
                self.pending[number] = replace(self.pending[number], last=entry)
            case Returned(number, result) if number in self.pending:
                self._add_result(number, result)
            case Compaction():
                self._compact(entry)
        self.stopped = entry if isinstance(entry, Stopped) else None
        self.length += 1

    def copy(self) -> State:
        """Far quicker than folding a long log again."""
        other = State()
        vars(other).update({name: copy(value) for name, value in vars(self).items()})
        return other

    def request(self) -> Request:
        messages = (*self._example, *self.messages)
        return Request(self.setup.system, self.setup.tools, messages, allow_calls=not self.last_step)

    def _add(self, message: str | Exchange) -> None:
        self.pending = {}
        self.messages.append(message)
        self.positions.append(self.length)
        self._authors.append(self.setup.model)
        self.context_tokens += message_tokens(message)

    def _add_reply(self, reply: Reply) -> None:
        self.steps += 1
        self.usage += reply.usage
        calls = tuple(self._sendable(call, number) for number, call in enumerate(reply.calls))
        if reply.text.strip() or calls:
            self._add(Exchange(replace(reply, calls=calls), (NO_RESULT,) * len(calls)))
        if reply.usage.input:  # the provider's count beats an estimate
            self.context_tokens = reply.usage.input + reply.usage.output
        self.answer = reply if self.last_step or not calls else None
        self.pending = {
            number: Pending(number, replace(call, id=calls[number].id), f"{self.length}.{number}")
            for number, call in enumerate(() if self.answer else reply.calls)
        }

    def _sendable(self, call: Call, number: int) -> Call:
        """Providers reuse ids, omit them, and cut arguments short, yet refuse all three in a request."""
        call_id, attempt = call.id, 0
        while not call_id or call_id in self._call_ids:
            call_id, attempt = f"call_{self.length}_{number + attempt}", attempt + 1
        self._call_ids.add(call_id)
        return Call(call_id, call.name or "unnamed", "{}" if call.parse() is None else call.arguments)

    def _add_result(self, number: int, result: Result) -> None:
        del self.pending[number]
        exchange = self.messages[-1]
        assert isinstance(exchange, Exchange)
        results = (*exchange.results[:number], result, *exchange.results[number + 1 :])
        self.messages[-1] = replace(exchange, results=results)
        self.context_tokens += _result_tokens(result)
        if result.pinned and result.text not in self.pinned:
            self.pinned.append(result.text)

    def _change_setup(self, setup: Setup) -> None:
        self.setup = setup
        self._example = State(setup.example).messages
        self._call_ids |= {call.id for entry in setup.example if isinstance(entry, Reply) for call in entry.calls}
        self._prefix_changed()

    def _compact(self, compaction: Compaction) -> None:
        cut = bisect_left(self.positions, compaction.keep_from)
        if not compaction.text.strip() or not cut or (self.pending and cut == len(self.messages)):
            return
        self.messages[:cut] = [compaction.text]
        self.positions[:cut] = [SUMMARY_POSITION]
        self._authors[:cut] = [""]
        self.usage += compaction.usage
        self._prefix_changed()

    def _prefix_changed(self) -> None:
        for index, message in enumerate(self.messages):
            if isinstance(message, Exchange):
                # One model's opaque fields mean nothing to another, and may not be its to read.
                opaque = message.reply.opaque if self._authors[index] == self.setup.model else ""
                self.messages[index] = Exchange(replace(message.reply, opaque=opaque), message.results, True)
        tools = "".join(f"{tool.name} {tool.description} {tool.input_schema}" for tool in self.setup.tools)
        self.context_tokens = sum(map(message_tokens, (self.setup.system, tools, *self.request().messages)))


@dataclass(frozen=True, slots=True)
class RunCalls:
    calls: tuple[Pending, ...]


@dataclass(frozen=True, slots=True)
class CallModel:
    pass


@dataclass(frozen=True, slots=True)
class Stop:
    status: Status


def next_action(state: State) -> RunCalls | CallModel | Stop:
    """Decide what happens next from the log alone."""
    if state.pending:
        return RunCalls(tuple(state.pending.values()))
    if state.answer:
        return Stop("over_budget" if state.last_step or state.answer.truncated else "done")
    return CallModel() if state.question else Stop("done")


def replay(log: Iterable[Entry]) -> Iterator[tuple[Request, Reply]]:
    """Rebuild the request that led to each reply in the log."""
    state = State()
    for entry in log:
        if isinstance(entry, Reply):
            yield state.request(), entry
        state.apply(entry)


def message_tokens(message: str | Exchange) -> int:
    if isinstance(message, str):
        return estimate_tokens(message)
    written = message.reply.text + "".join(call.name + call.arguments for call in message.reply.calls)
    return estimate_tokens(written) + sum(map(_result_tokens, message.results))


def _result_tokens(result: Result) -> int:
    return sum(estimate_tokens(part.text) if isinstance(part, Text) else IMAGE_TOKENS for part in result.content)
