"""The only connections that can write to a database. They serve a person's decision, and no tool reaches them."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from tenfold.sql.address import Address
from tenfold.sql.tables import Table
from tenfold.tree.values import Row

Select = Callable[[str], Awaitable[list[Row]]]


class Transaction(Protocol):
    """It is rolled back unless it is committed."""

    lock: str  # ends a SELECT whose rows must stay as they are

    async def run(self, statement: str) -> list[Row]: ...

    async def verb(self, verb: str, table: Table) -> str:
        """INSERT or UPDATE, in a form that leaves every other row alone."""

    async def read_text_like(self, other: Select) -> None:
        """Take a date such as 04/03/2024 to mean what it means to another login."""

    async def lock_parents(self) -> bool:
        """Keep the rows that an inserted row refers to from being deleted. Gives whether they could be until now."""

    async def reserve(self, table: Table, row: Mapping[str, object]) -> None:
        """See that the database will not later choose a number that this new row gives."""

    async def commit(self) -> None: ...


def writing(address: Address, seconds: float) -> AbstractAsyncContextManager[Transaction]:
    if isinstance(address, Path):
        from tenfold.sql.dialects.sqlite import writer as sqlite

        return sqlite.writing(address, seconds)

    from tenfold.sql.dialects.postgres import writer as postgres

    return postgres.writing(address, seconds)
