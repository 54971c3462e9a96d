"""Decide from its parse tree whether SQL may run: one SELECT, over known tables, calling allowed functions."""

from collections.abc import Iterable, Iterator
from typing import Any

from tenfold.mounts.database.backend import QueryError, not_a_query
from tenfold.mounts.database.postgres.functions import Functions
from tenfold.mounts.database.postgres.parser import TOO_DEEP, Node, parse
from tenfold.mounts.database.tables import Table, quote

DEEPEST = 900  # levels of the parse tree: a sum of 400 terms, or 100 nested subqueries

_STATEMENT_NAMES = {"VariableSet": "SET", "VariableShow": "SHOW", "Transaction": "a transaction command"}


class Guard:
    def __init__(self, tables: Iterable[Table], functions: Functions) -> None:
        self._functions = functions
        self._tables: set[tuple[str | None, str]] = set()
        for table in tables:
            self._tables |= {table.id, (None, table.name)} if table.in_search_path else {table.id}

    def check(self, sql: str) -> str:
        """The statement to run, without its semicolon."""
        statements = parse(sql)
        if len(statements) != 1:
            raise not_a_query(f"there are {len(statements)} statements")
        nodes = list(_walk(statements[0]["stmt"]))
        from_functions = any(kind in ("RangeFunction", "RangeTableFunc") for kind, _, _ in nodes)
        insertions: list[tuple[int, str]] = []
        for kind, node, ctes in nodes:
            match kind:
                case "intoClause":
                    raise not_a_query("SELECT INTO makes a table")
                case "LockingClause":
                    raise not_a_query("FOR UPDATE and FOR SHARE lock rows")
                case "RangeVar":
                    self._check_table(node, ctes)
                case "FuncCall":
                    insertions += self._check_call(node)
                case "ColumnRef":
                    # `t.f` calls f(t) if t has no such column. It is a plain value only if a function made it.
                    self._check_fields(node["fields"][1:], rows_only=not from_functions)
                case "A_Indirection":
                    self._check_fields(node["indirection"], rows_only=False)
                case _ if kind.endswith("Stmt") and kind != "SelectStmt":
                    name = kind.removesuffix("Stmt")
                    raise not_a_query(f"{_STATEMENT_NAMES.get(name, name.upper())} is not a SELECT")

        start, length = statements[0].get("stmt_location", 0), statements[0].get("stmt_len")
        text = bytearray(sql.encode()[: start + length if length else None])
        for position, insertion in sorted(insertions, reverse=True):
            text[position:position] = insertion.encode()
        return text[start:].decode()

    def _check_table(self, node: Node, ctes: frozenset[str]) -> None:
        schema, name = node.get("schemaname"), node["relname"]
        if (schema, name) not in self._tables and (schema or name not in ctes):
            written = f"{schema}.{name}" if schema else name
            raise QueryError(f"No table {written} can be read here.", "table", written)

    def _check_call(self, node: Node) -> list[tuple[int, str]]:
        """Where a refused function shares its name with an allowed one, name the allowed one's schema."""
        *qualifiers, name = _names(node["funcname"])
        candidates = self._functions.candidates(qualifiers[-1] if qualifiers else None, name)
        if not candidates:
            raise QueryError(f"There is no function {'.'.join([*qualifiers, name])}.", "function")
        refused = {each.schema for each in candidates if not self._functions.allows(each)}
        if not refused:
            return []
        if others := sorted({each.schema for each in candidates} - refused, key=lambda each: each != "pg_catalog"):
            return [(node["location"], f" {quote(others[0])}.")]
        raise QueryError(
            f"Refused: {name}() is not among the functions known to only compute a value. "
            "The operator can allow it under `functions` in the config."
        )

    def _check_fields(self, fields: list[Node], *, rows_only: bool) -> None:
        for name in _names(fields):
            for function in self._functions.candidates(None, name):
                callable_so = function.takes_row if rows_only else function.takes_one_value
                if callable_so and not self._functions.allows(function):
                    raise QueryError(
                        f"Refused: .{name} could call the function {name}(), which is not allowed. "
                        "If it is a column, write it without its table."
                    )


def _names(nodes: list[Node]) -> list[str]:
    return [node["String"].get("sval", "") for node in nodes if "String" in node]


def _walk(root: Node) -> Iterator[tuple[str, Node, frozenset[str]]]:
    """Every object in the tree, outer ones first, under its key and with the CTE names in scope there."""
    stack: list[tuple[str, Any, frozenset[str], int]] = [("", root, frozenset(), 0)]
    while stack:
        kind, node, ctes, depth = stack.pop()
        if depth > DEEPEST:
            raise QueryError(TOO_DEEP)
        if isinstance(node, list):
            stack += (("", item, ctes, depth + 1) for item in node)
        elif isinstance(node, dict):
            yield kind, node, ctes
            if clause := node.get("withClause"):
                names = [cte["CommonTableExpr"]["ctename"] for cte in clause["ctes"]]
                # A CTE sees those before it, or under RECURSIVE all of them. Any other name is a real table.
                for place, cte in enumerate(clause["ctes"]):
                    stack.append(("", cte, ctes.union(names if clause.get("recursive") else names[:place]), depth + 1))
                ctes = ctes.union(names)
            stack += ((key, child, ctes, depth + 1) for key, child in node.items() if key != "withClause")
