"""From the SQL that an agent wrote to the SQL that is run."""

import json
from dataclasses import dataclass

from tenfold.sql.dialects.postgres import guard
from tenfold.sql.dialects.postgres.functions import Functions
from tenfold.sql.dialects.postgres.references import find_references
from tenfold.sql.dialects.postgres.statement import Statement
from tenfold.sql.dialects.postgres.swap import swap
from tenfold.sql.dialects.standard import quote
from tenfold.sql.policy.notes import query_note
from tenfold.sql.policy.user_view import UserView
from tenfold.sql.tables import Table

REMEMBERED = 64


@dataclass(frozen=True, slots=True)
class Rewritten:
    statement: Statement
    select: str
    with_clause: str
    tables: tuple[Table, ...]
    note: str
    own_sql: str  # the masked relations and the fences, with none of the agent's text

    def text(self, limit: int | None) -> tuple[str, int]:
        """Give the SQL to run, and the position at which the agent's part of it starts."""
        if not (limit or self.with_clause):
            return self.select, 0
        start = f"{self.with_clause}SELECT * FROM ("
        return f"{start}{self.select}\n) AS capped LIMIT {limit or 'ALL'}", len(start)


class Rewriter:
    """Guards and rewrites queries. It remembers the last few, since one that is cut is often run again to be saved."""

    def __init__(self, functions: Functions) -> None:
        self._functions = functions
        self._recent: dict[object, Rewritten] = {}

    def rewrite(self, sql: str, user_view: UserView) -> Rewritten:
        key = sql, user_view.shown, json.dumps(dict(user_view.attributes))
        if key not in self._recent:
            statement = Statement(sql)
            guard.check(statement, self._functions, withholds=user_view.shown.withholds)
            references = find_references(statement, user_view.shown.tables)
            swapped = swap(statement, references, user_view)
            used = {each.table: swapped.used.get(each.table, set()) for each in references}
            tables, note = tuple(used), query_note(used, user_view.attributes)
            own_sql = swapped.with_clause + " ".join(swapped.fences)
            if len(self._recent) == REMEMBERED:
                del self._recent[next(iter(self._recent))]
            self._recent[key] = Rewritten(statement, statement.text(), swapped.with_clause, tables, note, own_sql)
        return self._recent[key]


def rebuilt(view: Table, user_view: UserView) -> str:
    """Write a view's SELECT over the masked relations of its sources. Its SQL has passed the guard already."""
    assert view.masked_relation
    statement = Statement(view.masked_relation.definition)
    references = find_references(statement, {table.id: table for table in view.masked_relation.sources})
    with_clause = swap(statement, references, user_view, for_view=True).with_clause
    return f"{with_clause}SELECT * FROM ({statement.text()}) AS rebuilt ({', '.join(map(quote, view.stored_names))})"
