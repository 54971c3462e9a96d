"""One user's sight of a database. This is the one place that builds the masked, scoped relation."""

from collections.abc import Container, Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tenfold.sql.policy import conditions
from tenfold.sql.tables import Column, Table, TableId, qualified, quote

if TYPE_CHECKING:
    from tenfold.sql.backend import Backend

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
    locked: Set[TableId] = frozenset()  # those of `hidden` whose policy cannot be checked until a lock has gone


@dataclass(frozen=True, slots=True)
class Sight:
    backend: "Backend"
    shown: Shown
    attributes: Mapping[str, object]

    def select(
        self, table: Table, names: Container[str] | None = None, *, only: bool = False, extra: Iterable[str] = ()
    ) -> str:
        """A covered table as this user sees it, with no fence round it. `only` leaves out heirs.

        It has the columns that are shown, or else those in `names`, where a hidden one is NULL.
        """
        assert table.cover
        columns = (
            each for each in table.cover.columns if (each.mask != "hide" if names is None else each.name in names)
        )
        results = [*(self.column(table, column) for column in columns), *extra]
        return f"SELECT {', '.join(results)} FROM {self.rows(table, only=only)}"

    def column(self, table: Table, column: Column) -> str:
        """For one of its cover's columns."""
        value = f"{alias(table)}.{quote(column.name)}"
        return (
            f"{value if column.mask == 'none' else self.backend.masked(value, column, table)} AS {quote(column.name)}"
        )

    def rows(self, table: Table, *, only: bool = False) -> str:
        cover, stored = table.cover, "ONLY " * only + qualified(table.id)
        assert cover
        tests = [f"{alias(table)}.tableoid <> {heir}" for heir in cover.left_out]
        if cover.scope:
            lacking = conditions.lacking(cover.scope, self.attributes)
            tests.append("1 = 0" if lacking else conditions.write(cover.scope, self.attributes, self.backend.literal))
        source = f"({self.backend.rebuilt(table, self)})" if cover.definition else stored
        return f"{source} AS {alias(table)}" + (f" WHERE {' AND '.join(tests)}" if tests else "")


def alias(table: Table) -> str:
    """What `Sight.rows` calls it."""
    return quote(table.cover.scope.table[1] if table.cover and table.cover.scope else table.name)
