"""One user's sight of a database. This is the one place that builds the masked, scoped relation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tenfold.mounts.database.policy import conditions
from tenfold.mounts.database.tables import Column, Table, TableId, qualified, quote

if TYPE_CHECKING:
    from tenfold.mounts.database.backend import Backend

REDACTED = "[redacted]"


@dataclass(frozen=True, eq=False, slots=True)
class Shown:
    """What a policy makes of a database. It is the same for every user."""

    tables: Mapping[TableId, Table]
    stored: Mapping[TableId, Table]
    version: str = ""  # the backend's mark for `stored`
    withholds: bool = False  # anything at all. If not, views and casts are trusted to read what they like.
    hidden: Mapping[TableId, str] = field(default_factory=dict)  # tables that the login may read, and why
    warnings: tuple[str, ...] = ()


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
            lacking = conditions.lacking(cover.scope, self.attributes)
            tests.append("1 = 0" if lacking else conditions.write(cover.scope, self.attributes, self.backend.literal))
        source = f"({self.backend.rebuilt(table, self)})" if cover.definition else stored
        return f"{source} AS {alias(table)}" + (f" WHERE {' AND '.join(tests)}" if tests else "")

    def _expression(self, table: Table, column: Column) -> str:
        value = f"{alias(table)}.{quote(column.name)}"
        return value if column.mask == "none" else self.backend.masked(value, column, table)


def alias(table: Table) -> str:
    """What `Sight.rows` calls it."""
    return quote(table.cover.scope.table[1] if table.cover and table.cover.scope else table.name)
