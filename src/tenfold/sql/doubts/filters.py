"""Recognise a comparison of a column with text, such as `lower(status) IN ('paid', 'sent')`."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tenfold.sql.doubts.dependencies import Term
from tenfold.sql.syntax import Group, Item, Items, split
from tenfold.sql.tables import Column, Table
from tenfold.sql.tokens import Text

TEXT_FUNCTIONS = ("lower", "upper", "trim")

_BOUNDARIES = frozenset(("and", "or", "when", "then", "else", "where", ","))
_OPERATORS: dict[Item, str] = {"=": "=", "==": "=", "in": "=", "like": "LIKE", "ilike": "ILIKE"}


class Filter(NamedTuple):
    """A comparison with one text. The functions are those round each side, innermost first."""

    table: Table
    column: Column
    column_functions: tuple[str, ...]
    operator: str
    text: str
    text_functions: tuple[str, ...]

    def sql(self, column: str, literal: str) -> str:
        for function in self.column_functions:
            column = f"{function}({column})"
        for function in self.text_functions:
            literal = f"{function}({literal})"
        return f"{column} {self.operator} {literal}"


def filters_in(items: Items, find: Callable[[Item], Term | None]) -> Iterator[Filter]:
    """Yield the filters in a run of items, but not those in its groups. `find` gives the column that an item names."""
    for part in split(items, _BOUNDARIES):
        at = next((at for at, item in enumerate(part) if item in _OPERATORS), 0)
        if not at:
            continue
        left, operator, right = part[:at], _OPERATORS[part[at]], part[at + 1 :]
        if isinstance(left[0], Text) and operator == "=":
            left, right = right, left
        name, functions = _unwrapped(left)
        if name and (value := find(name)) and value.origin:
            for text, text_functions in map(_unwrapped, _alternatives(right)):
                if isinstance(text, Text) and text.value is not None:
                    yield Filter(*value.origin, functions, operator, text.value, text_functions)


def _alternatives(items: Items) -> list[Items]:
    match items:
        case [Group() as listed] | ["any", Group(["array", Group() as listed])] if not listed.is_query:
            return split(listed)
    return [items]


def _unwrapped(items: Items) -> tuple[Item | None, tuple[str, ...]]:
    match items:
        case [item] | [Text() as item, "::", "text" | "varchar"]:
            return item, ()
        case [str(function), Group() as argument] if function in TEXT_FUNCTIONS:
            inner, functions = _unwrapped(argument)
            return inner, (*functions, function)
    return None, ()
