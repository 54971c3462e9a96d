"""One statement: its parse tree, and changes to its text at the parser's positions.

The text is spliced and never printed from the tree, so whatever is not changed runs exactly as it was written.
"""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from tenfold.sql.backend import QueryError, not_a_query, too_deep
from tenfold.sql.dialects.postgres.parser import Node, parse, token_spans

DEEPEST = 900  # levels of the parse tree: a sum of 400 terms, or 100 nested subqueries

Name = tuple[str, ...]  # the parts of `schema.table.column`; a star is ""

_BRANCHES = (dict, list)
_LEAVES = frozenset({"ColumnRef", "A_Const", "String"})


class Statement:
    def __init__(self, sql: str) -> None:
        statements = parse(sql)
        if len(statements) != 1:
            raise not_a_query(f"there are {len(statements)} statements")
        self.sql = sql
        self.root: Node = statements[0]["stmt"]
        self.nodes = walk(self.root)
        self._text = sql.encode()
        start, length = statements[0].get("stmt_location", 0), statements[0].get("stmt_len")
        self._start, self._end = start, start + length if length else len(self._text)
        self._changes: list[tuple[int, int, str]] = []

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return token_spans(self.sql)

    def token_at(self, node: Node) -> int:
        """Give the number of the node's first token."""
        return bisect_left(self._spans, (node.get("location", 0), 0))

    def word(self, token: int) -> bytes:
        """Give a token's text in lower case, or nothing if its number is past either end."""
        return self._text[slice(*self._spans[token])].lower() if 0 <= token < len(self._spans) else b""

    def last_of_name(self, first: int, parts: int) -> int:
        """Find the last token of a dotted name."""
        last = first - 2
        for _ in range(parts):
            last += 2
            if self.word(last).startswith(b'u&"') and self.word(last + 1) == b"uescape":
                last += 2
        return last

    def replace(self, first: int, last: int, text: str) -> None:
        self._changes.append((self._spans[first][0], self._spans[last][1], f" {text} "))

    def insert(self, position: int, text: str) -> None:
        self._changes.append((position, position, text))

    def insert_after(self, token: int, text: str) -> None:
        self.insert(self._spans[token][1], text)

    def text(self) -> str:
        """Give the statement with the changes made, and without its semicolon."""
        return "".join(piece for piece, _ in self._pieces())

    def original_position(self, position: int) -> int:
        """Find where a character of `text()` was in the original, or give 0 if it was not there. Both count from 1."""
        for piece, start in self._pieces():
            if 0 < position <= len(piece):
                return 0 if start is None else len(self._text[:start].decode()) + position
            position -= len(piece)
        return 0

    def _pieces(self) -> Iterator[tuple[str, int | None]]:
        done = self._start
        for start, end, text in sorted(self._changes):
            if start < done:
                raise QueryError("Refused: the query names a table in a way that cannot be checked. Write it plainly.")
            yield self._text[done:start].decode(), done
            yield text, None
            done = end
        yield self._text[done : self._end].decode(), done


def strings(nodes: list[Node]) -> list[str]:
    return [node["String"].get("sval", "") for node in nodes if "String" in node]


def column_name(expression: Node) -> Name:
    """Give the parts of the name if the expression is just a column or a star, and else none."""
    fields = expression.get("ColumnRef", {}).get("fields", ())
    return tuple(field.get("String", {}).get("sval", "") for field in fields)


def walk(root: Any) -> list[tuple[str, Node, frozenset[str]]]:
    """Collect every object in the tree, outer ones first, under its key and with the CTE names in scope there."""
    found = []
    stack: list[tuple[str, Any, frozenset[str], int]] = [("", root, frozenset(), 0)]
    while stack:
        kind, node, ctes, depth = stack.pop()
        if (depth := depth + 1) > DEEPEST:
            raise too_deep()
        if type(node) is list:
            stack += [("", item, ctes, depth) for item in node]
            continue
        if kind:  # else it only wraps one
            found.append((kind, node, ctes))
        if kind in _LEAVES:
            continue
        if clause := node.get("withClause"):
            names = [cte["CommonTableExpr"]["ctename"] for cte in clause["ctes"]]
            everything, recursive = ctes.union(names), clause.get("recursive")
            # A CTE sees those before it, or under RECURSIVE all of them. Any other name is a real table.
            for place, cte in enumerate(clause["ctes"]):
                stack.append(("", cte, everything if recursive else ctes.union(names[:place]), depth))
            ctes = everything
        for key, child in node.items():
            if type(child) in _BRANCHES and key != "withClause":
                stack.append((key, child, ctes, depth))
    return found
