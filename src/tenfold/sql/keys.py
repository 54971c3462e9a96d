"""Keys and column names as path segments, and back. Different values never share a segment."""

import re
from collections.abc import Sequence

from tenfold.errors import TenfoldError, did_you_mean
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


def key_segment(table: Table, key: Key, dynamic_types: bool) -> str:
    return ",".join(_encode(value, column, dynamic_types) for column, value in zip(table.key, key, strict=True))


def parse_key(table: Table, segment: str, dynamic_types: bool) -> Key:
    folder = paths.show(table.path)
    if not table.key:
        raise TenfoldError(f"{folder} has no key, so its rows have no paths. Read {folder}/{ROWS_FILE}.")
    parts = segment.split(",")
    if len(parts) != len(table.key):
        form = ",".join(f"<{column.name}>" for column in table.key)
        comma = " Write a comma inside a value as %2C." if len(parts) > len(table.key) else ""
        raise TenfoldError(f"A row's path is {folder}/{form}, and {segment} does not fit that.{comma}")
    return [_decode(part, column, dynamic_types) for column, part in zip(table.key, parts, strict=True)]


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


def _encode(value: Value, column: Column, dynamic_types: bool) -> str:
    if value is None:
        return NULL
    if not isinstance(value, str):
        return value_text(value)
    if not dynamic_types and column.type.startswith("character("):
        value = value.rstrip(" ")  # its padding does not count
    segment = paths.encode(value, _IN_KEY) or EMPTY
    if _decode(segment, column, dynamic_types) != value:  # SQLite tells the text '1' from the number 1
        return paths.escape(segment[0]) + segment[1:]
    return segment


def _decode(part: str, column: Column, dynamic_types: bool) -> Value:
    if part in (NULL, EMPTY):
        return None if part == NULL else ""
    if dynamic_types:
        if re.fullmatch(r"\\x([0-9a-f]{2})*", part):
            return bytes.fromhex(part[2:])
        if column.kind != "text":
            if re.fullmatch(r"0|-?[1-9][0-9]{0,18}", part) and -(2**63) <= int(part) < 2**63:
                return int(part)
            if re.fullmatch(r"-?(inf|[0-9]+(\.[0-9]+)?(e[+-][0-9]+)?)", part) and repr(float(part)) == part:
                return float(part)
    return paths.decode(part)
