"""What can be told of a query from its tokens alone, to spare it work that it does not need."""

import re
from collections.abc import Set
from functools import cached_property
from itertools import pairwise

from tenfold.mounts.database.sqlite.tokens import folded, tokens, unquoted

_BEFORE_BRACKET = frozenset({"where", "on", "using", "and", "or", "not", "in", "having", "("})
_SIGNS = frozenset("=<>!,.()")
_CAN_FAIL = frozenset({"escape", "regexp", "match", "select", "values", "with"})
_CONSTANT = re.compile(r"'|[0-9]")


class Shape:
    def __init__(self, sql: str) -> None:
        self._tokens = ["", *(folded(token[0]) for token in tokens(sql)), "", "", "", ""]  # so that each has neighbours
        self.names: Set[str] = frozenset(map(unquoted, self._tokens))

    @cached_property
    def takes_every_column(self) -> bool:
        return "natural" in self.names or any(
            (token == "*" and before in ("select", "distinct", "all", ",", ".")) or (before == "in" and token != "(")
            for before, token in pairwise(self._tokens)
        )

    @cached_property
    def joined_names(self) -> Set[str]:
        """Those that may be matched with another table's column."""
        found, names = self._tokens, set()
        if "natural" in found:
            return self.names
        for at, token in enumerate(found):
            if token == "using" and ")" in found[at:]:
                names.update(found[at : found.index(")", at)])
            elif token == "=" and not (_CONSTANT.match(found[at - 1]) or _CONSTANT.match(found[at + 1])):
                names.update((found[at - 1], found[at + 3 if found[at + 2] == "." else at + 1]))
        return set(map(unquoted, names))

    @property
    def is_plain(self) -> bool:
        """Whether nothing that it does to a row before the row is known to be in scope can fail.

        It is one SELECT, whose FROM, WHERE and HAVING only compare columns and constants. What it computes for
        its results, groups and order comes after them.
        """
        found = self._tokens
        if found[1] != "select" or not _CAN_FAIL.isdisjoint(found[2:]) or found.count("from") != 1:
            return False
        if any(token[:1].isdigit() and not token.isdigit() for token in found):
            return False  # SQLite reads 0x1or as two tokens
        start = found.index("from")
        aliases = self._computed_names(start)
        filtering = True
        for at in range(start, len(found)):
            token, before = found[at], found[at - 1]
            if token in ("group", "order", "limit", "having"):
                filtering = token == "having"
            elif filtering and token and (unquoted(token) in aliases or not self._is_harmless(token, before, at)):
                return False
        return True

    def _is_harmless(self, token: str, before: str, at: int) -> bool:
        if token == "(":
            return before in _BEFORE_BRACKET
        if token in ("like", "glob"):  # a pattern from a column could be too long
            return self._tokens[at + 1].startswith("'") and self._tokens[at + 2] != "."
        if token == "-":
            return self._tokens[at + 1].isdigit()
        return token in _SIGNS or bool(re.match(r"""[\w'"`\[]""", token))

    def _computed_names(self, end: int) -> set[str]:
        """The last word of each result that is more than a column. SQLite lets WHERE use it for that expression."""
        names, item, depth = set(), list[str](), 0
        for token in (*self._tokens[2:end], ","):
            depth += (token == "(") - (token == ")")
            if token != "," or depth:
                item.append(token)
                continue
            if len(item) > 1 and item[-1] != ")" and (item[-2] != "." or "".join(item[-3:-2]).isdigit()):
                names.add(unquoted(item[-1]))
            item = []
        return names
