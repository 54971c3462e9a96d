"""Run the checks on a query that has given its rows."""

import logging
import re

from tenfold.sql.access import Access
from tenfold.sql.doubts.reading import Reading
from tenfold.sql.doubts.repeats import repeats_in
from tenfold.sql.doubts.syntax import Unreadable, items_of
from tenfold.text import visible
from tenfold.tree.results import Batch

MOST_DOUBTS = 3

_ADDS_UP = re.compile(r"(?:sum|avg|count|total)\s*\(")


async def doubts_about(access: Access, sql: str, start: Batch) -> list[str]:
    """List the reasons to doubt a query. `sql` has its definitions in it, and `start` holds its first rows."""
    lowered = sql.lower()
    may_join = "join" in lowered or "," in lowered.partition("from")[2]
    if not (may_join and _ADDS_UP.search(lowered)):
        return []
    doubts: list[str] = []
    try:
        reading = Reading(items_of(sql, access.dialect), access.catalog, wants_filters=False)
        doubts += (_placed(doubt, each.definition) for each in reading.selects for doubt in repeats_in(each))
    except Unreadable:
        pass
    except Exception:  # The rows are right whatever went wrong here, so the query must not fail.
        logging.getLogger("tenfold").debug("A query could not be checked.", exc_info=True)
    return [f"Check: {visible(doubt)}" for doubt in dict.fromkeys(doubts)][:MOST_DOUBTS]


def _placed(doubt: str, definition: str) -> str:
    return f"{doubt} That SQL is in {definition}, so tell the user." if definition else doubt
