"""Turn the text that a model gives into the value that its column would store, or say why it cannot."""

import re

from tenfold.errors import TenfoldError
from tenfold.sql.access import Access
from tenfold.sql.backend import Backend, QueryError
from tenfold.sql.tables import Column, quote_text
from tenfold.text import one_line
from tenfold.tree.values import value_text

Scalar = str | int | float | None

_NUMBER = re.compile(r"\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?\s*")


class Numeral(str):
    """A number in JSON, with every digit that it was written with."""


async def typed(access: Access, column: Column, text: str | None, old: Scalar = None) -> Scalar:
    """The empty text means NULL where a column holds no text. `old` is what the field holds now."""
    if text is None or (text == "" and not (column.textual or (access.backend.dynamic_types and isinstance(old, str)))):
        if not column.nullable:
            raise TenfoldError(f"{column.name} cannot be empty or NULL.")
        return None
    if column.choices and text not in column.choices:
        raise TenfoldError(f"{column.name} must be one of {', '.join(map(quote_text, column.choices))}.")
    if access.backend.dynamic_types:
        return _by_affinity(column, text, old)
    try:
        [[[value]]] = await access.fetch(f"SELECT CAST({access.backend.literal(str(text))} AS {column.type})")
    except QueryError as error:
        raise TenfoldError(f"That is no value for {column.name} ({column.type}): {one_line(str(error), 300)}") from None
    if column.textual and str(value).rstrip(" ") != text.rstrip(" "):  # a cast cuts it without a word
        raise TenfoldError(f"That has {len(text):,} characters, which is too long for {column.name} ({column.type}).")
    return str(value)


def typed_literal(backend: Backend, column: Column, value: Scalar) -> str:
    """SQL for a value that `typed` gave, which compares as it would once it is stored in the column."""
    literal = backend.literal(value)
    if not backend.dynamic_types:
        return f"CAST({literal} AS {column.type})"
    # A cast gives it the column's affinity, by which '7' equals 7.
    kind = {int: "INTEGER", float: "REAL", str: "TEXT"}.get(type(value))
    return f"CAST({literal} AS {kind})" if kind else literal


def converted(column: Column, text: str | None, value: Scalar) -> str:
    """A sentence to append, if the value may not be what was meant."""
    if value == "" and column.nullable:
        return f" {column.name} is now the empty text, which is not NULL."
    if value is None or text is None:
        return f" {column.name} is stored as NULL."
    if (shown := value_text(value)).rstrip(" ") == text.rstrip(" "):
        return ""
    return f" As {column.type}, {column.name} is stored as {one_line(shown, 200)}."


def _by_affinity(column: Column, text: str, old: Scalar) -> Scalar:
    """SQLite takes any text, and turns what looks like a number into one unless the column is for text."""
    declared = column.type.upper()
    was_number = isinstance(old, int | float) or isinstance(text, Numeral)
    if column.kind == "text" or (declared in ("", "ANY") and not was_number):
        return str(text)
    if not _NUMBER.fullmatch(text):
        if isinstance(old, int | float) or (old is None and re.search("INT|REAL|FLOA|DOUB|NUM|DEC|BOOL", declared)):
            raise TenfoldError(f"{column.name} holds a number, and {one_line(text, 60)!r} is not one.")
        return str(text)
    number = (
        int(text) if re.fullmatch(r"\s*[-+]?[0-9]{1,19}\s*", text) and -(2**63) <= int(text) < 2**63 else float(text)
    )
    if "INT" not in declared and re.search("REAL|FLOA|DOUB", declared):
        return float(number)
    if isinstance(number, float) and declared not in ("", "ANY") and number.is_integer() and abs(number) < 2**63:
        return int(number)
    if isinstance(number, float) and "INT" in declared and not isinstance(old, float):
        raise TenfoldError(f"{column.name} holds a whole number, and {one_line(text, 60)!r} is not one that fits.")
    return number
