"""Decide from its parse tree whether SQL may run: one SELECT that calls only allowed functions.

Which tables it may name is decided in `references.py`.
"""

import re

from tenfold.sql.backend import QueryError, not_a_query
from tenfold.sql.dialects.postgres.functions import Functions
from tenfold.sql.dialects.postgres.parser import Node
from tenfold.sql.dialects.postgres.statement import Statement, strings
from tenfold.sql.dialects.standard import quote

_STATEMENT_NAMES = {"VariableSet": "SET", "VariableShow": "SHOW", "Transaction": "a transaction command"}
_CATALOG_TYPE = re.compile(r"_?reg(class|type|proc|procedure|oper|operator|role|namespace|collation)")
_MAY_HIDE_A_CALL = frozenset({"typeName", "TypeName", "A_Indirection", "ColumnRef", "A_Expr", "SubLink", "SortBy"})
_REMEDY = "The operator can allow it under `functions` in the config."


def check(statement: Statement, functions: Functions, *, withholds: bool) -> None:
    """Refuse a statement that could do more than read.

    Where something is withheld, a user's function must not run behind an operator or a cast either.
    """
    from_functions = any(kind in ("RangeFunction", "RangeTableFunc") for kind, _, _ in statement.nodes)
    for kind, node, _ in statement.nodes:
        match kind:
            case "intoClause":
                raise not_a_query("SELECT INTO makes a table")
            case "LockingClause":
                raise not_a_query("FOR UPDATE and FOR SHARE lock rows")
            case "ParamRef":
                raise QueryError("Refused: a parameter such as $1 has no value here. Write the value itself.")
            case "FuncCall":
                _check_call(statement, node, functions)
            case "ColumnRef":
                # `t.f` calls f(t) if t has no such column. It is a plain value only if a function made it.
                _check_fields(node["fields"][1:], functions, rows_only=not from_functions)
            case "A_Indirection":
                _check_fields(node["indirection"], functions, rows_only=False)
            case _ if kind.endswith("Stmt") and kind != "SelectStmt":
                name = kind.removesuffix("Stmt")
                raise not_a_query(f"{_STATEMENT_NAMES.get(name, name.upper())} is not a SELECT")
        if withholds and kind in _MAY_HIDE_A_CALL:
            _check_hidden_calls(kind, node, functions, from_functions)


def _check_call(statement: Statement, node: Node, functions: Functions) -> None:
    """Refuse a call of a function that is not allowed.

    Where a refused function shares its name with an allowed one, name the allowed one's schema.
    """
    *qualifiers, name = strings(node["funcname"])
    candidates = functions.candidates(qualifiers[-1] if qualifiers else None, name)
    if not candidates:
        raise QueryError(f"There is no function {'.'.join([*qualifiers, name])}.", "function")
    refused = {each.schema for each in candidates if not functions.allows(each)}
    if not refused:
        return
    if not (others := sorted({each.schema for each in candidates} - refused, key=lambda each: each != "pg_catalog")):
        raise QueryError(f"Refused: {name}() is not among the functions known to only compute a value. {_REMEDY}")
    statement.insert(node["location"], f" {quote(others[0])}.")


def _check_fields(fields: list[Node], functions: Functions, *, rows_only: bool) -> None:
    for name in strings(fields):
        for function in functions.candidates(None, name):
            callable_so = function.takes_row if rows_only else function.takes_one_value
            if callable_so and not functions.allows(function):
                raise QueryError(
                    f"Refused: .{name} could call the function {name}(), which is not allowed. "
                    "If it is a column, write it without its table."
                )


def _check_hidden_calls(kind: str, node: Node, functions: Functions, from_functions: bool) -> None:
    if kind in ("typeName", "TypeName"):
        sort, names = "type", strings(node["names"])[-1:]
    elif kind == "A_Indirection" or (kind == "ColumnRef" and from_functions):
        sort, names = "type", strings(node.get("indirection") or node["fields"][1:])  # `(x).type` is a cast too
    elif kind != "ColumnRef":
        sort, names = "operator", strings(node.get("name") or node.get("operName") or node.get("useOp", []))[-1:]
    else:
        return
    for name in names:
        if sort == "type" and _CATALOG_TYPE.fullmatch(name):
            raise QueryError(f"Refused: {name} reads the catalog. For tables and columns, List and Read _schema.md.")
        for call in functions.hidden:
            if (call.kind, call.name) == (sort, name) and not call.unavoidable:
                raise QueryError(f"Refused: the {sort} {name} could call the function {call.function}(). {_REMEDY}")
