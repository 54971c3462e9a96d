"""Keep `rowid` working on a table that has become a view, which has none."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tenfold.mounts.database.backend import QueryError
from tenfold.mounts.database.sqlite.catalog import ROWID_NAMES
from tenfold.mounts.database.sqlite.tokens import folded, tokens, unquoted
from tenfold.mounts.database.tables import Table, quote

_AFTER_FROM = frozenset({"where", "group", "having", "window", "order", "limit"})


@dataclass(slots=True)
class _Select:
    outer: "_Select | None"
    depth: int
    in_from: bool = False
    sources: list[Table | None] = field(default_factory=list)  # None for a subquery or a CTE
    aliases: dict[str, Table | None] = field(default_factory=dict)

    def source(self, alias: str) -> Table | None:
        return self.aliases.get(alias) if alias in self.aliases or not self.outer else self.outer.source(alias)


def resolve(sql: str, tables: Mapping[str, Table], *, takes_every_column: bool) -> tuple[str, set[tuple[Table, str]]]:
    """Respell each covered table's rowid as the key that it is. Gives also those that must be added as a column."""
    found = list(tokens(sql))
    words = [*(folded(token[0]) for token in found), "", "", ""]
    added = set()
    for at, table in reversed(_owners(words, tables)):
        name = unquoted(words[at])
        if not table.cover or name in map(folded, table.stored_names):
            continue
        key = table.named(table.primary)
        if len(key) == 1 and key[0].kind == "integer" and key[0].mask == "none":
            sql = sql[: found[at].start()] + quote(key[0].name) + sql[found[at].end() :]
        elif not table.rowid or table.is_scoped:
            raise QueryError(f"{table.sql} is masked or scoped, and has no {name} here. Use its columns.")
        elif takes_every_column:
            raise QueryError(f"{table.sql} is masked, so a query that uses its {name} must name its columns, not *.")
        else:
            added.add((table, name))
    return sql, added


def _owners(words: list[str], tables: Mapping[str, Table]) -> list[tuple[int, Table]]:
    """Where a rowid is named, and whose it is."""
    select, depth = _Select(None, -1), 0
    named: list[tuple[int, _Select]] = []
    for at, word in enumerate(words):
        before = words[at - 1]
        if select.in_from and depth == select.depth and before in ("from", "join", ","):
            name = at + 2 if words[at + 1] == "." else at
            table = tables.get(unquoted(words[name]))
            select.sources.append(table)
            if word != "(":
                alias = words[name + 2] if words[name + 1] == "as" else words[name + 1]
                select.aliases |= {unquoted(words[name]): table, unquoted(alias): table}
        depth += (word == "(") - (word == ")")
        if select.outer and (depth < select.depth or (word == "select" and depth == select.depth)):
            select = select.outer
        if word == "select":
            select = _Select(select, depth)
        elif depth == select.depth and (word in _AFTER_FROM or (word == "from" and before != "distinct")):
            select.in_from = word == "from"
        elif word[:1] != "'" and unquoted(word) in ROWID_NAMES and before != "as":
            named.append((at, select))

    def owner(at: int, select: _Select) -> Table | None:
        if words[at - 1] == ".":
            return select.source(unquoted(words[at - 2]))
        return select.sources[0] if len(select.sources) == 1 else None

    return [(at, table) for at, select in named if (table := owner(at, select))]
