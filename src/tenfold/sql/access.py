"""One call's way into a database, and the pieces of SQL that every read is built from."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tenfold.sql.backend import Backend, Budget, Watch
from tenfold.sql.catalog import Catalog
from tenfold.sql.keys import Key, key_segment, parse_key
from tenfold.sql.policy.notes import MASKED, rows_note
from tenfold.sql.policy.sight import Sight, alias
from tenfold.sql.tables import Column, Table, qualified, quote
from tenfold.text import one_line
from tenfold.tree.context import Context
from tenfold.tree.paths import TreePath
from tenfold.tree.values import Row, Value, value_text

LABEL_WIDTH = 80
ROW_NUMBER = Column("tenfold row number", "", "", "integer")


@dataclass(frozen=True, slots=True)
class Access:
    backend: Backend
    catalog: Catalog
    context: Context
    waits_for_locks: bool = True

    @property
    def sight(self) -> Sight:
        return Sight(self.backend, self.catalog.shown, self.context.user.attributes)

    def scope_note(self, table: Table) -> str:
        return rows_note([table], self.context.user.attributes)

    def relation(self, table: Table, unmasked: Sequence[Column] = ()) -> str:
        """What this user sees of the table, as `t`. List, Read and Grep reach its rows through nothing else.

        The columns in `unmasked` are also there as they are stored, for `stored_name`. No tool may show those.
        """
        relation = self._covered(table, unmasked) if table.cover else f"{qualified(table.id)} AS t"
        if not any(column.wkt for column in table.columns):
            return relation
        # A geometry's own text is hex. One that is in a key or a link stays so, to be compared by its index.
        kept = {*table.key, *table.named(tuple(each for link in table.links for each in link.columns))}
        columns = [
            f"{each.wkt.replace('{}', name(each))} AS {quote(each.name)}"
            if each.wkt and each not in kept
            else name(each)
            for each in table.columns
        ]
        columns += (stored_name(each) for each in unmasked if each.mask != "none")
        return f"(SELECT {', '.join(columns)} FROM {relation}) AS t"

    def _covered(self, table: Table, unmasked: Sequence[Column]) -> str:
        assert table.cover
        rowid = [f"{alias(table)}.{each.name} AS {each.name}" for each in table.key if each is table.rowid]
        stored = (
            f"{alias(table)}.{quote(each.name)} AS {stored_name(each)[2:]}" for each in unmasked if each.mask != "none"
        )
        select = self.sight.select(table, extra=(*rowid, *stored))
        # Our own conditions cannot fail on a stored value, so they need no fence and can use an index.
        return f"{self.backend.fenced(select)} AS t" if table.cover.always_fenced else f"({select}) AS t"

    def numbered(self, table: Table) -> str:
        """The relation with a ROW_NUMBER, for a table with no key."""
        texts = ", ".join(f"CAST({name(column)} AS text)" for column in table.columns)
        order = f"ORDER BY {texts}" if table.cover and table.cover.needs_sorting else ""
        number = f"row_number() OVER ({order}) AS {quote(ROW_NUMBER.name)}"
        return self.backend.fenced(f"SELECT {number}, {names(table.columns)} FROM {self.relation(table)}") + " AS t"

    def budget(self, seconds: float | None = None) -> Budget:
        """For one statement. Users who share a name, or have none, are told apart by their attributes."""
        user, limit = self.context.user, self.context.limits.query_seconds
        identity = user.name, json.dumps(dict(user.attributes), sort_keys=True) if user.attributes else ""
        return Budget(identity, seconds or limit, min(seconds or limit, limit), self.waits_for_locks)

    async def fetch(self, *statements: str, watch: Sequence[Table] = ()) -> list[list[Row]]:
        watched = Watch(self.catalog.shown.version, watch) if watch else None
        return await self.backend.fetch(statements, self.budget(), watched)

    def starts(self, columns: Iterable[Column], length: int) -> list[str]:
        return [self.backend.part(name(column), column, 1, length) for column in columns]

    def literal(self, column: Column, value: Value) -> str:
        """An integer goes bare: it reads better, and compares with a column too narrow to hold it."""
        if column.kind == "integer" and isinstance(value, str) and re.fullmatch("-?[0-9]{1,19}", value):
            return value if abs(int(value)) < 2**63 else "NULL"
        return self.backend.literal(value)

    def equal(self, columns: Sequence[Column], values: Sequence[Value]) -> str:
        return " AND ".join(
            f"{name(column)} IS NULL" if value is None else f"{name(column)} = {self.literal(column, value)}"
            for column, value in zip(columns, values, strict=True)
        )

    def compare(self, table: Table, operator: str, key: Key) -> str:
        """The rows after (>), from (>=) or up to (<=) a key, in the order of `ORDER BY key`."""
        if self.backend.dynamic_types and (None in key or operator == "<=") and any(c.nullable for c in table.key):
            return self._compare_with_nulls(table, operator, key)
        return f"({names(table.key)}) {operator} ({', '.join(map(self.backend.literal, key))})"

    def _compare_with_nulls(self, table: Table, operator: str, key: Key) -> str:
        """SQLite sorts NULL first, but a comparison of rows that meets one is never true."""
        cases = [] if operator == ">" else [self.equal(table.key, key)]
        for place, (column, value) in enumerate(zip(table.key, key, strict=True)):
            if operator == "<=":
                beyond = f"({name(column)} IS NULL OR {name(column)} < {self.backend.literal(value)})"
                beyond = "FALSE" if value is None else beyond
            else:
                beyond = f"{name(column)} " + ("IS NOT NULL" if value is None else f"> {self.backend.literal(value)}")
            cases.append(" AND ".join(filter(None, (self.equal(table.key[:place], key[:place]), beyond))))
        return f"({' OR '.join(cases)})"

    def row_path(self, table: Table, row: Row) -> TreePath:
        """For a row that starts with its key."""
        return (*table.path, key_segment(table, row[: len(table.key)], self.backend.dynamic_types))

    def key(self, table: Table, segment: str) -> Key:
        return parse_key(table, segment, self.backend.dynamic_types)


def name(column: Column) -> str:
    return f"t.{quote(column.name)}"


def stored_name(column: Column) -> str:
    return name(column) if column.mask == "none" else f"t.{quote(f'tenfold {column.name}')}"


def names(columns: Iterable[Column]) -> str:
    return ", ".join(map(name, columns))


def mask_mark(column: Column) -> str:
    """To follow a value, so that it is not taken for the real one. Redacted text says so itself."""
    return "" if column.mask == "none" or (column.mask == "redact" and column.textual) else f" [{MASKED[column.mask]}]"


def label(values: Iterable[Value]) -> str:
    return one_line(" ".join(value_text(value) for value in values if value is not None), LABEL_WIDTH)
