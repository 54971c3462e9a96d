"""What a mount is, what it is told, and what it gives back. A mount never formats, pages or spills."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from tenfold.engine import Image, Progress, Result
from tenfold.tree.glob import Glob
from tenfold.tree.paths import TreePath
from tenfold.tree.ranking import Ranking
from tenfold.tree.search import Found, Position, Search
from tenfold.tree.values import Row
from tenfold.tree.words import Query
from tenfold.tree.workspace import Workspace


@dataclass(frozen=True, slots=True)
class User:
    """Who a call is made for. The operator has no name."""

    name: str | None
    attributes: Mapping[str, object]


@dataclass(frozen=True, slots=True)
class Limits:
    tokens: int
    rows: int
    query_seconds: float
    export_seconds: float


@dataclass(frozen=True, slots=True)
class Version:
    """`stamp` differs whenever the text does. `key` is the same under every path that leads to that text."""

    key: str
    stamp: str


class Reads(Protocol):
    """What a session has read, so that it cannot overwrite a change that it has not seen."""

    @property
    def changing(self) -> asyncio.Lock:
        """Held from checking a stamp until the new one is recorded."""

    @property
    def root(self) -> "Reads":
        """For a subagent, those of the session that it all began in. Else these."""

    async def stamp(self, key: str) -> str | None: ...

    async def record(self, version: Version) -> None: ...


@dataclass(frozen=True, slots=True)
class Delegated:
    """How a subagent ended. `run` is one that it waits for."""

    status: str
    text: str = ""
    reason: str = ""
    tokens: int = 0
    run: str = ""


# Takes a key and a brief. A key that was given before carries that subagent on.
Delegate = Callable[[str, str], Awaitable[Delegated]]


@dataclass(frozen=True, slots=True)
class Context:
    """Comes with every call."""

    session: str
    user: User
    workspace: Workspace
    limits: Limits
    reads: Reads
    report: Callable[[Progress], None]
    model: str | None = None
    call: str | None = None  # its key in the session's log, which is the same on every attempt
    delegator: Callable[[], Delegate] | None = None


@dataclass(frozen=True, slots=True)
class Item:
    """A line of a listing. A folder's path ends in a slash."""

    path: str
    label: str = ""


@dataclass(frozen=True, slots=True)
class Listing:
    """The items after a cursor. `resume` is the cursor for what follows them, if anything may."""

    items: Sequence[Item]
    total: int | None = None
    resume: str | None = None
    note: str = ""

    @classmethod
    def of(cls, items: Iterable[Item], after: str, note: str = "") -> "Listing":
        """For a folder small enough to know whole."""
        ordered = sorted(items, key=lambda item: item.path)
        return cls([item for item in ordered if item.path > after], len(ordered), note=note)


@dataclass(frozen=True, slots=True)
class Document:
    """Text to read, whole or in chunks, from line `first_line` on. `header` heads each page of it."""

    text: str | AsyncGenerator[str]
    first_line: int = 1
    header: str = ""
    if_empty: str = "This file is empty."
    version: Version | None = None
    image: Image | None = None


class Mount(Protocol):
    """A part of the tree. Paths are whole, and a failure is a TenfoldError that says what to try next."""

    @property
    def root(self) -> TreePath: ...

    async def summary(self, context: Context) -> Item | None:
        """Its line in the listing of /, or None to stay out of it."""

    async def list(self, context: Context, path: TreePath, glob: Glob | None, after: str, limit: int) -> Listing:
        """At least `limit` items after the cursor `after`, where there are that many."""

    async def read(self, context: Context, path: TreePath, line: int) -> Document:
        """The text at `path`. Lines before `line` may be left out."""

    def grep(self, context: Context, path: TreePath, search: Search, after: Position | None) -> AsyncGenerator[Found]:
        """What matches at or under `path`, in an order that `after` can resume."""


@runtime_checkable
class Editable(Protocol):
    """A mount that also takes changes. Each gives a line on what it did."""

    async def edit(self, context: Context, path: TreePath, old: str, new: str) -> str: ...

    async def write(self, context: Context, path: TreePath, content: str) -> str: ...


@dataclass(frozen=True, slots=True)
class Undecided(Result):
    """The result of a call that has done nothing yet, since a person must decide on `run` first."""

    run: str = ""


@runtime_checkable
class Runnable(Protocol):
    """A mount whose files are actions."""

    async def run(self, context: Context, path: TreePath, arguments: Mapping[str, object]) -> Result: ...


@runtime_checkable
class Indexed(Protocol):
    """A mount that ranks some of its files itself."""

    async def rank(self, context: Context, path: TreePath, search: Search, query: Query, most: int) -> Ranking:
        """The best passages of `most` files at or under `path`."""


@runtime_checkable
class Instructive(Protocol):
    """A mount of skills."""

    async def load(self, context: Context, name: str) -> str: ...


@dataclass(frozen=True, slots=True)
class ResultColumn:
    """`kind` says what a value that arrives as text stands for."""

    name: str
    kind: Literal["text", "number", "boolean", "json"] = "text"


@dataclass(frozen=True, slots=True)
class Batch:
    columns: tuple[ResultColumn, ...]
    rows: Sequence[Row]
    note: str = ""
    csv: Sequence[memoryview] = ()  # in place of rows: each as UTF-8 CSV, with a line feed


@runtime_checkable
class Queryable(Protocol):
    """A mount that also answers SQL."""

    @property
    def name(self) -> str: ...

    def query(
        self, context: Context, sql: str, limit: int | None, seconds: float, *, as_csv: bool = False
    ) -> AsyncGenerator[Batch]:
        """The rows of one read-only statement, in at least one batch. With `as_csv`, they may come as that."""


def notes_of(listings: Iterable[Listing]) -> str:
    return " ".join(dict.fromkeys(each.note for each in listings if each.note))
