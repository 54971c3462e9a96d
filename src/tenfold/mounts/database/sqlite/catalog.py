"""Read a SQLite file's tables, keys and links."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import lru_cache

from tenfold.mounts.database.sqlite.guard import tokens
from tenfold.mounts.database.tables import Column, Kind, Link, Table, quote

SCHEMA = "main"

# Shadow tables are the insides of a virtual table.
_TABLES = r"""
SELECT list.name, list.type, list.wr, master.sql FROM pragma_table_list AS list
JOIN sqlite_master AS master ON master.name = list.name AND master.type IN ('table', 'view')
WHERE list.schema = 'main' AND list.type <> 'shadow' AND list.name NOT LIKE 'sqlite\_%' ESCAPE '\'
"""


def read_tables(connection: sqlite3.Connection) -> list[Table]:
    tables = []
    for name, kind, without_rowid, sql in connection.execute(_TABLES).fetchall():
        try:
            tables.append(_table(connection, name, kind, bool(without_rowid), sql))
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                raise
            # A view of a dropped table, or a virtual table whose module is missing, cannot be read at all.
    by_name = {table.name.lower(): table for table in tables}
    return [replace(table, links=tuple(_links(connection, table, by_name))) for table in tables]


def _table(connection: sqlite3.Connection, name: str, kind: str, without_rowid: bool, sql: str) -> Table:
    info = connection.execute(
        'SELECT name, type, "notnull", pk FROM pragma_table_xinfo(?) WHERE hidden <> 1', [name]
    ).fetchall()
    choices = dict(_choices(sql)) if kind == "table" else {}
    columns = {
        column: Column(
            column, spelling(column), type, _kind(type), not not_null, choices=choices.get(column.lower(), ())
        )
        for column, type, not_null, _ in info
    }
    primary = tuple(column for column, _, _, place in sorted(info, key=lambda row: row[3]) if place)
    indexes = [
        (
            origin,
            unique,
            tuple(row[0] or "" for row in connection.execute("SELECT name FROM pragma_index_info(?)", [index])),
        )
        for index, unique, origin in connection.execute(
            'SELECT name, "unique", origin FROM pragma_index_list(?) WHERE NOT partial ORDER BY seq DESC', [name]
        ).fetchall()
    ]
    if primary and not any(origin == "pk" for origin, _, _ in indexes):  # then it is the rowid
        columns[primary[0]] = replace(columns[primary[0]], kind="integer", nullable=False)

    unique_keys = [
        names
        for _, unique, names in indexes
        if unique and all(each in columns and not columns[each].nullable for each in names)
    ]
    # SQLite lets a primary key be NULL in any number of rows, as when it was meant to fill itself in.
    unfilled = (
        primary
        and columns[primary[0]].nullable
        and connection.execute(f"SELECT 1 FROM {quote(name)} WHERE {quote(primary[0])} IS NULL LIMIT 1, 1").fetchall()
    )
    key = tuple(columns[each] for each in (() if unfilled else primary) or min(unique_keys, key=len, default=()))
    if not key and kind != "view" and not without_rowid:
        free = [each for each in ("rowid", "_rowid_", "oid") if each not in map(str.lower, columns)]
        key = tuple(Column(each, each, "INTEGER", "integer", nullable=False) for each in free[:1])
    return Table(
        SCHEMA,
        name,
        spelling(name),
        "view" if kind == "view" else "table",
        tuple(columns.values()),
        key,
        indexes=(primary, *(names for _, _, names in indexes)),
    )


def _kind(declared: str) -> Kind:
    """A declared type is only a preference. All that is sure is that a text column holds no numbers."""
    if re.search("CHAR|CLOB|TEXT", declared, re.IGNORECASE) and "INT" not in declared.upper():
        return "text"
    return "binary" if "BLOB" in declared.upper() else "large"


def _links(connection: sqlite3.Connection, table: Table, tables: dict[str, Table]) -> Iterator[Link]:
    """A foreign key spells names in any case, and may leave out the target's columns, or name none that exist."""
    found: dict[int, list[tuple[str, str, str | None]]] = {}
    select = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq'
    for number, *pair in connection.execute(select, [table.name]):
        found.setdefault(number, []).append(tuple(pair))
    for pairs in found.values():
        if target := tables.get(pairs[0][0].lower()):
            spelled = {column.name.lower(): column.name for column in target.columns}
            to = tuple(spelled.get(name.lower(), "") for _, _, name in pairs if name) or target.indexes[0]
            if len(to) == len(pairs):
                yield Link(table.id, tuple(column for _, column, _ in pairs), target.id, to)


def _choices(create: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The values of each `CHECK (column IN ('a', 'b'))`, which is how SQLite's users write an enum."""
    words = [token[0] for token in tokens(create)]
    for place, word in enumerate(words):
        if word.upper() == "CHECK" and [each.upper() for each in words[place + 3 : place + 5]] == ["IN", "("]:
            end = words.index(")", place)
            values = words[place + 5 : end : 2]
            if words[end + 1] == ")" and all(value.startswith("'") for value in values):
                yield words[place + 2].strip('"`[]').lower(), tuple(each[1:-1].replace("''", "'") for each in values)


@lru_cache(maxsize=4096)
def spelling(name: str) -> str:
    """The name, quoted only if need be. Which words are reserved varies by version, so ask SQLite."""
    if re.fullmatch(r"[^\W\d]\w*", name):
        with closing(sqlite3.connect(":memory:")) as probe:
            try:
                if probe.execute(f"SELECT {name} FROM (SELECT 7 AS {quote(name)})").fetchall() == [(7,)]:
                    return name
            except sqlite3.OperationalError:
                pass
    return quote(name)
