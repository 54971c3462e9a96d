"""A transaction on `publish_url`, for PostgreSQL."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import psycopg

from tenfold.errors import TenfoldError
from tenfold.mounts.database.address import PostgresAddress
from tenfold.mounts.database.postgres.connections import EXACT_FLOATS, connect, rows_of
from tenfold.mounts.database.tables import Table
from tenfold.tree.values import Row


@dataclass
class _Transaction:
    connection: psycopg.AsyncConnection[Any]
    lock: str = " FOR UPDATE"

    async def run(self, statement: str) -> list[Row]:
        try:
            result = (await self.connection.execute(statement.encode())).pgresult
        except psycopg.Error as error:
            words = (error.diag.message_primary or str(error), error.diag.message_detail)
            raise TenfoldError(f"The database said: {'. '.join(filter(None, words)).rstrip('.')}.") from None
        return rows_of(result) if result else []

    async def verb(self, verb: str, table: Table) -> str:
        return verb

    async def commit(self) -> None:
        await self.run("COMMIT")


@asynccontextmanager
async def writing(address: PostgresAddress, seconds: float) -> AsyncIterator[_Transaction]:
    transaction, limit = _Transaction(await connect(address)), max(1, round(seconds * 1000))
    # Should this process freeze, the server ends its hold on the row.
    settings = (f"statement_timeout = {limit}", f"idle_in_transaction_session_timeout = {limit + 60_000}", EXACT_FLOATS)
    try:
        await transaction.run("; SET LOCAL ".join(["BEGIN ISOLATION LEVEL READ COMMITTED", *settings]))
        yield transaction
    finally:
        await transaction.connection.close()
