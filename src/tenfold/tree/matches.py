"""Gather the matches for one page of a Grep, with the best at the top of the first.

The first page leads with a few lines of schema files, and with the rows whose labels match. Then come the other rows
and the files, in the tree's order. Last of all come the remaining lines of schema files. `cursors.py` says how a later
page knows what was shown.
"""

import asyncio
import math
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from operator import itemgetter

from tenfold.errors import TenfoldError
from tenfold.tree import paths
from tenfold.tree.context import Context
from tenfold.tree.cursors import Cursor, digest
from tenfold.tree.names import Fit, Grade, NamedLine, Role, could_be_a_name, grades
from tenfold.tree.paths import TreePath
from tenfold.tree.pattern import Line
from tenfold.tree.search import Found, Notice, OutOfTime, Part, Position, Search, Skipped
from tenfold.tree.tree import Tree

LINES_PER_PAGE = 100
LEADING_SCHEMA_LINES = 20
NOT_WORTH_A_PAGE = 3  # So few further lines of schema files are shown at once.
LINES_AFTER_A_NAME = 20  # of rows and files, where the pattern is the whole name of a table or column
LEADING_ROWS = 10
ROWS_FROM_LATER_PAGES = 3  # the most of the leading rows that may lie past the page, since each lengthens the cursor


@dataclass(eq=False, slots=True)
class Match:
    """A line of output: the first hit behind it, and how many there were."""

    line: Line
    times: int = 1


@dataclass(slots=True)
class Matches:
    """What a page may show. The page's budget decides how many of `shown` it does."""

    mode: str
    start: Cursor
    shown: list[Match] = field(default_factory=list)
    in_order: list[Match] = field(default_factory=list)  # those that the walk of the tree found, as it found them
    leading_rows: list[Match] = field(default_factory=list)
    schemas: list[Match] = field(default_factory=list)  # all the matches in schema files, on a page that ranked them
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    stopped: Position | None = None  # where time ran out
    more: bool = False  # the page filled up

    def led_by(self, leading: list[Match], size: int) -> "Matches":
        """Show up to `size` lines: those, and then the rest of what the walk found."""
        lines = [*dict.fromkeys([*leading, *self.in_order])]
        return replace(self, shown=lines[:size], more=self.more or len(lines) > size)

    def cursor(self, number: int, after: Position | None = None) -> Cursor:
        """Give the cursor that follows the first `number` lines. It goes on from the last of them, or from `after`."""
        shown = {*self.shown[:number]}
        # The walk goes on after the last line that was shown in its own place. Leading rows past that must be skipped.
        walked = shown.difference(self.leading_rows)
        passed = max((at + 1 for at, match in enumerate(self.in_order) if match in walked), default=0)
        behind = {*self.in_order[: None if after else passed]}
        early = [digest(match.line.path) for match in self.leading_rows if match in shown and match not in behind]
        schemas = len(shown.intersection(self.schemas))
        return Cursor(
            after or (self.place(self.in_order[passed - 1]) if passed else self.start.after),
            self.start.skips_schemas or bool(self.schemas or early),
            schemas if schemas < len(self.schemas) else self.start.schemas_shown,
            (*self.start.rows_shown, *early),
        )

    def place(self, match: Match) -> Position:
        path = paths.parse(match.line.group if self.mode == "count" else match.line.path)
        return Position(path, match.line.number if self.mode == "lines" else math.inf)


@dataclass(frozen=True, slots=True)
class Finder:
    """One call's search of `path`."""

    tree: Tree
    context: Context
    path: TreePath
    search: Search
    mode: str

    async def first_page(self) -> Matches:
        """Lead with the best matches. Where there is no best, or no telling, keep to the tree's order."""
        if not could_be_a_name(self.search.pattern) or (schemas := await self._schema_matches()) is None:
            return await self.later_page(Cursor())
        best, fit = _leading_in_schemas(schemas), min((grade.fit for _, grade in schemas), default=Fit.NONE)
        matches = Matches(self.mode, Cursor(), schemas=[match for match, _ in schemas])
        if fit <= Fit.WORDS and len(schemas) > LINES_PER_PAGE and not self.search.filter:
            return replace(matches, shown=best, more=True)  # What was sought is found, without reading every table.

        await self._walk(matches, "contents")
        if self.mode == "count":
            return matches.led_by(best, LINES_PER_PAGE)
        is_brief = fit == Fit.WHOLE and not self.search.filter
        named = await self._named_rows(matches, looks_ahead=matches.more and not is_brief)
        rows = matches.leading_rows = [match for match, _ in named]
        rows_fit_better = fit > Fit.WORDS and any(grade.is_a_name for _, grade in named)
        size = len(best) + LINES_AFTER_A_NAME if is_brief else LINES_PER_PAGE
        return matches.led_by([*rows, *best] if rows_fit_better else [*best, *rows], size)

    async def later_page(self, cursor: Cursor) -> Matches:
        matches = Matches(self.mode, cursor)
        await self._walk(matches, "contents" if cursor.skips_schemas else "all")
        return replace(matches, shown=matches.in_order)

    async def all_in_schemas(self) -> list[Match]:
        if (schemas := await self._schema_matches()) is None:
            raise TenfoldError("The schema files could not all be searched just now. Try again, or narrow path.")
        return [match for match, _ in schemas]

    def _grep(self, part: Part, after: Position | None) -> aclosing[AsyncGenerator[Found]]:
        self.search.part = part
        return aclosing(self.tree.grep(self.context, self.path, self.search, after))

    async def _walk(self, matches: Matches, part: Part) -> None:
        """Fill a page in the tree's order."""
        previous = None
        async with self._grep(part, matches.start.after) as found:
            async for item in found:
                if isinstance(item, Skipped):
                    matches.skipped.append(item)
                elif isinstance(item, Notice):
                    matches.notes.append(item.text)
                elif isinstance(item, OutOfTime):
                    matches.stopped = item.position
                elif _is_among(item, matches.start.rows_shown):
                    continue
                elif (key := item.group if self.mode == "count" else item.path) == previous and self.mode != "lines":
                    matches.in_order[-1].times += 1
                elif len(matches.in_order) == LINES_PER_PAGE:
                    matches.more = True
                    break
                else:
                    previous = key
                    matches.in_order.append(Match(item))

    async def _schema_matches(self) -> list[tuple[Match, Grade]] | None:
        """Find all the matches in schema files, best first. Gives None if some files could not be searched."""
        found = []
        async with self._grep("schemas", None) as items:
            async for item in items:
                if isinstance(item, OutOfTime | Skipped):
                    return None
                if isinstance(item, NamedLine):
                    found.append(Match(item))
        graded = await self._best_first(found)
        if self.mode == "lines" and not self.search.context:
            return graded
        files: dict[str, list[tuple[Match, Grade]]] = {}
        for match, grade in graded:
            files.setdefault(match.line.path, []).append((match, grade))
        if self.mode != "lines":
            return [(Match(best.line, 1 + len(others)), grade) for (best, grade), *others in files.values()]
        # A match stays among the lines round it, so a file's lines all have the grade of its best.
        in_place = (sorted(file, key=lambda each: each[0].line.number) for file in files.values())
        return [(match, best[0][1]) for best, file in zip(files.values(), in_place, strict=True) for match, _ in file]

    async def _named_rows(self, matches: Matches, *, looks_ahead: bool) -> list[tuple[Match, Grade]]:
        """Choose the rows to lead with, from this page and, if it `looks_ahead`, from the labels of later rows."""
        rows = await self._best_first([match for match in matches.in_order if _is_label(match.line)])
        if looks_ahead:
            async with self._grep("labels", matches.place(matches.in_order[-1])) as items:
                found = {item.path: Match(item) async for item in items if isinstance(item, Line) and _is_label(item)}
            later = [(match, grade) for match, grade in await self._best_first([*found.values()]) if grade.is_a_name]
            rows = sorted([*rows, *later[:ROWS_FROM_LATER_PAGES]], key=itemgetter(1))
        return rows[:LEADING_ROWS]

    async def _best_first(self, matches: Sequence[Match]) -> list[tuple[Match, Grade]]:
        """Grade and sort matches that are `NamedLine`s. Those that tie keep their order."""

        def ordered() -> list[tuple[Match, Grade]]:
            lines = (match.line for match in matches if isinstance(match.line, NamedLine))
            return sorted(zip(matches, grades(self.search.pattern, lines), strict=True), key=itemgetter(1))

        return await asyncio.to_thread(ordered) if matches else []


def _leading_in_schemas(schemas: Sequence[tuple[Match, Grade]]) -> list[Match]:
    """Choose the first matches in schema files. Links are among them only if they are few, or all there is."""
    number = min(LEADING_SCHEMA_LINES, sum(grade.role < Role.REPEAT for _, grade in schemas) or len(schemas))
    return [match for match, _ in schemas[: None if len(schemas) - number <= NOT_WORTH_A_PAGE else number]]


def _is_label(line: Line) -> bool:
    return isinstance(line, NamedLine) and line.role == Role.ROW


def _is_among(line: Line, digests: Collection[str]) -> bool:
    return bool(digests) and _is_label(line) and digest(line.path) in digests
