"""Find what each view and virtual table reads.

A view is compiled in an empty database, against stand-ins that are made as it asks for them. Each stand-in's
column has a type of its own, which SQLite passes on to a view's column that only copies it.
"""

import re
import sqlite3
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing

from tenfold.sql.dialects.sqlite import collations
from tenfold.sql.dialects.sqlite.catalog import ROWID_NAMES
from tenfold.sql.dialects.sqlite.shape import QueryShape
from tenfold.sql.dialects.sqlite.tokens import folded, tokens, words
from tenfold.sql.dialects.standard import quote
from tenfold.sql.tables import ColumnId, Derivation, StoredTable, TableId

_SELF_CONTAINED = frozenset({"fts3", "fts4", "fts5", "rtree", "rtree_i32", "geopoly"})
_TERM_LISTS = frozenset({"fts4aux", "fts5vocab"})


def read_sources(connection: sqlite3.Connection, tables: Sequence[StoredTable]) -> dict[TableId, Derivation]:
    by_name = {folded(table.name): table for table in tables}
    objects = connection.execute("SELECT type, tbl_name, sql FROM main.sqlite_master WHERE sql NOT NULL").fetchall()
    created = {folded(name): sql for kind, name, sql in objects if kind in ("table", "view")}
    triggers = [set(words(sql)) for kind, _, sql in objects if kind == "trigger"]
    sources = {}
    for name, table in by_name.items():
        if table.is_view:
            sources[table.id] = _view(created.get(name, ""), table, by_name)
        elif table.virtual and (source := _virtual(created.get(name, ""), table, triggers, by_name)):
            sources[table.id] = source
    return sources


def _view(create: str, view: StoredTable, tables: Mapping[str, StoredTable]) -> Derivation:
    found = list(tokens(create))
    start = next((token.end() for token in found if token[0].upper() == "AS"), 0)
    select = create[start : found[-1].end()] if found else ""
    shape = QueryShape(select)
    mentioned = shape.names
    if any(re.match("sqlite_(?!version$)|pragma_|dbstat$", word) for word in mentioned):
        return Derivation(obstacle="reads SQLite's catalog")
    read: dict[TableId, StoredTable] = {}
    marks: dict[str, ColumnId] = {}
    reads: Counter[ColumnId] = Counter()

    def count_read(action: int, table: str | None, column: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ and table and column:
            reads[(view.schema, table), column] += 1
        return sqlite3.SQLITE_OK

    with closing(sqlite3.connect(":memory:")) as empty:
        collations.register(empty, collations.named_in(words(select)))
        while True:
            reads.clear()
            try:
                empty.set_authorizer(count_read)
                empty.execute(f"EXPLAIN {select}").close()
                break
            except sqlite3.Error as error:
                name = re.sub(r"^no such table: ((?i:main)\.)?", "", str(error))
                if not (table := tables.get(folded(name))) or table.id in read:
                    return Derivation(obstacle=f"has SQL that cannot be followed: {error}")
                if not table.columns:
                    return Derivation(obstacle=f"reads {table.name}, which is inside a virtual table")
                read[table.id] = table
                types = {f"c{len(marks) + place}": (table.id, each.name) for place, each in enumerate(table.columns)}
                marks |= types
                columns = ", ".join(f"{quote(column)} {mark}" for mark, (_, column) in types.items())
                empty.execute(f"CREATE TABLE {quote(table.name)} ({columns})")
        empty.set_authorizer(None)
        empty.execute(f"CREATE TEMP VIEW probe AS {select}")
        results = empty.execute("SELECT name, type FROM pragma_table_info('probe', 'temp')").fetchall()

    pairs = zip(view.columns, results, strict=False) if mentioned.isdisjoint({"union", "intersect", "except"}) else ()
    copies = {column.name: marks[mark] for column, (_, mark) in pairs if mark in marks}
    # Even a copied column may be sorted by through its alias, and the authorizer does not report USING.
    by_rowid = not mentioned.isdisjoint(ROWID_NAMES)
    relays = frozenset(
        (table.id, column.name)
        for table in read.values()
        for column in table.columns
        if reads[table.id, column.name]
        or "natural" in mentioned
        or folded(column.name) in shape.joined_names
        or (by_rowid and column.kind == "integer")
    )
    tested = {marks[mark] for name, mark in results if mark in marks and folded(name) in shape.tested_names}
    if "distinct" not in mentioned:
        reads.subtract(copies.values())
    uses = frozenset(each for each in relays if reads[each] > 0 or each in tested)
    return Derivation(select, frozenset(read), copies, uses, relays)


def _virtual(
    create: str, table: StoredTable, triggers: Sequence[set[str]], tables: Mapping[str, StoredTable]
) -> Derivation | None:
    """Find what a virtual table reads.

    An index holds a copy of the table that it names as its content, and of any whose triggers fill it.
    """
    found = words(create)
    module, *arguments = found[found.index("using", 4) + 1 :] if "using" in found[4:] else ["?"]
    if module not in _SELF_CONTAINED | _TERM_LISTS:
        return Derivation(obstacle=f"is made by the module {module}, which could read anything")
    own = folded(table.name)
    if module in _TERM_LISTS:
        whole = [tables[name] for name in arguments if name in tables]
        return _copy_of(whole, {folded(column.name) for each in whole for column in each.columns})
    contents = [arguments[at + 2] for at in range(len(arguments) - 2) if arguments[at : at + 2] == ["content", "="]]
    feeding = set().union(*(trigger for trigger in triggers if own in trigger))
    sources = [tables[name] for name in sorted({*contents, *feeding} - {own}) if name in tables]
    return _copy_of(sources, {*arguments, *feeding, *(folded(column.name) for column in table.columns)})


def _copy_of(tables: Sequence[StoredTable], names: set[str]) -> Derivation | None:
    """Describe a copy of the columns with those names, and of any column that may be a table's rowid."""
    uses = frozenset(
        (each.id, column.name)
        for each in tables
        for column in each.columns
        if folded(column.name) in names or column.kind == "integer"
    )
    return Derivation(tables=frozenset(each.id for each in tables), uses=uses) if tables else None
