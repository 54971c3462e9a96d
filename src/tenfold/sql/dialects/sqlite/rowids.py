"""Keep `rowid` working on a table that has become a view, which has none."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from tenfold.sql.backend import QueryError
from tenfold.sql.dialects.sqlite.catalog import ROWID_NAMES
from tenfold.sql.dialects.sqlite.tokens import folded, tokens, unquoted
from tenfold.sql.dialects.standard import quote
from tenfold.sql.tables import Table

_AFTER_FROM = frozenset({"where", "group", "having", "window", "order", "limit"})
_AFTER_TABLE = _AFTER_FROM.union(
    "on using join left right full inner cross natural union intersect except , ) ".split(" ")
)
_BEFORE_RESULT = ("select", "distinct", "all", ",")


@dataclass(slots=True)
class _Select:
    outer: "_Select | None"
    depth: int
    in_from: bool = False
    sources: list[str] = field(default_factory=list)  # what each is called
    aliases: dict[str, Table | None] = field(default_factory=dict)  # None for a CTE
    results: set[str] = field(default_factory=set)  # those that it names like a rowid

    def source(self, alias: str) -> Table | None:
        return self.aliases.get(alias) if alias in self.aliases or not self.outer else self.outer.source(alias)


def resolve(sql: str, tables: Mapping[str, Table], *, takes_every_column: bool) -> tuple[str, set[tuple[Table, str]]]:
    """Respell each masked table's rowid as the key that it is, and list those that must be added as a column."""
    found = list(tokens(sql))
    words = [*(folded(token[0]) for token in found), "", "", ""]
    added = set()
    for at, table, qualifier, is_inner_result in reversed(_owners(words, tables)):
        name = unquoted(words[at])
        if not table.masked_relation or name in map(folded, table.stored_names):
            continue
        key = table.named(table.primary)
        if len(key) == 1 and key[0].kind == "integer" and key[0].mask == "none":
            column = qualifier + quote(key[0].name) + f" AS {name}" * is_inner_result
            sql = sql[: found[at].start()] + column + sql[found[at].end() :]
        elif not table.rowid or table.is_scoped:
            raise QueryError(f"{table.sql} is masked or scoped, and has no {name} here. Use its columns.")
        elif takes_every_column:
            raise QueryError(f"{table.sql} is masked, so a query that uses its {name} must name its columns, not *.")
        else:
            added.add((table, name))
    return sql, added


def _owners(words: list[str], tables: Mapping[str, Table]) -> list[tuple[int, Table, str, bool]]:
    """Find where each rowid is named, whose it is, the qualifier it lacks, and whether it is a subquery's result."""
    found = []
    for at, select, is_result in _mentions(words, tables):
        if words[at - 1] == ".":
            table, qualifier = select.source(unquoted(words[at - 2])), ""
        elif len(select.sources) == 1 and unquoted(words[at]) not in select.results:
            table, qualifier = select.source(select.sources[0]), f"{quote(select.sources[0])}."
        else:
            continue
        if table:
            found.append((at, table, qualifier, is_result and select.depth > 0))
    return found


def _mentions(words: list[str], tables: Mapping[str, Table]) -> list[tuple[int, _Select, bool]]:
    select, depth = _Select(None, -1), 0
    found = []
    for at, word in enumerate(words):
        before = words[at - 1]
        if select.in_from and depth == select.depth and before in ("from", "join", ","):
            name = at + 2 if words[at + 1] == "." else at
            alias = words[name + 2] if words[name + 1] == "as" else words[name + 1]
            select.sources.append("" if word == "(" else unquoted(words[name] if alias in _AFTER_TABLE else alias))
            select.aliases[select.sources[-1]] = tables.get(unquoted(words[name]))
        depth += (word == "(") - (word == ")")
        if select.outer and (depth < select.depth or (word == "select" and depth == select.depth)):
            select = select.outer
        if word == "select":
            select = _Select(select, depth)
        elif depth == select.depth and (word in _AFTER_FROM or (word == "from" and before != "distinct")):
            select.in_from = word == "from"
        elif word[:1] != "'" and unquoted(word) in ROWID_NAMES:
            ends_result = depth == select.depth and not select.sources and words[at + 1] in (",", "from")
            if ends_result and before not in _BEFORE_RESULT and re.match(r"""[\w)'"`\[]""", before):
                select.results.add(unquoted(word))
            elif before != "as":
                found.append((at, select, ends_result and words[at - 3 if before == "." else at - 1] in _BEFORE_RESULT))
    return found
