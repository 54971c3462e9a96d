"""Split a SELECT of any dialect into its clauses, in a fraction of the time that a full parser takes.

The database has already run the query, so nothing here looks for mistakes. An expression stays a flat run of items,
in which only brackets and CASE make a nested group.
"""

import re
from collections.abc import Container, Iterator
from functools import cache, lru_cache
from operator import itemgetter
from typing import NamedTuple

from tenfold.sql.dialect import Dialect
from tenfold.sql.tables import quote_text

DEEPEST = 40

_CLOSERS = {"(": ")", "[": "]", "case": "end"}
_CLAUSES = frozenset("select from where group having window qualify order limit offset fetch values".split())
_SET_OPERATORS = frozenset(("union", "intersect", "except"))
_STARTS_A_PART = _CLAUSES | _SET_OPERATORS


class Unreadable(Exception):
    """The query is too large, or in a form that the checks do not know, so they say nothing of it."""


class Name(NamedTuple):
    """A name that is quoted or has dots. Its parts are in lower case, and `last` is as the database compares it."""

    parts: tuple[str, ...]
    last: str
    text: str


class Text(NamedTuple):
    """A string literal."""

    value: str


class Group(tuple["Item", ...]):
    """What stands between brackets."""

    __slots__ = ()

    @property
    def is_query(self) -> bool:
        first = self[0] if self else ""
        if isinstance(first, Group):
            return first.is_query and (len(self) == 1 or self[1] in _STARTS_A_PART)
        return first in ("select", "with", "values")


class Case(Group):
    """What stands between CASE and END."""

    __slots__ = ()


Item = str | Name | Text | Group  # a `str` is a bare word in lower case, a number or an operator
Items = tuple[Item, ...]
Clauses = dict[str, Items]  # by first word. A query in brackets is under "", and a set operator under "after".


class Cte(NamedTuple):
    name: str
    columns: Items
    query: Items


class _Tokens:
    """Turn one dialect's SQL into items. Queries share most of their words and names, so those are remembered."""

    def __init__(self, dialect: type[Dialect]) -> None:
        word = r"[^\W\d][\w$]*+"
        part = rf"{word}|{dialect.quoted_name_syntax}|\*"
        name = rf"(?:{part})(?:\s*+\.\s*+(?:{part}))*+"
        common = rf"{word}(?:\.{word})*+(?!'|\s*+\.)|[(),]|[<>=!~|:]++|\d[\w.]*+"
        # The empty group makes `findall` give tuples, as it does anyway if the dialect's syntax has groups.
        self.pattern = re.compile(
            rf"\s*+({common}|{dialect.comment_syntax}|{dialect.text_syntax}|{name}|\S)()", re.DOTALL
        )
        self._comment, self._name = re.compile(dialect.comment_syntax, re.DOTALL), re.compile(name)
        self._part = re.compile(part)
        self.item = lru_cache(maxsize=4096)(self._item)

    def _item(self, token: str) -> Item:
        """Make an item of a token. It is the empty text for one that means nothing."""
        if token[0] == "'":
            return Text(token[1:-1].replace("''", "'"))
        if token.isidentifier() or token == "*":
            return token.casefold()
        if not self._name.fullmatch(token):
            return "" if token == ";" or self._comment.match(token) else token
        parts = [
            each[1:-1].replace(each[-1] * 2, each[-1]) if each[0] in '"`[' else each.casefold()
            for each in self._part.findall(token)
        ]
        return Name(tuple(map(str.casefold, parts)), parts[-1], token)


_tokens_of = cache(_Tokens)


def items_of(sql: str, dialect: Dialect) -> Items:
    tokens = _tokens_of(type(dialect))
    items: list[Item] = []
    enclosing: list[tuple[list[Item], str | None]] = []  # each with what closes it
    closer = None
    for item in map(tokens.item, map(itemgetter(0), tokens.pattern.findall(sql.rstrip()))):
        if not isinstance(item, str):
            items.append(item)
        elif item in _CLOSERS:
            enclosing.append((items, closer))
            items, closer = [], _CLOSERS[item]
            if len(enclosing) > DEEPEST:
                raise Unreadable
        elif item == closer:
            group = Case(items) if item == "end" else Group(items)
            items, closer = enclosing.pop()
            items.append(group)
        elif item:
            items.append(item)
    if enclosing:
        raise Unreadable
    return tuple(items)


def name_of(item: Item) -> str:
    """Give the name that an item could be, in lower case and without its qualifiers, or else an empty text."""
    if isinstance(item, Name):
        return item.parts[-1]
    return item if isinstance(item, str) and item.isidentifier() else ""


def split(items: Items, separators: Container[Item] = (",",)) -> list[Items]:
    parts, start = [], 0
    for at, item in enumerate(items):
        if item in separators:
            parts.append(items[start:at])
            start = at + 1
    return [*parts, items[start:]] if items else []


def conjuncts(items: Items) -> Iterator[Items]:
    """Yield the conditions that must each hold for the whole to hold."""
    parts = iter([items] if "or" in items else split(items, ("and",)))
    for part in parts:
        if "between" in part and "or" not in part:
            yield (*part, "and", *next(parts, ()))
        elif len(part) == 1 and type(part[0]) is Group and not part[0].is_query:
            yield from conjuncts(part[0])
        else:
            yield part


def without_ctes(items: Items) -> tuple[list[Cte], Items]:
    """Take the WITH clause off a query."""
    if items[:1] != ("with",):
        return [], items
    ctes, at = [], 2 if items[1] == "recursive" else 1
    while True:
        name, columns = name_of(items[at]), items[at + 1]
        at = items.index("as", at) + 1
        while not isinstance(query := items[at], Group):  # NOT MATERIALIZED
            at += 1
        ctes.append(Cte(name, columns if isinstance(columns, Group) else (), query))
        if items[at + 1] != ",":
            return ctes, items[at + 1 :]
        at += 2


def selects_of(items: Items) -> list[Clauses]:
    """Give the clauses of each SELECT that a UNION or the like puts together. Most queries have one."""
    selects: list[Clauses] = [{}]
    clause, start = "", 0
    for at, item in enumerate(items):
        if isinstance(item, str) and item in _STARTS_A_PART:
            if at and items[at - 1] in ("as", "within", "distinct") and item != "select":
                continue
            selects[-1][clause] = items[start:at]
            clause, start = item, at + 1 + (item in ("group", "order"))
            if item in _SET_OPERATORS:
                selects.append({"after": (item,)})
                clause = ""
    selects[-1][clause] = items[start:]
    return selects


def written(items: Items) -> str:
    """Write items as SQL again, to quote them in a doubt."""
    text = ""
    for item in items:
        if isinstance(item, Case):
            text += f" case {written(item)} end"
        elif isinstance(item, Group):
            text += f"{'' if text[-1:].isalnum() else ' '}({written(item)})"
        elif isinstance(item, Text):
            text += f" {quote_text(item.value)}"
        else:
            text += f" {item.text if isinstance(item, Name) else item}"
    return text.strip().replace(" ,", ",").replace(" :: ", "::")
