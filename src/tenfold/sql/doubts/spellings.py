"""Doubt an empty result whose filter has a value that the data spells in another way.

Every statement reads the user's own relation, so a doubt tells nothing that a query of theirs could not.
"""

import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from tenfold.sql.access import Access
from tenfold.sql.backend import Watch, too_slow
from tenfold.sql.doubts.filters import Filter
from tenfold.sql.doubts.likeness import matches_of, spellings_of
from tenfold.sql.tables import Column, Table, quote_text
from tenfold.text import one_line
from tenfold.tree.values import Row

SECONDS = 1.0  # for all the statements together
MOST_ROWS = 20_000  # of a table, in which other spellings are looked for
MOST_FILTERS = 8
LONGEST_VALUE = 200
MOST_SHOWN = 3


async def misspellings_in(access: Access, filters: Sequence[Filter]) -> AsyncIterator[tuple[Filter, str]]:
    """Yield each filter that no row passes though the data has its value in another spelling, with its doubt."""
    if not (suspects := [each for each in filters if _can_look_up(each)][:MOST_FILTERS]):
        return
    lookup = _Lookup(access)
    found = await lookup.quickly_found(suspects)
    for suspect in (each for each in suspects if each not in found):
        others = [each for each in filters if each.column is suspect.column and each is not suspect]
        # A query that lists several spellings, to be on the safe side, has missed nothing.
        if spellings_of(suspect.text, (each.text for each in others if each in found)):
            continue
        if codes := _codes_labelled(suspect):
            is_listed = any(each.text in codes for each in others)
            doubt = "" if is_listed else _label_doubt(suspect, codes)
        else:
            values = await lookup.other_spellings(suspect)
            doubt = _spelling_doubt(suspect, values) if {*values} - {each.text for each in others} else ""
        if doubt and not await lookup.exists(suspect):
            yield suspect, doubt


def _can_look_up(suspect: Filter) -> bool:
    """Say whether a filter's value could be misspelt, and whether its test is one that no stored value makes fail."""
    column, text = suspect.column, suspect.text
    if column.mask != "none" or column.computed or not 0 < len(text) <= LONGEST_VALUE:
        return False
    is_known = not suspect.column_functions and (text in column.choices or column.label_of(text))
    has_escape = suspect.operator != "=" and "\\" in text
    return bool(column.textual or _codes_labelled(suspect)) and not is_known and not has_escape


class _Lookup:
    """Runs the statements for one query's filters, within one time limit."""

    def __init__(self, access: Access) -> None:
        self._access = replace(access, waits_for_locks=False)
        self._deadline = time.monotonic() + min(SECONDS, access.context.limits.query_seconds)
        self._samples: dict[str, list[str]] = {}

    async def quickly_found(self, suspects: Sequence[Filter]) -> list[Filter]:
        """Find the filters that an index or an early row shows to be right. This only saves the later steps."""
        statements = []
        for each in suspects:
            rows = self._access.relation(each.table)
            if not _has_index(each):
                rows = f"(SELECT {self._access.name(each.column)} FROM {rows} LIMIT {MOST_ROWS}) AS t"
            statements.append(self._probe(each, rows))
        found = await self._fetch(statements, [each.table for each in suspects])
        return [each for each, rows in zip(suspects, found, strict=True) if rows]

    async def exists(self, suspect: Filter) -> bool:
        """Look in the whole table, since a doubt must not deny a value that is there."""
        [rows] = await self._fetch([self._probe(suspect, self._access.relation(suspect.table))], [suspect.table])
        return bool(rows)

    async def other_spellings(self, suspect: Filter) -> list[str]:
        find = spellings_of if suspect.operator == "=" else matches_of
        if values := find(suspect.text, await self._sample(suspect.table, suspect.column)):
            return values
        # The column's choices or its index reach past the sample, if only for the likeliest spellings.
        guesses, text = find(suspect.text, suspect.column.choices)[:MOST_SHOWN], suspect.text.strip()
        if not guesses and _has_index(suspect):
            guesses = sorted({text, text.lower(), text.upper(), text.title(), text.capitalize()} - {suspect.text})
        rows = self._access.relation(suspect.table)
        probes = [self._probe(Filter(suspect.table, suspect.column, (), "=", guess, ()), rows) for guess in guesses]
        found = await self._fetch(probes, [suspect.table]) if probes else []
        return [guess for guess, rows in zip(guesses, found, strict=True) if rows]

    async def _sample(self, table: Table, column: Column) -> list[str]:
        """List a column's short values in the first rows. Which rows those are must not depend on what is withheld."""
        access, name = self._access, self._access.name(column)
        has_order = not (table.has_rows_file or table.key_is_configured or any(c.mask != "none" for c in table.key))
        order = f"ORDER BY {access.names(table.key)}" if has_order else ""
        rows = f"(SELECT {name} FROM {access.relation(table)} {order} LIMIT {MOST_ROWS + 1}) AS t"
        select = f"SELECT DISTINCT {name} FROM {rows} WHERE {access.dialect.length(name)} <= {LONGEST_VALUE}"
        if select not in self._samples:
            statements = [select]
            if not has_order and (table.masked_relation or table.is_filtered or table.is_view):
                statements.append(f"SELECT 1 FROM {rows} LIMIT 1 OFFSET {MOST_ROWS}")  # It is all rows or none.
            found, *beyond = await self._fetch(statements, [table])
            values = (access.dialect.key_text(column, value) for [value] in found if isinstance(value, str))
            self._samples[select] = [] if any(beyond) else [*values]
        return self._samples[select]

    def _probe(self, suspect: Filter, rows: str) -> str:
        test = suspect.sql(self._access.name(suspect.column), self._access.dialect.literal(suspect.text))
        return f"SELECT 1 FROM {rows} WHERE {test} LIMIT 1"

    async def _fetch(self, statements: Sequence[str], tables: Sequence[Table]) -> list[list[Row]]:
        seconds = self._deadline - time.monotonic()
        if seconds < 0.001:
            raise too_slow(self._access.budget(SECONDS))
        watch = Watch(self._access.catalog.shown.version, [*dict.fromkeys(tables)])
        return await self._access.backend.fetch(statements, self._access.budget(seconds), watch)


def _has_index(suspect: Filter) -> bool:
    is_plain = suspect.operator == "=" and not suspect.column_functions
    return is_plain and any(index[:1] == (suspect.column.name,) for index in suspect.table.indexes)


def _codes_labelled(suspect: Filter) -> list[str]:
    """Find the codes whose label the filter has in their place."""
    find, labels = spellings_of if suspect.operator == "=" else matches_of, suspect.column.value_labels
    meant = find(suspect.text, (label for _, label in labels)) if labels else []
    copied = suspect.column.without_label(suspect.text)  # as a row shows it: 3 (paid)
    return [code for code, label in labels if label in meant or code == copied != suspect.text]


def _label_doubt(suspect: Filter, codes: Sequence[str]) -> str:
    column, codes = suspect.column, codes[:MOST_SHOWN]
    meanings = ", ".join(f"{column.code_sql(code)} means {one_line(column.label_of(code), 60)}" for code in codes)
    return (
        f"{_no_row(suspect)}, since the column holds codes: {meanings}. "
        f"Filter on {_equals(column, [*map(column.code_sql, codes)])}."
    )


def _spelling_doubt(suspect: Filter, values: Sequence[str]) -> str:
    shown = [*map(quote_text, values[:MOST_SHOWN])]
    listed = ", ".join(shown) + " and others" * (len(values) > MOST_SHOWN)
    if suspect.operator == "=" and len(values) <= MOST_SHOWN:
        remedy = f"filter on {_equals(suspect.column, shown)}"
    else:
        remedy = "spell it as the data does"
    return f"{_no_row(suspect)}, but the data has {listed}. If that is meant, {remedy}."


def _no_row(suspect: Filter) -> str:
    return f"no row of {suspect.table.sql} has {suspect.sql(suspect.column.sql, quote_text(suspect.text))}"


def _equals(column: Column, literals: Sequence[str]) -> str:
    return f"{column.sql} = {literals[0]}" if len(literals) == 1 else f"{column.sql} IN ({', '.join(literals)})"
