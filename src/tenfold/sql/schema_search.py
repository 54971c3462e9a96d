"""Grep in schema files, with each line marked by what it gives: the table's name, a column, or something less."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tenfold.sql.access import Access
from tenfold.sql.describe import schema_file
from tenfold.sql.keys import SCHEMA_FILE
from tenfold.sql.tables import Table
from tenfold.tree.names import NamedLine, Role, as_a_name
from tenfold.tree.pattern import Line, split_lines
from tenfold.tree.search import Found, OutOfTime, Position, Search

_LINK_SECTIONS = ("## Links", "## Referenced by")
_REPEATS_NAMES = ("SQL name: ", "Rows: ")


def search_schemas(access: Access, tables: list[Table], search: Search, after: Position | None) -> Iterator[Found]:
    """Search what the catalog says of each table. No row is read for it."""
    pattern = as_a_name(search.pattern)
    for table in tables:
        file = (*table.path, SCHEMA_FILE)
        if (after is None or file >= after.path) and search.selects(file):
            text = schema_file(access.catalog, table, access.dialect.name)
            lines = enumerate(split_lines(text), 1) if search.context else pattern.likely_lines(text)
            roles: list[tuple[Role, str]] = []
            for item in replace(search, pattern=pattern).scan_numbered(lines, file, after):
                if isinstance(item, Line):
                    roles = roles or [*_roles(table, split_lines(text))]
                    role, name = (Role.REPEAT, "") if item.column is None else roles[item.number - 1]
                    item = NamedLine.marking(item, role, name, len(access.catalog.links_to(table)))
                yield item
            if search.out_of_time() and (after is None or file > after.path):  # so that each call gets further
                yield OutOfTime(Position(file))


def _roles(table: Table, lines: Sequence[str]) -> Iterator[tuple[Role, str]]:
    """Give each line's role, and the name that it gives. The names are the catalog's, and never read from the text."""
    yield Role.TABLE, table.name
    section, columns = "", [*reversed(table.columns)]
    for line in lines[1:]:
        section = line if line.startswith("## ") else section
        if section == "## Columns" and columns and line.startswith(f"- {columns[-1].sql}"):
            yield Role.COLUMN, columns.pop().name
        elif section in (line, *_LINK_SECTIONS) or line.startswith(_REPEATS_NAMES):
            yield Role.REPEAT, ""
        else:
            yield Role.MENTION, ""
