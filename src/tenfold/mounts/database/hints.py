"""Add to a failed query's error what a model needs to mend it."""

import re

from tenfold.errors import closest
from tenfold.mounts.database.backend import QueryError
from tenfold.mounts.database.catalog import Catalog
from tenfold.mounts.database.tables import Table
from tenfold.text import one_line
from tenfold.tree import paths

TABLES_SHOWN = 5

_TOKEN = re.compile(r"""'(?:[^']|'')*'|--.*|/\*[\s\S]*?\*/|"((?:[^"]|"")*)"|\b(?:order|group)\s+by\b|(\w+)""", re.I)


def explain(error: QueryError, sql: str, catalog: Catalog, dialect: str) -> str:
    tokens = _TOKEN.findall(sql)
    bare = {word.casefold() for _, word in tokens if word}
    words = bare | {quoted.replace('""', '"').casefold() for quoted, _ in tokens if quoted}
    used = [table for table in catalog.tables if table.name.casefold() in words]
    hints = [str(error)]
    if error.cause in ("table", "column", "syntax"):
        hints.append(_needs_quotes(used, bare))
    match error.cause:
        case "table":
            hints.append(_other_table(error.name, catalog))
        case "column":
            hints += [_other_column(error.name, used, catalog), *map(_columns, used[:TABLES_SHOWN])]
        case "permission":
            hints += [f"This login may read only {_columns(table)}" for table in used if table.unreadable]
        case "function" | "syntax":
            hints.append(f"The dialect is {dialect}.")
        case "time":
            hints.append("Check that every join has its condition, and filter on a key or an indexed column.")
    return "\n".join(filter(None, hints))


def _needs_quotes(used: list[Table], bare: set[str]) -> str:
    named = [(table.name, table.sql) for table in used]
    named += [(column.name, column.sql) for table in used for column in table.columns]
    spellings = dict.fromkeys(sql for name, sql in named if sql.endswith('"') and name.casefold() in bare)
    return f"These names need their double quotes: {', '.join(spellings)}." if spellings else ""


def _other_table(name: str, catalog: Catalog) -> str:
    if re.search(r"^(pg_|sqlite_|pragma_|information_schema)", name, re.IGNORECASE):
        return f"For tables and columns, List {paths.show(catalog.root)} and Read a table's _schema.md."
    names = [table.sql for table in catalog.tables]
    if match := closest(name, names):
        return f"Did you mean {match}?"
    return f"The tables are: {one_line(', '.join(names), 600)}"


def _other_column(name: str, used: list[Table], catalog: Catalog) -> str:
    wanted = name.rpartition(".")[2]
    linked = [catalog[link.target] for table in used for link in catalog.links_from(table)]
    linked += [catalog[link.source] for table in used for link in catalog.links_to(table)]
    exact = [
        f"{table.sql}.{column.sql}"
        for table in dict.fromkeys([*used, *linked])
        for column in table.columns
        if column.name.casefold() == wanted.casefold()
    ]
    if exact:
        return f"That column is {' or '.join(exact[:TABLES_SHOWN])}. Check the alias, or join its table."
    match = closest(wanted, (column.sql for table in used for column in table.columns))
    return f"Did you mean {match}?" if match else ""


def _columns(table: Table) -> str:
    return f"{table.sql}({one_line(', '.join(column.sql for column in table.columns), 600)})"
