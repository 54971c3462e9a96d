"""Ask the database about the row that a foreign key refers to. Only what the user can see is ever read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from tenfold.sql.access import Access
from tenfold.sql.rows import VALUE_WIDTH
from tenfold.sql.tables import Column, Link, Table
from tenfold.tree import paths
from tenfold.tree.values import Value, value_text


@dataclass(frozen=True, slots=True)
class Reference:
    """A foreign key, with the values that a new row gives it."""

    access: Access
    link: Link
    values: Sequence[Value]

    @property
    def table(self) -> Table:
        """The table that it refers to."""
        return self.access.catalog[self.link.target]

    @property
    def names(self) -> str:
        return ", ".join(self.link.columns)

    async def first_match(self, rows: Sequence[Mapping[str, Any]]) -> int | None:
        """Find the position of the first of these unstored rows that it would lead to.

        The database compares them, since only it knows that 2 equals 2.00, or that a column ignores case.
        """
        dialect, columns = self.access.dialect, self.table.named(self.link.target_columns)
        candidates = [
            [str(position), *(dialect.typed_literal(column, row[column.name]) for column in columns)]
            for position, row in enumerate(rows)
            if all(row.get(column.name) is not None for column in columns)
        ]
        if not candidates:
            return None
        # The first SELECT gives no rows. It lends its columns' types and collations to the others.
        access, place = self.access, dialect.quote("tenfold position")
        empty = f"SELECT 0 AS {place}, {access.names(columns)} FROM {access.relation(self.table)} WHERE 1 = 0"
        relation = dialect.fenced(f"{empty} UNION ALL {dialect.select_rows(candidates)}")
        [[[first]]] = await access.fetch(f"SELECT min({place}) FROM {relation} AS t WHERE {self._condition}")
        return None if first is None else int(str(first))

    async def find(self) -> "Parent | None":
        """Fetch the stored row that it leads to now."""
        table, columns = self.table, self._distinctive_columns
        selected = [*map(self.access.name, table.key), *self.access.starts(columns, VALUE_WIDTH + 1)]
        if not (row := await self._select(selected or ["1"])):
            return None
        has_lasting_key = table.key and table.key != (table.rowid,)  # VACUUM may change a rowid
        path = paths.show(self.access.row_path(table, row)) if has_lasting_key else None
        values = {column.name: value for column, value in zip(columns, row[len(table.key) :], strict=False)}
        return Parent(path, self.distinctive(values))

    def distinctive(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """Pick those of a row's values that help to tell it from another row that is later given its key."""
        values = {column.name: row.get(column.name) for column in self._distinctive_columns}
        return {
            column: value
            for column, value in values.items()
            if value is not None and not isinstance(value, bytes) and len(value_text(value)) <= VALUE_WIDTH
        }

    async def changed(self, expected: Mapping[str, Sequence[Any]]) -> list[str]:
        """List those of these columns in which the stored row holds none of the values that are given for it."""
        dialect = self.access.dialect
        tests = (
            " OR ".join(f"({dialect.holds(f't.{dialect.quote(column)}', value)})" for value in values)
            for column, values in expected.items()
        )
        row = await self._select([f"CASE WHEN {test} THEN 1 ELSE 0 END" for test in tests])
        return [column for column, holds in zip_longest(expected, row) if str(holds) != "1"]

    def weight(self, name: str, value: Value) -> int:
        """Rate how much a value says about which row it is in.

        Triggers often update totals and times, so they say less.
        """
        is_link = any(name in link.columns for link in self.table.links)
        kinds = {column.kind for column in self.table.named((name,))}
        return 1 if not is_link and (isinstance(value, int | float) or kinds & {"integer", "number", "time"}) else 2

    @property
    def _condition(self) -> str:
        return self.access.equal(self.table.named(self.link.target_columns), self.values)

    @property
    def _distinctive_columns(self) -> list[Column]:
        """The columns that help to tell one row from another.

        Two rows are often alike in a column that has a default or that a scope tests, so those say nothing.
        """
        table, editable = self.table, self.access.catalog.editable
        return [
            column
            for column in table.columns
            if not (column in table.key or column.name in self.link.target_columns or column.defaulted)
            and not (editable.not_given(column) or editable.decides_scope(table, column))
        ]

    async def _select(self, expressions: Sequence[str]) -> Sequence[Value]:
        relation = self.access.relation(self.table)
        [rows] = await self.access.fetch(
            f"SELECT {', '.join(expressions)} FROM {relation} WHERE {self._condition} LIMIT 1"
        )
        return rows[0] if rows else ()


@dataclass(frozen=True, slots=True)
class Parent:
    """A stored row, with its distinctive values. It has no path if its table has no key."""

    path: str | None
    values: Mapping[str, Any]


async def references(access: Access, table: Table, row: Mapping[str, Any]) -> list[Reference]:
    """List the foreign keys of a new row that lead to another row, in a table that is shown."""
    found = []
    for link in access.catalog.links_from(table):
        reference = Reference(access, link, [row.get(column) for column in link.columns])
        if None in reference.values or not link.applies_to(row):
            continue
        if link.target != table.id or await reference.first_match([row]) is None:
            found.append(reference)
    return found
