"""Copy a query's plainest conditions inside a scoped table's fence, where an index can serve them.

They meet rows that are out of scope, so they must be unable to fail or to tell: a stored column of a built-in type,
compared with a constant or another column. Each is also false for NULL, which makes the copy right under outer joins.
"""

from collections.abc import Callable, Iterator

from tenfold.mounts.database.postgres.parser import Node
from tenfold.mounts.database.postgres.references import Reference, conjuncts
from tenfold.mounts.database.postgres.statement import Name, column_name, strings
from tenfold.mounts.database.tables import Column, quote

_MIRRORED = {"=": "=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
_CASTS = {"time": ("date", "timestamp", "timestamptz"), "uuid": ("uuid",)}


def copied_conditions(reference: Reference, row: str, literal: Callable[[str], str]) -> list[str]:
    """`row` is what the table is called inside the fence."""
    if not (reference.table.cover and reference.table.cover.scope) or reference.table.kind != "table":
        return []  # a view computes its columns, and that can fail
    found = (
        f"{row}.{quote(column.name)} {test}"
        for condition in reference.conditions
        for name, operator, other in _comparisons(condition)
        if (column := reference.column(name)) and column.mask == "none"
        for test in _tests(reference, column, operator, other, literal)
    )
    return [*dict.fromkeys(found)]


def _comparisons(condition: Node) -> Iterator[tuple[Name, str, Node]]:
    """It, read from each side that is a column."""
    node = condition.get("A_Expr", {})
    operator = " ".join(strings(node.get("name", [])))
    if "lexpr" not in node:
        return
    if node["kind"] == "AEXPR_OP" and operator in _MIRRORED:
        yield column_name(node["lexpr"]), operator, node["rexpr"]
        yield column_name(node["rexpr"]), _MIRRORED[operator], node["lexpr"]
    elif node["kind"] == "AEXPR_IN" and operator == "=":
        yield column_name(node["lexpr"]), "IN", node["rexpr"]
    elif node["kind"] == "AEXPR_BETWEEN":
        low, high = node["rexpr"]["List"]["items"]
        yield column_name(node["lexpr"]), ">=", low
        yield column_name(node["lexpr"]), "<=", high


def _tests(
    reference: Reference, column: Column, operator: str, other: Node, literal: Callable[[str], str]
) -> Iterator[str]:
    if operator == "IN":
        constants = [_constant(item, column, literal) for item in other["List"]["items"]]
        if all(constants):
            yield f"IN ({', '.join(constants)})"
    elif constant := _constant(other, column, literal):
        yield f"{operator} {constant}"
    elif operator == "=" and len(name := column_name(other)) == 2 and name[1]:
        # No implicit cast from these kinds can fail, whatever the other column is.
        if name[0] not in reference.neighbours and column.kind in ("integer", "uuid", "text"):
            yield f"= {quote(name[0])}.{quote(name[1])}"  # a column of an outer query
        elif column.kind in ("integer", "uuid"):
            # From `items.order_id = orders.id` and `orders.id = 5`.
            for condition in conjuncts(reference.select.get("whereClause")):
                for each, its_operator, value in _comparisons(condition):
                    exact = ("ival" if column.kind == "integer" else "sval") in value.get("A_Const", {})
                    if (each, its_operator) == (name, "=") and exact:
                        yield f"= {_constant(value, column, literal)}"


def _constant(node: Node, column: Column, literal: Callable[[str], str]) -> str:
    """As SQL, or nothing if it is not a constant that the column is compared with in its own type."""
    if cast := node.get("TypeCast"):
        type_name, text = strings(cast["typeName"]["names"]), cast["arg"].get("A_Const", {}).get("sval")
        plain = cast["typeName"].keys().isdisjoint({"typmods", "arrayBounds"}) and type_name[:-1] in (
            [],
            ["pg_catalog"],
        )
        if plain and text is not None and type_name[-1] in _CASTS.get(column.kind, ()):
            return f"{literal(text.get('sval', ''))}::pg_catalog.{type_name[-1]}"
        return ""
    constant = node.get("A_Const", {})
    if "sval" in constant and (column.textual or column.kind in ("integer", "number", "time", "uuid")):
        return literal(constant["sval"].get("sval", ""))
    if column.kind in ("integer", "number"):
        if "ival" in constant:
            return f"({constant['ival'].get('ival', 0)})"
        if "fval" in constant:
            return f"({constant['fval']['fval']})"
    return ""
