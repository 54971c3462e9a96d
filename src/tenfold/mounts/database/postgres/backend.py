"""PostgreSQL behind the Backend seam. Every value is the server's own text, taken by position."""

import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING, Literal

from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGresult

from tenfold.mounts.database.address import PostgresAddress
from tenfold.mounts.database.backend import Cause, QueryError, too_slow
from tenfold.mounts.database.postgres import catalog
from tenfold.mounts.database.postgres.connections import Pool
from tenfold.mounts.database.postgres.functions import Functions
from tenfold.mounts.database.prefilter import Prefilter
from tenfold.mounts.database.tables import Column, Table, quote, quote_text
from tenfold.tree.mount import Batch, ResultColumn
from tenfold.tree.values import Row, Value, value_text

if TYPE_CHECKING:
    from tenfold.mounts.database.postgres.guard import Guard

CATALOG_SECONDS = 60
NO_JIT = "jit = off"  # compiling a wide search takes longer than running it

_RESULT_KINDS: dict[int, Literal["number", "boolean", "json"]] = {
    **dict.fromkeys((20, 21, 23, 700, 701, 1700), "number"),  # int8, int2, int4, float4, float8, numeric
    16: "boolean",
    114: "json",
    3802: "json",
}
_CAUSES: dict[str, Cause] = {
    "42P01": "table",
    "42703": "column",
    "42883": "function",
    "42601": "syntax",
    "42501": "permission",
}


class Postgres:
    dialect = "PostgreSQL"
    default_schema = "public"
    dynamic_types = False

    def __init__(self, address: PostgresAddress, extra_functions: Sequence[str]) -> None:
        self._pool = Pool(address)
        self.location = self._pool.location
        self._extra_functions = extra_functions
        self._tables: list[Table] = []
        self._guard: Guard | None = None
        self._encoding = ""

    async def version(self) -> str:
        return str(await self._fetch([catalog.VERSION], CATALOG_SECONDS, [NO_JIT]))

    async def tables(self) -> list[Table]:
        # One snapshot, so that the statements agree with each other while someone runs a migration.
        settings = ["transaction_isolation = 'repeatable read'", NO_JIT]
        *found, [[encoding]] = await self._fetch([*catalog.TABLES, "SHOW server_encoding"], CATALOG_SECONDS, settings)
        self._tables, self._guard, self._encoding = catalog.read_tables(found), None, str(encoding)
        return self._tables

    async def fetch(self, statements: Sequence[str], seconds: float, watch: Table | None = None) -> list[list[Row]]:
        return await self._fetch(statements, seconds, (), watch)

    async def _fetch(
        self, statements: Sequence[str], seconds: float, settings: Sequence[str], watch: Table | None = None
    ) -> list[list[Row]]:
        # Describing a statement does not run it, so it is cheap and needs no right to every column.
        describe = f"TABLE {quote(watch.schema)}.{quote(watch.name)}" if watch else ""
        async with self._pool.transaction(statements, seconds, settings, describe) as connection:
            results = [await connection.whole_result() for _ in range(len(statements) + (2 if watch else 0))]
            await connection.finish()
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                raise _error(result, seconds)
        if watch:
            now = [name for name in _names(results[-1]) if name not in watch.unreadable]
            if now != [column.name for column in watch.columns]:
                raise QueryError(f"The columns of {watch.sql} have just changed. Try again.", "changed")
        return [_rows(result) for result in results[: len(statements)]]

    def stream(self, statement: str, seconds: float, *, same_order: bool = False) -> AsyncGenerator[Batch]:
        in_order = ("synchronize_seqscans = off", "max_parallel_workers_per_gather = 0") if same_order else ()
        return self._stream(statement, seconds, (NO_JIT, *in_order))

    async def query(self, sql: str, limit: int | None, seconds: float) -> AsyncGenerator[Batch]:
        select = (await self._current_guard()).check(sql)
        # The guard reads a backslash in a string as the standard says, so the server must too.
        settings = ["standard_conforming_strings = on"]
        before, after = ("SELECT * FROM (", f"\n) AS capped LIMIT {limit}") if limit else ("", "")
        async with aclosing(self._stream(before + select + after, seconds, settings, select, len(before))) as batches:
            async for batch in batches:
                yield batch

    async def _current_guard(self) -> "Guard":
        from tenfold.mounts.database.postgres.guard import Guard  # the parser takes 0.1 s to load

        if self._guard is None:
            [rows] = await self._fetch([catalog.FUNCTIONS], CATALOG_SECONDS, [NO_JIT])
            self._guard = Guard(self._tables, Functions(catalog.read_functions(rows), self._extra_functions))
        return self._guard

    async def _stream(
        self, statement: str, seconds: float, settings: Sequence[str], sql: str = "", offset: int = 0
    ) -> AsyncGenerator[Batch]:
        """A batch is the rows that have arrived. `sql` is the user's part of the statement, from `offset` on."""
        columns: tuple[ResultColumn, ...] = ()
        rows: list[Row] = []
        async with self._pool.transaction([statement], seconds, settings) as connection:
            connection.row_by_row()
            while True:
                if rows and connection.must_wait():
                    yield Batch(columns, rows)
                    rows = []
                result = await connection.next_result()
                assert result
                columns = columns or _columns(result)
                if result.status != ExecStatus.SINGLE_TUPLE:
                    break
                rows += _rows(result)
            await connection.finish()
        if rows or result.status != ExecStatus.FATAL_ERROR:
            yield Batch(columns, rows)
        if result.status == ExecStatus.FATAL_ERROR:
            raise _error(result, seconds, sql, offset)

    async def close(self) -> None:
        await self._pool.close()

    def literal(self, value: Value) -> str:
        """Untyped, so that the server reads it as the type of the column that it is compared with."""
        if value is None or re.search("[\0\ud800-\udfff]", text := value_text(value)):
            return "NULL"  # no value holds those characters, so nothing is equal
        # With an E, a backslash means the same under every setting.
        return "E" + quote_text(text.replace("\\", "\\\\")) if "\\" in text else quote_text(text)

    def part(self, expression: str, column: Column, start: int, length: int) -> str:
        # SQL_ASCII counts bytes, so the server could cut a character in two.
        if column.kind in ("text", "large", "binary") and self._encoding != "SQL_ASCII":
            return f"substr({expression}::text, {start}, {length})"
        return expression if start == 1 else "NULL"

    def length(self, expression: str) -> str:
        return "0" if self._encoding == "SQL_ASCII" else f"length({expression}::text)"

    def fenced(self, select: str) -> str:
        return f"(WITH fenced AS MATERIALIZED ({select}) TABLE fenced)"

    def may_match(self, expression: str, column: Column, prefilter: Prefilter) -> str | None:
        if not prefilter.can_match(column.kind):
            return None
        # Under "C", folding case is several times faster, but a trigram index would not be used.
        text = f"concat({expression})" if column.kind == "small" else f"{expression}::text"
        text += "" if column.trigram_index else ' COLLATE "C"'
        unicode = self._encoding == "UTF8"
        likes = (
            f"{text} {'LIKE' if like == like.upper() else 'ILIKE'} {self.literal(like)}"
            for like in prefilter.likes(ascii_only=not unicode, folds_dotted_i=column.trigram_index)
        )
        tests = [f"({either})"] if (either := " OR ".join(likes)) else []
        if prefilter.regex and unicode:
            tests.append(f"{text} ~ {self.literal(prefilter.regex)}")
        return " AND ".join(tests) or "TRUE"


def _names(result: PGresult) -> list[str]:
    return [(result.fname(place) or b"").decode() for place in range(result.nfields)]


def _columns(result: PGresult) -> tuple[ResultColumn, ...]:
    names = enumerate(_names(result))
    return tuple(ResultColumn(name, _RESULT_KINDS.get(result.ftype(place), "text")) for place, name in names)


def _rows(result: PGresult) -> list[Row]:
    places, get = range(result.nfields), result.get_value
    return [
        [None if (value := get(row, place)) is None else value.decode() for place in places]
        for row in range(result.ntuples)
    ]


def _error(result: PGresult, seconds: float, sql: str = "", offset: int = 0) -> QueryError:
    def field(code: DiagnosticField) -> str:
        return (result.error_field(code) or b"").decode(errors="replace")

    state, message = field(DiagnosticField.SQLSTATE), field(DiagnosticField.MESSAGE_PRIMARY)
    if state == "57014":
        return too_slow(seconds)
    name = ""
    if sql:
        from tenfold.mounts.database.postgres.parser import locate

        position = int(field(DiagnosticField.STATEMENT_POSITION) or 0) - offset
        message += locate(sql, position)
        # The message is in the server's language, so the name comes from the place that it points to.
        if position > 0 and (match := re.match(r'(?:"[^"]*"|[\w$.])+', sql[position - 1 :])):
            name = match[0].replace('"', "")
    lines = (
        message or result.get_error_message(),
        field(DiagnosticField.MESSAGE_DETAIL),
        field(DiagnosticField.MESSAGE_HINT),
    )
    in_a_literal = state.startswith("22") and field(DiagnosticField.STATEMENT_POSITION)
    cause = "value" if in_a_literal else _CAUSES.get(state, "other")
    return QueryError("\n".join(filter(None, lines)), cause, name)
