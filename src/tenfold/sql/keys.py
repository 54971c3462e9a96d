"""Keys and column names as path segments, and back. Different values never share a segment."""

import re
from collections.abc import Sequence

from tenfold.errors import TenfoldError, did_you_mean
from tenfold.sql.dialect import Dialect
from tenfold.sql.tables import Column, Table
from tenfold.tree import paths
from tenfold.tree.values import Value, value_text

# A key's own leading underscore is encoded, which leaves these names free.
SCHEMA_FILE = "_schema.md"
ROWS_FILE = "_rows.tsv"
EMPTY = "_empty"
NULL = "_null"

Key = Sequence[Value]

_IN_KEY = re.compile(rf"[/,%]|^[_.]|{paths.UNPRINTABLE}")
_IN_NAME = re.compile(rf"[/%]|^\.|{paths.UNPRINTABLE}")


def key_segment(table: Table, key: Key, dialect: Dialect) -> str:
    return ",".join(_encode(value, column, dialect) for column, value in zip(table.key, key, strict=True))


def parse_key(table: Table, segment: str, dialect: Dialect) -> Key:
    folder = paths.show(table.path)
    if not table.key:
        raise TenfoldError(f"{folder} has no key, so its rows have no paths. Read {folder}/{ROWS_FILE}.")
    parts = segment.split(",")
    if len(parts) != len(table.key):
        form = ",".join(f"<{column.name}>" for column in table.key)
        comma = " Write a comma inside a value as %2C." if len(parts) > len(table.key) else ""
        raise TenfoldError(f"A row's path is {folder}/{form}, and {segment} does not fit that.{comma}")
    return [_decode(part, column, dialect) for column, part in zip(table.key, parts, strict=True)]


def field_segment(column: Column) -> str:
    return paths.encode(column.name, _IN_NAME) or "%"


def parse_field(table: Table, segment: str) -> Column:
    fields = {field_segment(column): column for column in table.columns}
    if segment not in fields:
        folder = paths.show(table.path)
        hint = did_you_mean(segment, fields) or f" Read {folder}/{SCHEMA_FILE} for its columns."
        slash = " Write a slash inside a key as %2F." if any(each.kind == "text" for each in table.key) else ""
        raise TenfoldError(f"{folder} has no column {segment}.{hint}{slash}")
    return fields[segment]


def _encode(value: Value, column: Column, dialect: Dialect) -> str:
    if value is None:
        return NULL
    if not isinstance(value, str):
        return value_text(value)
    value = dialect.key_text(column, value)
    segment = paths.encode(value, _IN_KEY) or EMPTY
    if _decode(segment, column, dialect) != value:  # The text '1' may be another key than the number 1.
        return paths.escape(segment[0]) + segment[1:]
    return segment


def _decode(part: str, column: Column, dialect: Dialect) -> Value:
    if part in (NULL, EMPTY):
        return None if part == NULL else ""
    value = dialect.non_text_key(column, part)
    return paths.decode(part) if value is None else value
