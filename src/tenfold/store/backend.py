"""What the store needs of a database. Its SQL is written once, in what SQLite and Postgres both take."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from tenfold.errors import TenfoldError

T = TypeVar("T")


class StoreError(TenfoldError):
    """The store cannot be used just now. A write that raises this may or may not have been made."""


class Sql(Protocol):
    """Values stand as `?`, and `now()` is the database's clock, in seconds."""

    def execute(self, sql: str, values: Sequence[Any] = (), /) -> Any: ...

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> Any: ...


class StoreBackend(Protocol):
    """Work runs in a thread, and may be run again if its connection breaks before the commit."""

    @property
    def exists(self) -> bool:
        """Whether the store has been made. A command that only reads checks this, so that it makes no file."""

    async def read(self, work: Callable[[Sql], T]) -> T: ...

    async def write(self, work: Callable[[Sql], T], *, durable: bool = False, alone: bool = False) -> T:
        """Do the work in a transaction. A `durable` one survives a power cut, and those that are `alone` take turns."""

    async def scrub(self) -> None:
        """Leave as little as possible of what was deleted."""

    def holding(self) -> AbstractContextManager[str]:
        """Give a new holder's name. After `hold`, `is_held` is true of it until this block or its process ends."""

    def hold(self, sql: Sql, name: str) -> None: ...

    def is_held(self, sql: Sql, name: str) -> bool: ...

    def close(self) -> None: ...


async def rows(backend: StoreBackend, select: str, *values: object) -> list[Any]:
    return await backend.read(lambda sql: sql.execute(select, values).fetchall()) if backend.exists else []


async def change(backend: StoreBackend, statement: str, *values: object) -> int:
    """Run one statement, and give the number of rows that it changed."""
    return await backend.write(lambda sql: int(sql.execute(statement, values).rowcount))
