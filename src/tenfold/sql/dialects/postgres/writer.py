"""A transaction on `publish_url`, for PostgreSQL."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg import sql

from tenfold.errors import TenfoldError
from tenfold.sql.dialects.postgres.address import PostgresAddress
from tenfold.sql.dialects.postgres.connections import connect, encoded, exact_text, rows_of
from tenfold.sql.dialects.returning import ReturningTransaction
from tenfold.sql.dialects.standard import qualified
from tenfold.sql.tables import Table, quote_text
from tenfold.tree.values import Row

WIDEST_GAP = 1_000_000
_STYLES = ("DateStyle", "IntervalStyle", "lc_monetary", "TimeZone")
# The one that a column owns, or that its default calls.
_SEQUENCE = """
SELECT seqrelid::bigint, seqincrement, nextval(seqrelid), CASE WHEN seqincrement > 0 THEN seqmax ELSE seqmin END
FROM pg_sequence WHERE seqrelid = coalesce(pg_get_serial_sequence({table}, {column})::regclass, (
  SELECT max(refobjid) FROM pg_attribute JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
  JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid AND refclassid = 'pg_class'::regclass
  WHERE attrelid = {table}::regclass AND attname = {column} AND refobjid <> attrelid
    AND pg_get_expr(adbin, adrelid) LIKE 'nextval(%::regclass)'
))
"""


@dataclass
class _Transaction(ReturningTransaction):
    connection: psycopg.AsyncConnection[Any]

    async def run(self, statement: str) -> list[Row]:
        try:
            result = (await self.connection.execute(encoded(statement))).pgresult
        except psycopg.Error as error:
            words = (error.diag.message_primary or str(error), error.diag.message_detail)
            raise TenfoldError(f"The database said: {'. '.join(filter(None, words)).rstrip('.')}.") from None
        return rows_of(result) if result else []

    async def read_text_like(self, other: Callable[[str], Awaitable[list[Row]]]) -> None:
        [values] = await other("SELECT " + ", ".join(f"current_setting('{name}')" for name in _STYLES))
        styles = dict(zip(_STYLES, map(str, values), strict=True))
        if styles["DateStyle"].startswith("ISO"):  # then a time has its offset, and triggers can keep their zone
            del styles["TimeZone"]
        await self.run("; ".join(f"SET LOCAL {name} = {quote_text(value)}" for name, value in styles.items()))

    async def lock_parents(self) -> bool:
        """Run any deferred checks of foreign keys. Such a check locks the parent row, and needs no right to do so."""
        await self.run("SET CONSTRAINTS ALL IMMEDIATE")
        return True

    async def reserve(self, table: Table, row: Mapping[str, object]) -> None:
        """Advance a sequence by taking numbers, since setting it could turn it back under another writer."""
        for column in table.named(tuple(row)):
            if column.defaulted and column.kind == "integer" and row[column.name] is not None:
                names = {"table": qualified(table.id), "column": column.name}
                quoted = {key: sql.quote(each, self.connection) for key, each in names.items()}
                found = await self.run(_SEQUENCE.format(**quoted))
                for sequence, step, taken, end in ([int(str(each)) for each in values] for values in found):
                    # No more than half of what is left, or one row could use it up.
                    steps = (int(str(row[column.name])) - taken) // step
                    if steps > min(WIDEST_GAP, (end - taken) // step // 2):
                        raise TenfoldError(f"Its {column.name} is far past the next in its sequence. Have it left out.")
                    await self.run(f"SELECT max(nextval({sequence})) FROM generate_series(1, {max(steps, 0)})")


@asynccontextmanager
async def writing(address: PostgresAddress, seconds: float) -> AsyncIterator[_Transaction]:
    transaction, limit = _Transaction(await connect(address)), max(1, round(seconds * 1000))
    # Should this process freeze, the server ends its hold on the row.
    settings = (f"statement_timeout = {limit}", f"idle_in_transaction_session_timeout = {limit + 60_000}")
    try:
        opening = ["BEGIN ISOLATION LEVEL READ COMMITTED", *settings, *exact_text(transaction.connection)]
        await transaction.run("; SET LOCAL ".join(opening))
        yield transaction
    finally:
        await transaction.connection.close()
