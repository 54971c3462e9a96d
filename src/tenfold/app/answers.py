"""What a program gets back from a session: an answer, its history, and its line in a list."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tenfold.app.evidence.records import Citation, Evidence, Query
from tenfold.engine import Entry, Usage
from tenfold.engine.entries import Status, UserMessage
from tenfold.engine.state import State
from tenfold.store.sessions import UNFINISHED, SessionRecord


@dataclass(frozen=True, slots=True)
class Answer:
    """How a question ended. `session` is the id to continue with, and `reason` says why it failed or waits.

    `files` are those that were made or changed on the way, such as /workspace/chart.png. `runs` and `changes` are the
    ids of this session's that wait for a person. `model` is the one that answered. `usage` counts the question's own
    calls of the model, and `total_usage` adds those of its subagents and batches. `evidence` is what the text rests on.
    """

    text: str
    status: Status
    session: str
    usage: Usage
    reason: str = ""
    files: tuple[str, ...] = ()
    runs: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()
    model: str = ""
    total_usage: Usage = field(default_factory=Usage, compare=False)  # An Answer made without it is still equal.
    evidence: Evidence = field(default=Evidence(), compare=False)

    @property
    def citations(self) -> tuple[Citation, ...]:
        """Each path that the text cites, and whether a result in this session showed it."""
        return self.evidence.citations

    @property
    def unsupported(self) -> tuple[str, ...]:
        """Each figure of the text, as written, that is in no result and no question."""
        return self.evidence.unsupported

    @property
    def queries(self) -> tuple[Query, ...]:
        """The queries that ran for this question, each with any doubts about it."""
        return self.evidence.queries

    @property
    def definitions(self) -> tuple[str, ...]:
        """The paths of the definitions that were queried or read for this question."""
        return self.evidence.definitions


@dataclass(frozen=True, slots=True)
class Turn:
    """A question, and its answer if it has one. `status` is as in an Answer, or else "unfinished"."""

    question: str
    answer: str
    status: str
    evidence: Evidence = field(default=Evidence(), compare=False)


@dataclass(frozen=True, slots=True)
class SessionSummary:
    """A stored session. Its title is the start of its first question, and its status is that of its last."""

    id: str
    title: str
    status: str
    user: str | None
    created: datetime
    updated: datetime

    @classmethod
    def of(cls, record: SessionRecord) -> "SessionSummary":
        created, updated = (datetime.fromtimestamp(seconds, UTC) for seconds in (record.created, record.updated))
        return cls(record.id, record.title, record.status, record.user.name, created, updated)


def turns_in(log: Iterable[Entry], evidence: Mapping[int, Evidence]) -> Iterator[Turn]:
    """Yield every question, also those that the model now sees only as a summary. `evidence` is by log position."""
    state, turn, latest = State(), None, Evidence()
    for position, entry in enumerate(log):
        latest = evidence.get(position, latest)
        if isinstance(entry, UserMessage) and turn:
            yield turn
        state.apply(entry)
        # What comes between a stop and the next question, such as a new prompt, is no part of either.
        if isinstance(entry, UserMessage) or (turn and state.stopped):
            status = state.stopped.status if state.stopped else UNFINISHED
            text, its_evidence = (state.answer.text, latest) if state.answer else ("", Evidence())
            turn = Turn(state.question, text, status, its_evidence)
    if turn:
        yield turn
