"""From the SQL that an agent wrote to the SQL that is run."""

import json
from dataclasses import dataclass

from tenfold.sql.dialects.postgres import guard
from tenfold.sql.dialects.postgres.functions import Functions
from tenfold.sql.dialects.postgres.references import find_references
from tenfold.sql.dialects.postgres.statement import Statement
from tenfold.sql.dialects.postgres.swap import swap
from tenfold.sql.policy.notes import query_note
from tenfold.sql.policy.sight import Sight
from tenfold.sql.tables import Table, quote

REMEMBERED = 64


@dataclass(frozen=True, slots=True)
class Rewritten:
    statement: Statement
    select: str
    with_clause: str
    tables: tuple[Table, ...]
    note: str

    def text(self, limit: int | None) -> tuple[str, int]:
        """And where the user's part of it starts."""
        if not (limit or self.with_clause):
            return self.select, 0
        start = f"{self.with_clause}SELECT * FROM ("
        return f"{start}{self.select}\n) AS capped LIMIT {limit or 'ALL'}", len(start)


class Rewriter:
    """It remembers the last few, since a query that is cut is often run again to be saved."""

    def __init__(self, functions: Functions) -> None:
        self._functions = functions
        self._recent: dict[object, Rewritten] = {}

    def rewrite(self, sql: str, sight: Sight) -> Rewritten:
        key = sql, sight.shown, json.dumps(dict(sight.attributes))
        if key not in self._recent:
            statement = Statement(sql)
            guard.check(statement, self._functions, withholds=sight.shown.withholds)
            references = find_references(statement, sight.shown.tables)
            swapped = swap(statement, references, sight)
            used = {each.table: swapped.used.get(each.table, set()) for each in references}
            tables, note = tuple(used), query_note(used, sight.attributes)
            if len(self._recent) == REMEMBERED:
                del self._recent[next(iter(self._recent))]
            self._recent[key] = Rewritten(statement, statement.text(), swapped.with_clause, tables, note)
        return self._recent[key]


def rebuilt(view: Table, sight: Sight) -> str:
    """The view's SQL has passed the guard already."""
    assert view.cover
    statement = Statement(view.cover.definition)
    references = find_references(statement, {table.id: table for table in view.cover.sources})
    with_clause = swap(statement, references, sight, for_view=True).with_clause
    return f"{with_clause}SELECT * FROM ({statement.text()}) AS rebuilt ({', '.join(map(quote, view.stored_names))})"
