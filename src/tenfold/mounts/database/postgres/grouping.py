"""Keep `SELECT id, name … GROUP BY id` working once the table has become a subquery, which has no primary key.

The columns that depend on the key are added to the GROUP BY, which changes no group.
"""

import re
from collections.abc import Iterator, Set

from tenfold.mounts.database.postgres.parser import Node
from tenfold.mounts.database.postgres.references import Reference
from tenfold.mounts.database.postgres.statement import Name, Statement, column_name, walk
from tenfold.mounts.database.tables import Column, quote

_NO_EQUALITY = re.compile(r"_?(json|jsonpath|xml|point|line|lseg|box|path|polygon|circle)")


def regroup(statement: Statement, reference: Reference, alias: str, used: Set[str]) -> None:
    table, select = reference.table, reference.select
    grouped = {column.name: last for name, last in _grouped(statement, reference) if (column := reference.column(name))}
    if not table.primary or not grouped.keys() >= set(table.primary):
        return
    others = [column for column in table.columns if column.name in used and column.name not in grouped]
    as_text = [column for column in others if _NO_EQUALITY.fullmatch(column.base_type)]

    def value(column: Column) -> str:
        return f"{alias}.{quote(column.name)}" + "::text" * (column in as_text)

    def restored(column: Column) -> str:
        return f"{value(column)}::{quote(column.base_type)}" if column in as_text else value(column)

    # A bare `ORDER BY name` may mean a result column, so it is left alone.
    sorts = [each for each in select.get("sortClause", ()) if not column_name(each["SortBy"]["node"])]
    uses = [select.get("targetList"), select.get("havingClause"), sorts] if as_text else []
    for node in _columns_outside_subqueries(uses):
        name, first = column_name({"ColumnRef": node}), statement.token_at(node)
        if len(name) > 2:
            continue
        if name == (reference.alias, "") or (name == ("",) and len(reference.neighbours) == 1):
            if _is_target(node, select):
                statement.replace(first, first + 2 * len(name) - 2, ", ".join(map(restored, table.columns)))
        elif (column := reference.column(name)) and column in as_text:
            statement.replace(first, statement.last_of_name(first, len(name)), f"({restored(column)})")
    statement.insert_after(grouped[table.primary[0]], "".join(f", {value(column)}" for column in others))


def _grouped(statement: Statement, reference: Reference) -> Iterator[tuple[Name, int]]:
    """Each column that its SELECT groups by, with the last token of that item."""
    targets = [each["ResTarget"] for each in reference.select.get("targetList", ())]
    items = reference.select.get("groupClause", ())
    for item in (each for outer in items for each in outer.get("RowExpr", {}).get("args", [outer])):
        if name := column_name(item):
            last = statement.last_of_name(statement.token_at(item["ColumnRef"]), len(name))
            yield name, last
            if len(name) == 1 and not reference.column(name):
                yield from ((column_name(each["val"]), last) for each in targets if each.get("name") == name[0])
        elif place := item.get("A_Const", {}).get("ival", {}).get("ival"):
            names = [each for target in targets for each in _expanded(column_name(target["val"]), reference)]
            if 0 < place <= len(names) and all(name[-1:] != ("",) for name in names[:place]):
                yield names[place - 1], statement.token_at(item["A_Const"])


def _expanded(name: Name, reference: Reference) -> list[Name]:
    """A star, as the columns that it stands for, if they are all this table's."""
    if name == (reference.alias, "") or (name == ("",) and len(reference.neighbours) == 1):
        return [(column.name,) for column in reference.table.columns]
    return [name]


def _is_target(column: Node, select: Node) -> bool:
    return any(each["ResTarget"]["val"].get("ColumnRef") is column for each in select["targetList"])


def _columns_outside_subqueries(tree: object) -> list[Node]:
    nodes = list(walk(tree))
    inner = {id(each) for kind, node, _ in nodes if kind == "SubLink" for _, each, _ in walk(node["subselect"])}
    return [node for kind, node, _ in nodes if kind == "ColumnRef" and id(node) not in inner]
