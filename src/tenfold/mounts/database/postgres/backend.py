"""PostgreSQL behind the Backend seam. Every value is the server's own text, taken by position."""

import re
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGresult

from tenfold.mounts.database.address import PostgresAddress
from tenfold.mounts.database.backend import Cause, QueryError, Watch, just_changed, too_slow
from tenfold.mounts.database.policy.hashing import Hasher
from tenfold.mounts.database.policy.sight import Shown, Sight
from tenfold.mounts.database.postgres import catalog, masks, roles, routines
from tenfold.mounts.database.postgres.connections import Connection, Pool, Request, rows_of
from tenfold.mounts.database.postgres.functions import Functions
from tenfold.mounts.database.postgres.planning import NO_JIT, SAME_ORDER, for_fences
from tenfold.mounts.database.prefilter import Prefilter
from tenfold.mounts.database.tables import Column, Source, Table, TableId, qualified, quote_text
from tenfold.tree.mount import Batch, ResultColumn
from tenfold.tree.values import Row, Value, value_text

# The parser takes 0.1 s to load, so the modules that use it are imported where they are first needed.
if TYPE_CHECKING:
    from tenfold.mounts.database.postgres.rewrite import Rewriter
    from tenfold.mounts.database.postgres.statement import Statement

CATALOG_SECONDS = 60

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


@dataclass(slots=True)
class _Loaded:
    """What is made at first need, once for each reading of the catalog."""

    functions: Functions | None = None
    rewriter: "Rewriter | None" = None


class Postgres:
    dialect = "PostgreSQL"
    default_schema = "public"
    dynamic_types = False

    def __init__(self, address: PostgresAddress, extra_functions: Sequence[str], hasher: Hasher) -> None:
        self._pool = Pool(address)
        self._extra_functions = extra_functions
        self._hasher = hasher
        self._loaded = _Loaded()
        self._encoding = ""

    async def version(self) -> str:
        return str(await self._version())

    async def _version(self) -> Row:
        [[row]] = await self._fetch(Request([catalog.VERSION], CATALOG_SECONDS, [NO_JIT]))
        return row

    async def tables(self) -> tuple[str, list[Table]]:
        # One snapshot, so that the statements agree with each other while someone runs a migration.
        settings = ["transaction_isolation = 'repeatable read'", NO_JIT]
        statements = [*catalog.TABLES, catalog.VERSION, "SHOW server_encoding"]
        *found, [version], [[encoding]] = await self._fetch(Request(statements, CATALOG_SECONDS, settings))
        self._loaded, self._encoding = _Loaded(), str(encoding)
        return _definitions(version), catalog.read_tables(found)

    async def sources(self, tables: Sequence[Table]) -> Mapping[TableId, Source]:
        if not any(table.is_view for table in tables):
            return {}
        from tenfold.mounts.database.postgres import views

        [rows] = await self._fetch(Request([views.VIEWS], CATALOG_SECONDS, [NO_JIT]))
        return views.read_sources(rows, tables, await self._functions())

    async def _functions(self) -> Functions:
        loaded = self._loaded  # if the catalog is read again meanwhile, these are not kept for the new one
        if not loaded.functions:
            statements = [routines.FUNCTIONS, routines.HIDDEN_CALLS]
            named, hidden = await self._fetch(Request(statements, CATALOG_SECONDS, [NO_JIT]))
            loaded.functions = Functions(
                routines.read_functions(named), routines.read_hidden_calls(hidden), self._extra_functions
            )
        return loaded.functions

    async def fault(self, select: str, *, strictly: bool) -> str:
        try:
            await self._fetch(self._request([f"EXPLAIN {select}"], CATALOG_SECONDS, [NO_JIT]))
        except QueryError as error:
            if error.cause == "time":
                raise
            return " ".join(str(error).split())
        return ""

    async def review_login(self, shown: Shown) -> list[str]:
        [[login]] = await self.fetch([roles.LOGIN], CATALOG_SECONDS)
        return [*roles.review(login, shown, (await self._functions()).hidden)]

    async def fetch(self, statements: Sequence[str], seconds: float, watch: Watch | None = None) -> list[list[Row]]:
        if watch:
            await self._check_views(watch)
        tables = watch.tables if watch else ()
        return await self._fetch(self._request(statements, seconds, (), tables), tables)

    async def _check_views(self, watch: Watch) -> None:
        """A view can be given another meaning under the same columns, which no description of it shows."""
        has_view = any(table.kind == "view" for table in watch.tables)
        if has_view and _definitions(await self._version()) != watch.version:
            raise just_changed()

    def _request(
        self, statements: Sequence[str], seconds: float, settings: Sequence[str], watch: Sequence[Table] = ()
    ) -> Request:
        # Describing a statement does not run it, so it is cheap and needs no right to every column.
        # It takes the table's lock, so the table stays as described until the transaction ends.
        described = [f"TABLE {table.sql}" for table in watch]
        text = "".join(statements)
        secrets = self._hasher.pads if masks.KEYED in text else ()
        return Request(statements, seconds, (*settings, *for_fences(text)), described, secrets)

    async def _fetch(self, request: Request, watch: Sequence[Table] = ()) -> list[list[Row]]:
        async with self._pool.transaction(request) as connection:
            await _check_unchanged(connection, watch, request.seconds)
            results = [await connection.whole_result() for _ in request.statements]
            await connection.finish()
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                raise _error(result, request.seconds)
        return [rows_of(result) for result in results]

    def stream(self, statement: str, seconds: float, *, same_order: bool = False) -> AsyncGenerator[Batch]:
        return self._stream(self._request([statement], seconds, (NO_JIT, *(SAME_ORDER if same_order else ()))))

    async def query(
        self, sql: str, sight: Sight, limit: int | None, seconds: float, *, as_csv: bool = False
    ) -> AsyncGenerator[Batch]:
        loaded = self._loaded
        if not loaded.rewriter:
            from tenfold.mounts.database.postgres.rewrite import Rewriter

            loaded.rewriter = Rewriter(await self._functions())
        rewritten = loaded.rewriter.rewrite(sql, sight)
        # Its tables are watched even where nothing is withheld: one may have had a `password` added a moment ago.
        await self._check_views(Watch(sight.shown.version, rewritten.tables))
        text, offset = rewritten.text(limit)
        request = self._request([text], seconds, (), rewritten.tables)
        run = self._copy if as_csv and not request.secrets else self._stream  # COPY takes no parameters
        async with aclosing(run(request, rewritten.tables, rewritten.statement, offset)) as batches:
            async for batch in batches:
                yield Batch(batch.columns, batch.rows, rewritten.note, batch.csv)

    async def _copy(
        self, request: Request, watch: Sequence[Table], statement: "Statement | None", offset: int
    ) -> AsyncGenerator[Batch]:
        """The SELECT is described first, alone, so the server too has seen that it is one whole statement."""
        [select] = request.statements
        request = replace(request, statements=(), described=[*request.described, select], stays_open=True)
        async with self._pool.transaction(request) as connection:
            await _check_unchanged(connection, watch, request.seconds)
            result, described = await connection.whole_result(), await connection.whole_result()
            if result.status != ExecStatus.FATAL_ERROR:
                columns, offset = _columns(described), offset + len("COPY (")
                async with aclosing(connection.copy(f"COPY ({select}\n) TO STDOUT (FORMAT csv)")) as parts:
                    async for part in parts:
                        if isinstance(part, list):
                            yield Batch(columns, (), csv=part)
                        else:
                            result = part
            await connection.finish()
        if result.status == ExecStatus.FATAL_ERROR:
            raise _error(result, request.seconds, statement, offset)

    async def _stream(
        self, request: Request, watch: Sequence[Table] = (), statement: "Statement | None" = None, offset: int = 0
    ) -> AsyncGenerator[Batch]:
        """A batch is the rows that have arrived. `statement` is the user's part of the SQL, from `offset` on."""
        columns: tuple[ResultColumn, ...] = ()
        rows: list[Row] = []
        async with self._pool.transaction(request) as connection:
            await _check_unchanged(connection, watch, request.seconds)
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
                rows += rows_of(result)
            await connection.finish()
        if rows or result.status != ExecStatus.FATAL_ERROR:
            yield Batch(columns, rows)
        if result.status == ExecStatus.FATAL_ERROR:
            raise _error(result, request.seconds, statement, offset)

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

    def holds(self, expression: str, value: Value) -> str:
        # As text, since not every type has an =. By way of the column's type, so that a time zone does not count.
        typed = f"CASE WHEN false THEN {expression} ELSE {self.literal(value)} END"
        return f'{expression}::text COLLATE "C" IS NOT DISTINCT FROM ({typed})::text COLLATE "C"'

    def hides_rows(self, table: TableId) -> str:
        return f"row_security_active({self.literal(qualified(table))})"

    def length(self, expression: str) -> str:
        return "0" if self._encoding == "SQL_ASCII" else f"length({expression}::text)"

    def fenced(self, select: str) -> str:
        return f"(WITH fenced AS MATERIALIZED ({select}) TABLE fenced)"

    def masked(self, expression: str, column: Column, table: Table) -> str:
        return masks.masked(expression, column, table, self._encoding)

    def rebuilt(self, view: Table, sight: Sight) -> str:
        from tenfold.mounts.database.postgres.rewrite import rebuilt

        return rebuilt(view, sight)

    def may_match(self, expression: str, column: Column, prefilter: Prefilter) -> str | None:
        if not prefilter.can_match(column.kind):
            return None
        # Under "C", folding case is several times faster, but a trigram index would not be used.
        text = f"concat({expression})" if column.kind == "small" else f"{expression}::text"
        text += "" if column.trigram_index else ' COLLATE "C"'
        unicode = self._encoding == "UTF8"
        folded = (
            f"{text} ILIKE" if column.trigram_index else f"lower({text}) LIKE"
        )  # ILIKE folds its pattern for each row
        likes = prefilter.likes(ascii_only=not unicode, folds_dotted_i=column.trigram_index)
        either = " OR ".join(
            f"{f'{text} LIKE' if like == like.upper() else folded} {self.literal(like)}" for like in likes
        )
        tests = [f"({either})"] if likes else []
        if likes and column.kind == "text" and column.mask == "none":  # a stored length costs nothing to read
            shortest = min(len(re.sub(r"[%\\]", "", like)) for like in likes)
            tests.insert(0, f"octet_length({expression}::text) >= {shortest}")
        if prefilter.regex and unicode:
            tests.append(f"{text} ~ {self.literal(prefilter.regex)}")
        return " AND ".join(tests) or "TRUE"


def _definitions(version: Row) -> str:
    return str(version[:-1])  # without the row estimates


async def _check_unchanged(connection: Connection, tables: Sequence[Table], seconds: float) -> None:
    """Take their descriptions. If this fails, the connection is dropped, and the statement behind them with it."""
    for table in tables:
        prepared, described = await connection.whole_result(), await connection.whole_result()
        if prepared.status == ExecStatus.FATAL_ERROR:
            raise _error(prepared, seconds)
        if tuple(_names(described)) != table.stored_names or described.ftable(0) != table.identity:
            raise just_changed()


def _names(result: PGresult) -> list[str]:
    return [(result.fname(place) or b"").decode() for place in range(result.nfields)]


def _columns(result: PGresult) -> tuple[ResultColumn, ...]:
    names = enumerate(_names(result))
    return tuple(ResultColumn(name, _RESULT_KINDS.get(result.ftype(place), "text")) for place, name in names)


def _error(result: PGresult, seconds: float, statement: "Statement | None" = None, offset: int = 0) -> QueryError:
    def field(code: DiagnosticField) -> str:
        return (result.error_field(code) or b"").decode(errors="replace")

    state, message = field(DiagnosticField.SQLSTATE), field(DiagnosticField.MESSAGE_PRIMARY)
    if state == "57014":
        return too_slow(seconds)
    name = ""
    if statement:
        from tenfold.mounts.database.postgres.parser import locate

        sql = statement.sql
        position = statement.original_position(int(field(DiagnosticField.STATEMENT_POSITION) or 0) - offset)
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
