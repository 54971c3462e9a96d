"""The evidence for an answer, as a program gets it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Citation:
    """A path that an answer cites. It is `seen` if a result in the session showed it, or a query read that table."""

    path: str
    seen: bool


@dataclass(frozen=True, slots=True)
class Query:
    """A query that ran. `database` is as the call named it, and `doubts` are the `[Check:` lines of its result."""

    sql: str
    database: str | None = None
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Evidence:
    """What an answer rests on. That a figure was found in a result does not make it correct.

    `found` has the figures, as written, that are in a result or a question, and `unsupported` has the others.
    `queries` and `definitions` are those that were used for this question. `gaps` says what could not be checked.
    """

    citations: tuple[Citation, ...] = ()
    found: tuple[str, ...] = ()
    unsupported: tuple[str, ...] = ()
    queries: tuple[Query, ...] = ()
    definitions: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()

    @property
    def unseen(self) -> tuple[str, ...]:
        return tuple(citation.path for citation in self.citations if not citation.seen)
