"""Find the values of the columns that have only a few, from a bounded sample of the rows that the reader may see.

Which rows are sampled must not depend on anyone else's. That rules out the usual ways to bound the work: the first
pages of the table, a time limit, and any choice that is made from the table's size or the planner's statistics. So
the way is chosen from the schema alone, and each way picks rows by the reader's own keys:

- If an index finds the reader's rows, or all rows are theirs, they are counted up to the bound. If there are no more
  than that, all are read. If there are, some are picked by key.
- If not, finding even one of them could read the whole table. Only a fixed range of an integer key is looked in.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from itertools import pairwise

from tenfold.errors import TenfoldError
from tenfold.sql.access import Access
from tenfold.sql.backend import QueryError
from tenfold.sql.policy import conditions
from tenfold.sql.tables import Column, Table, quote_text
from tenfold.text import count
from tenfold.tree.values import Row, Value, value_text

MOST_VALUES = 20
LONGEST_VALUE = 60
MOST_ROWS = 2000
MOST_CELLS = 20_000  # so that a wide table gives fewer rows
FEWEST_ROWS = 100
STRETCHES = 10  # the number of places in a table that a sample is taken from
HIGHEST_KEY = 20_000  # the end of the range that is looked in where no index helps

# For a database in which a declared type is only a preference.
_INTEGER = re.compile(r"(tiny|small|medium|big)?int(eger|\d)?( ?\(\d+\))?( unsigned)?")
_SMALL = re.compile(r"(bool(ean)?|numeric|decimal|real|double|float)\b.*")


@dataclass(frozen=True, slots=True)
class _Sample:
    rows: Sequence[Row]
    about: str  # a sentence that says which rows these are


async def common_values_section(access: Access, table: Table) -> str:
    """Write the part of a schema file that lists common values, or give "" if there is nothing to say."""
    columns = [column for column in table.columns if _may_have_few(table, column)]
    if not columns or not _is_stored(table):
        return ""
    try:
        sample = await _Sampler(replace(access, waits_for_locks=False), table, columns).take()
    except TenfoldError as error:  # The rest of the file is still of use.
        cause = error.cause if isinstance(error, QueryError) else ""
        if cause == "changed":
            raise
        why = "another program has the table locked" if cause == "locked" else "the query for them failed"
        sample = _Sample([], f"They were not read, since {why}.")
    by_column = zip(columns, zip(*sample.rows, strict=True), strict=False)
    listed = {column.sql: _listed(column, values) for column, values in by_column}
    lines = [f"- {name}: {text}" for name, text in listed.items() if text not in ("", "NULL")]
    if unused := [name for name, text in listed.items() if text == "NULL"]:
        lines.append(f"NULL in all of these rows: {', '.join(unused)}")
    is_telling = lines or (sample.about and not sample.rows)
    return "\n".join(["\n\n## Common values", sample.about, *lines]) if is_telling else ""


class _Sampler:
    def __init__(self, access: Access, table: Table, columns: Sequence[Column]) -> None:
        self._access, self._table, self._columns = access, table, columns
        self._bound = max(FEWEST_ROWS, min(MOST_ROWS, MOST_CELLS // len(columns)))
        self._select = f"SELECT {', '.join(access.starts(columns, LONGEST_VALUE + 1))} FROM {access.relation(table)}"
        self._is_limited = table.is_scoped or table.is_filtered
        # Sorting by a key that is hashed, or that only the config knows of, would read every row.
        is_indexed = not table.key_is_configured or table.is_unique(tuple(column.name for column in table.key))
        self._key = table.key if is_indexed and all(column.mask == "none" for column in table.key) else ()

    async def take(self) -> _Sample:
        if self._is_limited and not _index_finds_own_rows(self._table):
            return await self._in_fixed_range()
        # Behind a fence, the planner cannot hope to meet enough of the reader's rows early in a scan of them all.
        rows = f"SELECT 1 AS one FROM {self._access.relation(self._table)}"
        rows = self._access.dialect.fenced(rows) if self._is_limited else f"({rows})"
        [[found]] = await self._fetch(
            f"SELECT count(*) FROM (SELECT 1 FROM {rows} AS own LIMIT {self._bound + 1}) AS n"
        )
        if int(found or 0) > self._bound:
            return await self._some_of_many()
        every = (
            f"SELECT * FROM {self._access.dialect.fenced(self._select)} AS own" if self._is_limited else self._select
        )
        whole = await self._fetch(f"{every} LIMIT {self._bound + 1}")
        if len(whole) > self._bound:  # It has grown since it was counted.
            return self._partial(whole)
        whose = "that this user may see" if self._is_limited else "of the table"
        return _Sample(whole, f"In all {count(len(whole), 'row')} {whose}, most frequent first:" if whole else "")

    async def _some_of_many(self) -> _Sample:
        if not self._key:
            return self._partial(await self._as_stored())
        if not self._is_limited:
            return self._partial(await (self._stretches() if _is_integer(self._key[0]) else self._last(self._bound)))
        # To reach the reader's last rows, the database may pass over many of others', so the fixed range comes first.
        early = await self._in_fixed_range()
        return early if len(early.rows) >= FEWEST_ROWS else self._partial(await self._last(self._bound // 4))

    async def _in_fixed_range(self) -> _Sample:
        if not (self._key and _bounds_rows(self._table)):
            return _Sample([], "Not sampled, since no index finds this user's rows. Use GROUP BY.")
        first = self._key[0]
        in_range = f"{self._select} WHERE {self._access.name(first)} BETWEEN 0 AND {HIGHEST_KEY}"
        rows = await self._fetch(f"{in_range} ORDER BY {self._access.names(self._key)} LIMIT {self._bound}")
        limit = f"with {first.sql} up to {HIGHEST_KEY:,}"
        if not rows:
            return _Sample([], f"Not known: only rows {limit} are sampled, and this user has none. Use GROUP BY.")
        return self._partial(rows, f" {limit}")

    async def _last(self, rows: int) -> list[Row]:
        order = ", ".join(f"{self._access.name(column)} DESC" for column in self._key)
        return await self._fetch(f"{self._select} ORDER BY {order} LIMIT {rows}")

    async def _stretches(self) -> list[Row]:
        """Take rows from all over a table with an integer key, since old and new rows often hold different codes."""
        access, first = self._access, self._access.name(self._key[0])
        ends = (f"(SELECT {end}({first}) FROM {access.relation(self._table)})" for end in ("min", "max"))
        [found] = await self._fetch(f"SELECT {', '.join(ends)}")
        low, high = (int(end) if re.fullmatch(r"-?\d+", end) else 0 for end in map(str, found))
        starts = [low + (high - low + 1) * part // STRETCHES for part in range(STRETCHES + 1)]
        rest = f"ORDER BY {access.names(self._key)} LIMIT {self._bound // STRETCHES}"
        return await self._fetch(
            *(f"{self._select} WHERE {first} BETWEEN {start} AND {end - 1} {rest}" for start, end in pairwise(starts))
        )

    async def _as_stored(self) -> list[Row]:
        """Take the first rows of a table with no key, unless the planner could choose which those are."""
        names = {column.name for column in self._columns}
        masked = self._table.masked_relation
        if self._is_limited or (masked and masked.needs_sorting) or any(names <= {*i} for i in self._table.indexes):
            return []
        keyless = replace(self._table, key=())  # whose rows come in the same order each time
        async with aclosing(self._access.stream(f"{self._select} LIMIT {self._bound}", keyless)) as batches:
            return [row async for batch in batches for row in batch.rows]

    def _partial(self, rows: Sequence[Row], which: str = "") -> _Sample:
        if not rows:
            return _Sample([], "Not sampled, since there are many rows and no key to choose some by. Use GROUP BY.")
        size = f"{len(rows):,} of this user's rows" if self._is_limited else count(len(rows), "row")
        return _Sample(rows, f"In a sample of {size}{which}, most frequent first. Other rows may hold other values:")

    async def _fetch(self, *statements: str) -> list[Row]:
        return [row for rows in await self._access.fetch(*statements, watch=[self._table]) for row in rows]


def _is_stored(table: Table) -> bool:
    """Say whether some of its rows can be read without computing them all, as a view might."""
    masked = table.masked_relation
    is_computed = table.virtual or (masked and (masked.definition or masked.always_fenced))
    return table.kind in ("table", "materialized view") and not is_computed


def _may_have_few(table: Table, column: Column) -> bool:
    if column.mask != "none" or column.computed or column.wkt or column.choices or table.key == (column,):
        return False
    if column.kind == "large":  # The text of a document or an array could take long to make.
        return column.textual or _is_integer(column) or bool(_SMALL.fullmatch(column.base_type))
    return column.kind in ("text", "integer", "number", "small")


def _is_integer(column: Column) -> bool:
    return column.kind == "integer" or bool(_INTEGER.fullmatch(column.base_type))


def _index_finds_own_rows(table: Table) -> bool:
    if not table.scope or table.is_filtered:
        return False
    column = conditions.equated_column(table.scope)
    return any(index[0].casefold() == column for index in table.indexes if index and index[0])


def _bounds_rows(table: Table) -> bool:
    """Say whether a range of the key's first column holds a bounded number of rows, or the children of as many."""
    first = table.key[0]
    parents = table.scope.parents if table.scope else ()
    is_one_each = len(table.key) == 1 or any(parent.link.columns == (first.name,) for parent in parents)
    return is_one_each and _is_integer(first)


def _listed(column: Column, values: Sequence[Value]) -> str:
    """List a column's values as a query would spell them, or give "" if they are many, or are not like codes."""
    counts = Counter(values)
    nulls = counts.pop(None, 0)
    if len(counts) > MOST_VALUES:
        return ""
    spelt: dict[str, int] = {}
    for value, times in counts.items():
        text = value_text(value if value is not None else "")
        if isinstance(value, bytes) or len(text) > LONGEST_VALUE or not text.isprintable():
            return ""
        is_bare = not isinstance(value, str) or column.kind in ("integer", "number")
        label = column.label_of(value)
        spelt[(text if is_bare else quote_text(text)) + (label and f" ({label})")] = times
    spelt |= {"NULL": nulls} if nulls else {}
    return ", ".join(sorted(spelt, key=lambda text: (-spelt[text], text)))
