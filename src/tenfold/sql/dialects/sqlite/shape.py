"""What can be told of a query from its tokens alone, to spare it work that it does not need."""

import re
from collections.abc import Set
from functools import cached_property

from tenfold.sql.dialects.sqlite.tokens import folded, tokens, unquoted

_CANNOT_FAIL = frozenset(
    """cast coalesce count date datetime ifnull iif instr julianday length lower ltrim max min nullif round rtrim
    substr substring time trim typeof unixepoch upper""".split()
)
_BEFORE_BRACKET = frozenset("where on using and or not in is having between case when then else".split())
_SIGNS = frozenset("=<>!,.()+-*/%")
_CAN_FAIL = frozenset({"escape", "regexp", "match", "select", "values", "with"})
_CONSTANT = re.compile(r"'|[0-9]")
_SHORT_TEXT = re.compile(r"'.{0,200}'", re.DOTALL)


class QueryShape:
    def __init__(self, sql: str) -> None:
        self._tokens = ["", *(folded(token[0]) for token in tokens(sql)), "", "", "", ""]  # so that each has neighbours
        self.names: Set[str] = frozenset(map(unquoted, self._tokens))

    @cached_property
    def takes_every_column(self) -> bool:
        found = self._tokens
        stars = [at for at, token in enumerate(found) if token == "*"]
        if self.names.isdisjoint({"group", "union", "intersect", "except"}):
            stars = [at for at in stars if found[at - 3 : at - 1] != ["exists", "("]]
        return (
            "natural" in found
            or any(found[at - 1] in ("select", "distinct", "all", ",", ".") for at in stars)
            or any(token == "in" and found[at + 1] != "(" for at, token in enumerate(found))
        )

    @cached_property
    def joined_names(self) -> Set[str]:
        """The names that may be matched with another table's column."""
        found, names = self._tokens, set()
        if "natural" in found:
            return self.names
        for at, token in enumerate(found):
            if token == "using" and ")" in found[at:]:
                names.update(found[at : found.index(")", at)])
            elif token == "=" and not (_CONSTANT.match(found[at - 1]) or _CONSTANT.match(found[at + 1])):
                names.update((found[at - 1], found[at + 3 if found[at + 2] == "." else at + 1]))
        return set(map(unquoted, names))

    @cached_property
    def tested_names(self) -> Set[str]:
        """The names in a clause that chooses, groups or sorts rows."""
        names, testing = set(), False
        for token in self._tokens:
            testing = token in ("where", "on", "using", "having", "by") or (testing and token != "select")
            if testing:
                names.add(unquoted(token))
        return names

    def defines(self, name: str) -> bool:
        """Say whether it may have a CTE of that name."""
        found = self._tokens
        return "with" in found and any(
            unquoted(token) == name and found[at - 1] in ("with", "recursive", ",") and found[at + 1] in ("as", "(")
            for at, token in enumerate(found)
        )

    @property
    def is_plain(self) -> bool:
        """Whether nothing that it does to a row, before the row is known to be in scope, can fail or take long.

        It is one SELECT, whose FROM, WHERE and HAVING do only simple things. What it computes for its results,
        groups and order comes after them.
        """
        found = self._tokens
        if found[1] != "select" or not _CAN_FAIL.isdisjoint(found[2:]) or found.count("from") != 1:
            return False
        if any(token[:1].isdigit() and not token.isdigit() for token in found):
            return False  # SQLite reads 0x1or as two tokens
        start = found.index("from")
        aliases = self._risky_aliases(start)
        filtering = True
        for at in range(start, len(found)):
            if found[at] in ("group", "order", "limit", "having"):
                filtering = found[at] == "having"
            elif filtering and found[at] and (unquoted(found[at]) in aliases or not self._is_harmless(at)):
                return False
        return True

    def _is_harmless(self, at: int) -> bool:
        before, token, after, later = self._tokens[at - 1 : at + 3]
        if (before, token) == ("strftime", "("):
            return bool(_SHORT_TEXT.fullmatch(after)) and later == ","
        if token == "(":
            return before in _BEFORE_BRACKET or before in _CANNOT_FAIL or (before in _SIGNS and before != ")")
        if token in ("like", "glob"):  # a long pattern is an error
            return bool(_SHORT_TEXT.fullmatch(after)) and later != "."
        if (before, token) == ("-", ">"):
            return False
        return token in _SIGNS or bool(re.match(r"""[\w'"`\[]""", token))

    def _risky_aliases(self, end: int) -> set[str]:
        """Find the last word of each result that could fail. SQLite lets WHERE use it for that expression."""
        names, risky, depth = set(), False, 0
        for at in range(2, end + 1):
            token = self._tokens[at]
            depth += (token == "(") - (token == ")")
            if at < end and (token != "," or depth):
                risky |= not self._is_harmless(at)
                continue
            if risky and self._tokens[at - 1] != ")":
                names.add(unquoted(self._tokens[at - 1]))
            risky = False
        return names
