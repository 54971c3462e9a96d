"""Grep's cursor, which says where a search goes on. Paging keeps no other state.

A search goes through the tree in a fixed order, and its plain cursor is the last place shown: `/orders/7/note:2`. But a
first page may lead with the best matches, out of that order, and later pages must pass over those:

    best20.5f0c1e9a77:/orders/7/note:2   Go on from that place, or from the start if there is none. Pass over the schema
                                         files, and the line whose path has that digest. Then go on to `schema:20`.
    schema:20                            Give the matches in schema files, best first, but for the first 20.
"""

import hashlib
import math
import re
from dataclasses import dataclass

from tenfold.errors import TenfoldError
from tenfold.tree import paths
from tenfold.tree.search import Position

_PLACE = r"(?P<path>/.+):(?P<line>end|[0-9]{1,15})"
_AFTER_THE_BEST = r"best(?P<schemas>[0-9]{1,9})?(?P<rows>(?:\.[0-9a-f]{10})*)(?::(?P<place>.+))?"


@dataclass(frozen=True, slots=True)
class Cursor:
    """A place in the tree's order, and what was shown ahead of it."""

    after: Position | None = None
    skips_schemas: bool = False
    schemas_shown: int | None = None  # how many matches in schema files were shown, if others are still to come
    rows_shown: tuple[str, ...] = ()  # the digests of the lines past `after` that were shown

    def __str__(self) -> str:
        place = [show(self.after)] if self.after else []
        if not self.skips_schemas:
            return "".join(place)
        shown = "" if self.schemas_shown is None else self.schemas_shown
        return ":".join([".".join([f"best{shown}", *self.rows_shown]), *place])


@dataclass(frozen=True, slots=True)
class SchemaCursor:
    """A place among the matches in schema files, which come best first."""

    shown: int

    def __str__(self) -> str:
        return f"schema:{self.shown}"


def parse(text: str) -> Cursor | SchemaCursor:
    if match := re.fullmatch(r"schema:([0-9]{1,9})", text):
        return SchemaCursor(int(match[1]))
    if match := re.fullmatch(_AFTER_THE_BEST, text):
        after = _position(match["place"]) if match["place"] else None
        shown = int(match["schemas"]) if match["schemas"] else None
        return Cursor(after, True, shown, tuple(match["rows"].split(".")[1:]))
    return Cursor(_position(text))


def digest(path: str) -> str:
    """Stand for a path in a few characters, since a key can be of any length."""
    return hashlib.blake2b(path.encode(errors="surrogatepass"), digest_size=5).hexdigest()


def _position(text: str) -> Position:
    match = re.fullmatch(_PLACE, text)
    if not match or not (path := paths.parse(match["path"])):
        raise TenfoldError("That is not a Grep cursor. Copy it from the last line of the previous page.")
    return Position(path, math.inf if match["line"] == "end" else int(match["line"]))


def show(place: Position) -> str:
    return f"{paths.show(place.path)}:{'end' if place.line == math.inf else place.line}"
