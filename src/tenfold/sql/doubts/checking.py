"""Run the checks on a query that has given its rows. Most queries need none, and are not even read."""

import logging
import re
from typing import Literal

from tenfold.errors import TenfoldError
from tenfold.sql.access import Access
from tenfold.sql.doubts.reading import Reading
from tenfold.sql.doubts.repeats import repeats_in
from tenfold.sql.doubts.spellings import misspellings_in
from tenfold.sql.syntax import Unreadable, items_of
from tenfold.text import visible
from tenfold.tree.results import Batch, ResultColumn
from tenfold.tree.values import Value

MOST_DOUBTS = 3

_ADDS_UP = re.compile(r"(?:sum|avg|count|total)\s*\(")
_ZERO = re.compile(r"0(\.0*)?")


async def doubts_about(access: Access, sql: str, start: Batch) -> list[str]:
    """List the reasons to doubt a query. `sql` has its definitions in it, and `start` holds its first rows."""
    doubts: list[tuple[str, str]] = []  # each with the definition that it is about, if any
    try:
        lowered = sql.lower()
        adds_up = bool(_ADDS_UP.search(lowered))
        may_repeat = adds_up and ("join" in lowered or "," in lowered.partition("from")[2])
        lack = _lack(start, adds_up or "exists" in lowered) if "'" in sql else None
        if not (may_repeat or lack):
            return []
        reading = Reading(items_of(sql, access.dialect.tokenizer()), access.catalog, wants_filters=bool(lack))
        doubts += ((doubt, each.definition) for each in reading.selects for doubt in repeats_in(each))
        passed = reading.outermost_filters if lack == "one column" else []
        async for each, doubt in misspellings_in(access, [each for each in reading.filters if each not in passed]):
            doubts.append((doubt, reading.filters[each]))
    except (Unreadable, TenfoldError):  # A look-up may run out of time, or meet a lock.
        pass
    except Exception:  # The rows are right whatever went wrong here, so the query must not fail.
        logging.getLogger("tenfold").debug("A query could not be checked.", exc_info=True)
    return [_worded(*each) for each in dict.fromkeys(doubts)][:MOST_DOUBTS]


def _lack(start: Batch, has_figures: bool) -> Literal["everything", "one column"] | None:
    """Say what a result lacks: any rows or figures at all, or the figures of one column."""
    if not start.rows:
        return None if start.csv else "everything"
    columns = [*zip(start.columns, zip(*start.rows, strict=True), strict=True)] if has_figures else []
    filled = [(column, cells) for column, cells in columns if not all(_is_nothing(column, each) for each in cells)]
    if len(filled) == len(columns):
        return "everything" if all(each is None for each in start.rows[0]) and len(start.rows) == 1 else None
    has_number = any(column.kind == "number" or isinstance(cells[0], int | float) for column, cells in filled)
    return "one column" if has_number or len(start.rows) > 1 else "everything"


def _is_nothing(column: ResultColumn, value: Value) -> bool:
    if isinstance(value, str):
        return value == "f" if column.kind == "boolean" else column.kind == "number" and bool(_ZERO.fullmatch(value))
    return not value


def _worded(doubt: str, definition: str) -> str:
    return visible(f"Check: {doubt}" + (definition and f" That SQL is in {definition}, so tell the user."))
