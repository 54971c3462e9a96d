"""One user's sight of a database. This is the one place that builds the masked, scoped relation."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tenfold.mounts.database.policy import conditions
from tenfold.mounts.database.tables import Column, ColumnId, Mask, Table, TableId, qualified, quote
from tenfold.text import one_line

if TYPE_CHECKING:
    from tenfold.mounts.database.backend import Backend

REDACTED = "[redacted]"
MASKED: dict[Mask, str] = {"redact": "redacted", "partial": "partly masked", "hash": "hashed"}


@dataclass(frozen=True, eq=False, slots=True)
class Shown:
    """What a policy makes of a database. It is the same for every user."""

    tables: Mapping[TableId, Table]
    stored: Mapping[TableId, Table]
    withholds: bool = False  # anything at all. If not, views and casts are trusted to read what they like.
    hidden: Mapping[TableId, str] = field(default_factory=dict)  # tables that the login may read, and why
    secret_keys: tuple[ColumnId, ...] = ()


@dataclass(frozen=True, slots=True)
class Sight:
    backend: "Backend"
    shown: Shown
    attributes: Mapping[str, object]

    def select(self, table: Table, *, for_view: bool = False, only: bool = False, extra: Iterable[str] = ()) -> str:
        """The table as this user sees it, with no fence round it.

        A view's own SQL may name hidden columns, so `for_view` has them, as NULL. `only` leaves out heirs.
        """
        columns = [*self.columns(table, for_view=for_view).values(), *extra]
        return f"SELECT {', '.join(columns)} FROM {self.rows(table, only=only)}"

    def columns(self, table: Table, *, for_view: bool = False) -> dict[str, str]:
        columns = table.cover.columns if table.cover else table.columns
        return {
            column.name: f"{self._expression(table, column)} AS {quote(column.name)}"
            for column in columns
            if for_view or column.mask != "hide"
        }

    def rows(self, table: Table, *, only: bool = False) -> str:
        cover, stored = table.cover, "ONLY " * only + qualified(table.id)
        if not cover:
            return f"{stored} AS {alias(table)}"
        tests = [f"{alias(table)}.tableoid <> {heir}" for heir in cover.left_out]
        if cover.scope:
            lacking = conditions.attributes(cover.scope) - self._given()
            tests.append("1 = 0" if lacking else conditions.write(cover.scope, self.attributes, self.backend.literal))
        source = f"({self.backend.rebuilt(table, self)})" if cover.definition else stored
        return f"{source} AS {alias(table)}" + (f" WHERE {' AND '.join(tests)}" if tests else "")

    def _expression(self, table: Table, column: Column) -> str:
        value = f"{alias(table)}.{quote(column.name)}"
        return value if column.mask == "none" else self.backend.masked(value, column, table)

    def _given(self) -> set[str]:
        return {name for name, value in self.attributes.items() if value is not None}

    def lacking(self, table: Table) -> set[str]:
        """The attributes that its scopes need and this user does not have."""
        if not table.cover:
            return set()
        own = conditions.attributes(table.cover.scope) - self._given() if table.cover.scope else set()
        return own.union(*map(self.lacking, table.cover.sources))

    def scope_note(self, *tables: Table) -> str:
        """So that no rows is not taken for an empty table."""
        lacking = {table.sql: names for table in tables if (names := self.lacking(table))}
        if not lacking:
            return ""
        needed = ", ".join(sorted(set().union(*lacking.values())))
        return (
            f"This user has no attribute {needed}, so the scope of {one_line(', '.join(lacking), 200)} shows no rows."
        )

    def query_note(self, used: Mapping[Table, Set[str]]) -> str:
        """For a query that used these columns of these tables."""
        masked = [each for table, names in used.items() for each in masked_names(table, names)]
        return " ".join(filter(None, (mask_note(masked), self.scope_note(*used))))


def alias(table: Table) -> str:
    """What `Sight.rows` calls it."""
    return quote(table.cover.scope.table[1] if table.cover and table.cover.scope else table.name)


def masked_names(table: Table, used: Set[str] | None = None) -> list[str]:
    """Its masked columns, and those that a view of it is computed from."""
    columns = (column for column in table.columns if column.mask != "none" and (used is None or column.name in used))
    inputs = table.cover.masked_inputs if table.cover else ()
    return [*(f"{table.sql}.{column.sql} ({MASKED[column.mask]})" for column in columns), *inputs]


def mask_note(names: Iterable[str]) -> str:
    listed = one_line(", ".join(dict.fromkeys(names)), 400)
    return listed and f"Masked: {listed}. Values, filters and counts come from the masks, not from the real data."
