"""Put a query's tables under the policy, by giving their names to TEMP views.

The authorizer alone would not hold: it does not report the columns of a NATURAL join or a USING. So a covered
table's name is given to its masked, scoped relation, a hidden table's to a view that cannot be read, and the one
way round a TEMP view, `main.table`, is closed.
"""

import re
import sqlite3
from collections.abc import Iterator, Set

from tenfold.mounts.database.backend import QueryError, no_table
from tenfold.mounts.database.policy import conditions
from tenfold.mounts.database.policy.sight import Sight, alias
from tenfold.mounts.database.sqlite import guard
from tenfold.mounts.database.sqlite.catalog import ROWID_NAMES
from tenfold.mounts.database.sqlite.connections import Connection
from tenfold.mounts.database.sqlite.masks import HASH_FUNCTION
from tenfold.mounts.database.sqlite.shape import Shape
from tenfold.mounts.database.sqlite.tokens import folded, tokens, unquoted
from tenfold.mounts.database.tables import Table, qualified, quote

FENCE = "LIMIT -1 OFFSET 0"  # SQLite neither merges such a subquery into its parent nor moves conditions into it

_MISSING = "tenfold has no "
_QUOTES = str.maketrans("", "", "\"'`")
_FORBIDDEN = re.compile(
    rf"""(?<![\w$])(main(?=["'`\]]?[\s\ufeff]*(\.|/\*|--))|sqlite_(?!version\b)|pragma_)|{HASH_FUNCTION}""",
    re.IGNORECASE | re.ASCII,
)
_SAFE_MODULES = ("json_each", "json_tree", "jsonb_each", "jsonb_tree", "generate_series")


def prepare(connection: Connection, sql: str, sight: Sight) -> tuple[str, str]:
    """Make the views that `sql` needs. Gives the SQL to run in its place, and the note on its result."""
    stored = {folded(table.name): table for table in sight.shown.stored.values()}
    sql, named_in_main = _requalified(sql, stored.keys(), "temp.")
    # Any spelling of a name holds the name, apart from its quotes. This does not rest on reading the SQL rightly.
    text = folded(sql).translate(_QUOTES)
    shape = Shape(sql)
    mentioned = [table for name, table in stored.items() if name.translate(_QUOTES) in text]
    shown = {table.name: sight.shown.tables[table.id] for table in mentioned if table.id in sight.shown.tables}
    plain = shape.is_plain and all(map(_only_stores, (each for each in shown.values() if _is_named(each, shape))))
    modules = (name for [name] in connection.sqlite.execute("PRAGMA module_list") if name not in _SAFE_MODULES)
    for name in {table.name for table in mentioned} | {name for name in modules if name in text and name not in stored}:
        if name not in shown:
            connection.shadow(name, f"SELECT * FROM temp.{quote(_MISSING + name)}")
        elif shown[name].cover or folded(name) in named_in_main:
            connection.shadow(name, _relation(shown[name], sight, shape, plain))

    used: dict[Table, set[str]] = {table: set() for table in shown.values() if table.cover and _is_named(table, shape)}
    _compile(connection.sqlite, sql, used)
    if forbidden := _FORBIDDEN.search(sql):
        # If it is only inside a string, a comment or a name of the query's own, respelling it breaks nothing.
        try:
            connection.sqlite.execute("EXPLAIN " + re.sub(r"(?ai)\bmain\b", "xmain", _FORBIDDEN.sub(r"x\g<0>", sql)))
        except sqlite3.Error:
            raise no_table(re.split(r"[^\w.]", sql[forbidden.start() :])[0]) from None
    for table, columns in used.items():
        columns.update(column.name for column in table.columns if folded(column.name) in shape.joined_names)
    return sql, sight.query_note(used)


def as_written(missing: str) -> str:
    """The name in a "no such table" error."""
    return missing.removeprefix("temp.").removeprefix(_MISSING)


def rebuilt(view: Table, sight: Sight) -> str:
    """Its sources are CTEs, so that it needs no TEMP view and is misled by none."""
    assert view.cover
    sources = view.cover.sources
    select, _ = _requalified(view.cover.definition, {folded(table.name) for table in sources}, "")
    shape = Shape(select)
    ctes = [
        f"{quote(table.name)} AS NOT MATERIALIZED ({_relation(table, sight, shape, plain=False, for_view=True)})"
        for table in sources
    ]
    ctes.append(f'"tenfold view" ({", ".join(map(quote, view.stored_names))}) AS ({select})')
    return f'WITH {", ".join(ctes)} SELECT * FROM "tenfold view"'


def _relation(table: Table, sight: Sight, shape: Shape, plain: bool, *, for_view: bool = False) -> str:
    """The SELECT that stands for the table in a query of that shape."""
    cover, every = table.cover, shape.takes_every_column
    if not cover:
        return f"SELECT * FROM {qualified(table.id)}"
    # A join on a computed column can have an index only once the column is stored.
    joins_on_mask = any(each.mask != "none" and folded(each.name) in shape.joined_names for each in table.columns)
    stored = joins_on_mask or (cover.fenced and not (plain and _is_named(table, shape)))
    columns = [
        column if every or folded(name) in shape.names else f"NULL AS {quote(name)}"
        for name, column in sight.columns(table, for_view=for_view).items()
    ]
    select = f"SELECT {', '.join([*columns, *(() if every else _rowids(table, shape))])} FROM {sight.rows(table)}"
    ctes = [*_scope_tables(table, sight)]
    if stored:
        ctes.append(f'"tenfold rows" AS MATERIALIZED ({select} {FENCE})')
        select = 'SELECT * FROM "tenfold rows"'
    return f"WITH {', '.join(ctes)} {select}" if ctes else select


def _rowids(table: Table, shape: Shape) -> Iterator[str]:
    """A view has no rowid. It can be given one as a column, if the key is that."""
    if len(table.key) == 1 and table.key[0].kind == "integer" and table.key[0].mask == "none":
        taken = set(map(folded, table.stored_names))
        names = (name for name in ROWID_NAMES if name in shape.names and name not in taken)
        yield from (f"{alias(table)}.{quote(table.key[0].name)} AS {name}" for name in names)


def _scope_tables(table: Table, sight: Sight) -> Iterator[str]:
    """A scope's own subqueries read the tables as they are stored."""
    if table.cover and table.cover.scope:
        words = conditions.words(table.cover.scope)
        for other in sight.shown.stored.values():
            if other.name.lower() in words:
                yield f"{quote(other.name)} AS NOT MATERIALIZED (SELECT * FROM {qualified(other.id)})"


def _is_named(table: Table, shape: Shape) -> bool:
    return folded(table.name) in shape.names


def _only_stores(table: Table) -> bool:
    """Whether reading its columns computes nothing that could fail, on its own rows or on those joined to them."""
    columns = table.cover.columns if table.cover else table.columns
    return not (table.is_view or table.virtual or any(column.made_from for column in columns))


def _requalified(sql: str, tables: Set[str], qualifier: str) -> tuple[str, set[str]]:
    """With `qualifier` for the `main.` before any of `tables`, and which those were."""
    found = list(tokens(sql))
    names = [folded(unquoted(token[0])) for token in found]
    places = [
        at for at in range(len(found) - 2) if (names[at], found[at + 1][0]) == ("main", ".") and names[at + 2] in tables
    ]
    for at in reversed(places):
        sql = f"{sql[: found[at].start()]} {qualifier}{sql[found[at + 1].end() :]}"
    return sql, {names[at + 2] for at in places}


def _compile(sqlite: sqlite3.Connection, sql: str, used: dict[Table, set[str]]) -> None:
    """Fail as the query would, and add to `used` the columns that it reads."""
    by_name = {table.name: columns for table, columns in used.items()}
    rowids: list[str] = []

    def record(action: int, table: str | None, column: str | None, database: str | None, view: str | None) -> int:
        if action == sqlite3.SQLITE_READ and database == "temp" and table in by_name:
            by_name[table].add(column or "")
            rowids.extend([table] * (column == "ROWID"))
        return guard.authorize(action, table, column, database, view)

    sqlite.set_authorizer(record)
    sqlite.execute(f"EXPLAIN {sql}").close()
    if rowids:  # SQLite would give NULL for it
        raise QueryError(
            f"{rowids[0]} is masked or scoped, so it has no rowid here. Use its columns.", "column", "rowid"
        )
