"""A tool for each table, as API generators make them. It filters, groups and totals, and cannot join."""

import re
from collections.abc import Iterable

from tenfold.errors import TenfoldError, did_you_mean
from tenfold.sql.catalog import Catalog
from tenfold.sql.describe import table_in_map
from tenfold.sql.tables import Table, quote_text
from tenfold.tools import query_data
from tenfold.tools.tool import Arguments, Tool
from tenfold.tree.context import Context
from tenfold.tree.tree import Tree

DEFAULT_LIMIT = 20
CONDITIONS = 'A condition is a value, or starts with >, >=, <, <=, != or ~ (contains), or is "A..B" or "null".'


def tool_name(wanted: str, taken: Iterable[str]) -> str:
    """Make a name that every provider accepts, and that no other tool has."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", wanted)[:56]
    return name if name not in (taken := {*taken}) else f"{name}_{len(taken)}"


def table_tool(name: str, database: str, catalog: Catalog, table: Table) -> Tool:
    async def run(tree: Tree, context: Context, arguments: Arguments) -> str:
        shown = await query_data.run(tree, context, {"sql": _select(table, arguments), "database": database})
        shown = re.sub(r"(?m) Next: (QueryData|the same call) .*\]\Z", "]", shown)
        is_full = shown.count("\n") == DEFAULT_LIMIT and "limit" not in arguments
        return f"{shown}\n[More may exist. Raise limit, or select count(*).]" if is_full else shown

    columns = {column.name: {"type": "string"} for column in table.columns}
    parameters: dict[str, Arguments] = {
        "where": {"type": "object", "properties": columns, "description": CONDITIONS},
        "select": {"type": "array", "items": {"type": "string"}, "description": "Columns, count(*), sum(column), …"},
        "group_by": {"type": "string"},
        "order_by": {"type": "string", "description": "As in select, and then perhaps desc"},
        "limit": {"type": "integer", "minimum": 1},
    }
    return Tool(name, f"Find or total rows of {table_in_map(catalog, table)}", parameters, ("where",), run)


def _select(table: Table, arguments: Arguments) -> str:
    terms = [_term(table, each) for item in arguments.get("select", ()) for each in item.split(",")]
    sql = f"SELECT {', '.join(terms) or '*'} FROM {table.sql}"
    if conditions := [_condition(_column(table, name), value) for name, value in arguments["where"].items()]:
        sql += f" WHERE {' AND '.join(conditions)}"
    if "group_by" in arguments:
        sql += f" GROUP BY {', '.join(_column(table, each) for each in arguments['group_by'].split(','))}"
    if order := re.fullmatch(r"(?is)(.+?)( desc| asc)?", arguments.get("order_by", "")):
        sql += f" ORDER BY {_term(table, order[1])}{order[2] or ''}"
    return f"{sql} LIMIT {arguments.get('limit', DEFAULT_LIMIT)}"


def _term(table: Table, text: str) -> str:
    if total := re.fullmatch(r"(?i)\s*(count|sum|avg|min|max)\((distinct )?(.*)\)\s*", text):
        return f"{total[1]}({total[2] or ''}{_term(table, total[3])})"
    return "*" if text.strip() == "*" else _column(table, text)


def _column(table: Table, name: str) -> str:
    if column := table.column(name := name.strip()):
        return column.sql
    names = [column.name for column in table.columns]
    raise TenfoldError(f"No column {name!r}.{did_you_mean(name, names)} The columns are {', '.join(names)}.")


def _condition(column: str, value: object) -> str:
    if isinstance(value, dict | list):
        raise TenfoldError(CONDITIONS)
    text = "null" if value is None else str(value)
    [(operator, text)] = re.findall(r"(?s)\A([<>]=?|!=|~|=|) *(.*)", text)
    if operator == "~":
        return f"lower(CAST({column} AS text)) LIKE lower({quote_text(f'%{text}%')})"
    if text == "null":
        return f"{column} IS {'NOT ' * (operator == '!=')}NULL"
    if not operator and len(ends := text.split("..")) == 2:
        return f"{column} BETWEEN {' AND '.join(map(quote_text, ends))}"
    return f"{column} {operator or '='} {quote_text(text)}"
