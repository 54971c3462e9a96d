"""Search the labels of rows, such as a customer's name, so that Grep can lead with the row that a pattern names."""

from collections.abc import Callable, Iterator, Sequence

from tenfold.sql.access import LABEL_WIDTH, Access
from tenfold.sql.prefilter import Prefilter
from tenfold.sql.tables import Column, Table
from tenfold.tree.pattern import Pattern
from tenfold.tree.values import Value, value_text

LABEL_START = 2 * LABEL_WIDTH  # how much of each of a label's columns a search fetches
ROWS_AHEAD = 100_000  # the most labels of one table that are searched ahead of a page
CANDIDATES = 20  # the most rows that one SELECT gives


def likeliest_rows(
    access: Access, table: Table, selected: str, start: list[str], condition: str, text: str
) -> Iterator[str]:
    """Write the SELECTs that find the rows whose labels are most like `text`, at a bounded cost.

    Of the labels that match, the shortest have the least besides the match. Past `ROWS_AHEAD` of the user's rows, only
    an index can find a label, and only as it was typed or in a usual case.
    """
    key, relation = access.names(table.key), access.relation(table)
    columns = access.names(dict.fromkeys((*table.key, *table.label)))
    ahead = f"SELECT {columns} FROM {relation} WHERE {' AND '.join(start) or 'TRUE'} ORDER BY {key} LIMIT {ROWS_AHEAD}"
    length = " + ".join(f"coalesce({access.dialect.length(access.name(column))}, 0)" for column in table.label)
    yield f"SELECT {selected} FROM ({ahead}) AS t WHERE {condition} ORDER BY {length}, {key} LIMIT {CANDIDATES}"

    first, *others = table.label
    is_plain = first.kind == "text" and first.mask == "none" and not (first.computed or others)
    if is_plain and any(index[:1] == (first.name,) for index in table.indexes):
        spellings = dict.fromkeys((text, text.title(), text.upper(), text.lower()))
        equal = f"{access.name(first)} IN ({', '.join(map(access.dialect.literal, spellings))})"
        where = " AND ".join([*start, equal])
        yield f"SELECT {selected} FROM {relation} WHERE {where} ORDER BY {key} LIMIT {CANDIDATES}"


def may_match_joined(
    table: Table, prefilter: Prefilter, may_match: Callable[[Column, Prefilter], str | None]
) -> Iterator[str]:
    """Write tests, of which one holds wherever the pattern matches across the columns of a label.

    Spaces join the columns, so each word of a needle lies in one of them.
    """
    for needle in prefilter.needles:
        if " " in needle or prefilter.syntax is not None:
            words = sorted(needle.split(), key=len, reverse=True)[:2]
            tests = (filter(None, (may_match(column, Prefilter((word,))) for column in table.label)) for word in words)
            yield " AND ".join(f"({' OR '.join(each) or 'FALSE'})" for each in tests) or "TRUE"


def joined_label(pattern: Pattern, values: Sequence[Value]) -> str:
    """Give a label's values as one text, if the pattern matches that and none of them alone."""
    texts = [value_text(value) for value in values if value is not None]
    if any(len(text) >= LABEL_START or "\n" in text or pattern.find(text) is not None for text in texts):
        return ""
    return joined if pattern.find(joined := " ".join(texts)) is not None else ""
