"""Run the checks on a query that has given its rows. No guard rests on any of this.

Most queries need no check, and are not even read. `reading.py` reads the others, with `expressions.py` for what is
inside a clause, and its facts go to two checks:

- If the query joins and adds up, `repeats.py` asks whether a join repeats the rows that are added up. It runs no SQL:
  it reasons (`dependencies.py`) from the tables' keys (`keys.py`) and the query's equalities.
- If the query found nothing, `spellings.py` asks the database whether it has the text of a filter (`filters.py`)
  in another spelling (`likeness.py`).

A false doubt costs more than a missed one, so whatever is not understood draws none.
"""

import logging
import re
from enum import Enum, auto

from tenfold.errors import TenfoldError
from tenfold.sql.access import Access
from tenfold.sql.doubts.reading import QueryFacts
from tenfold.sql.doubts.repeats import repeats_in
from tenfold.sql.doubts.spellings import misspellings_in
from tenfold.sql.syntax import Unreadable, items_of
from tenfold.text import visible
from tenfold.tree.results import Batch, ResultColumn
from tenfold.tree.values import Value

MOST_DOUBTS = 3

_ADDS_UP = re.compile(r"(?:sum|avg|count|total)\s*\(")
_ZERO = re.compile(r"0(\.0*)?")


class _Missing(Enum):
    """What a result lacks."""

    EVERYTHING = auto()  # It has no rows, or no figures at all.
    ONE_COLUMN = auto()  # One column has only zeros and NULLs, beside others that have figures.


async def doubts_about(access: Access, sql: str, start: Batch) -> list[str]:
    """List the reasons to doubt a query. `sql` has its definitions in it, and `start` holds its first rows."""
    doubts: list[tuple[str, str]] = []  # each with the definition that it is about, if any
    try:
        lowered = sql.lower()
        adds_up = bool(_ADDS_UP.search(lowered))
        may_repeat = adds_up and ("join" in lowered or "," in lowered.partition("from")[2])
        missing = _missing_from(start, adds_up or "exists" in lowered) if "'" in sql else None
        if not (may_repeat or missing):
            return []
        facts = QueryFacts(items_of(sql, access.dialect.tokenizer()), access.catalog, wants_filters=bool(missing))
        doubts += ((doubt, select.definition) for select in facts.selects for doubt in repeats_in(select))
        passed = facts.outermost_filters if missing is _Missing.ONE_COLUMN else []
        async for suspect, doubt in misspellings_in(access, [each for each in facts.filters if each not in passed]):
            doubts.append((doubt, facts.filters[suspect]))
    except (Unreadable, TenfoldError):  # A look-up may run out of time, or meet a lock.
        pass
    except Exception:  # The rows are right whatever went wrong here, so the query must not fail.
        logging.getLogger("tenfold").debug("A query could not be checked.", exc_info=True)
    return [_worded(*each) for each in dict.fromkeys(doubts)][:MOST_DOUBTS]


def _missing_from(start: Batch, has_figures: bool) -> _Missing | None:
    if not start.rows:
        return None if start.csv else _Missing.EVERYTHING
    columns = [*zip(start.columns, zip(*start.rows, strict=True), strict=True)] if has_figures else []
    filled = [(column, cells) for column, cells in columns if not all(_is_nothing(column, each) for each in cells)]
    if len(filled) == len(columns):
        return _Missing.EVERYTHING if all(each is None for each in start.rows[0]) and len(start.rows) == 1 else None
    has_number = any(column.kind == "number" or isinstance(cells[0], int | float) for column, cells in filled)
    return _Missing.ONE_COLUMN if has_number or len(start.rows) > 1 else _Missing.EVERYTHING


def _is_nothing(column: ResultColumn, value: Value) -> bool:
    if isinstance(value, str):
        return value == "f" if column.kind == "boolean" else column.kind == "number" and bool(_ZERO.fullmatch(value))
    return not value


def _worded(doubt: str, definition: str) -> str:
    return visible(f"Check: {doubt}" + (definition and f" That SQL is in {definition}, so tell the user."))
