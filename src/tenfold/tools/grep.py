"""Grep: one page of a search, with what it skipped and where it stopped."""

import math
import re
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import takewhile

from tenfold.errors import TenfoldError
from tenfold.text import count, printable
from tenfold.tools.tool import Arguments, Tool
from tenfold.tree import paths
from tenfold.tree.context import Context
from tenfold.tree.glob import Filter, Glob
from tenfold.tree.paging import next_call, notices, page
from tenfold.tree.paths import TreePath
from tenfold.tree.pattern import Line, Pattern
from tenfold.tree.ranking import Hit, any_word
from tenfold.tree.search import Found, Notice, OutOfTime, Position, Search, Skipped
from tenfold.tree.tree import Tree
from tenfold.tree.words import Query

LINES_PER_PAGE = 100
RANKED_FILES = 10  # on a page
RANKED_HITS = 20
TOO_MANY = 'For the best first, set mode to "ranked". '
SNIPPET = 200
SKIPS_NAMED = 5
ROWS_NAMED = 3
FAR_IN_A_LINE = 2000


async def run(tree: Tree, context: Context, arguments: Arguments) -> str:
    path = context.workspace.locate(arguments.get("path", ""))
    mode = arguments.get("mode", "lines")
    glob = Glob.under(path, context.workspace.in_tree(arguments["glob"])) if "glob" in arguments else None
    query = tree.words.query(arguments["pattern"]) if mode == "ranked" else None
    search = Search(
        any_word(query) if query else Pattern(arguments["pattern"], ignore_case=arguments.get("ignore_case", True)),
        Filter(glob, by_name="/" not in arguments["glob"].rstrip("/")) if glob else None,
        arguments.get("context", 0) if mode == "lines" else 0,
        time.monotonic() + context.limits.query_seconds,
    )
    if query:
        return await _ranked(tree, context, glob.base if glob else path, search, query, arguments)
    after = _position(arguments["cursor"]) if "cursor" in arguments else None
    try:
        hits = await _collect(tree.grep(context, glob.base if glob else path, search, after), mode)
    finally:
        search.deadline = 0  # this stops a thread that is still matching
    if not (search.selected_any or after or hits.skipped) and glob:
        raise TenfoldError(
            f"Nothing was searched: the glob matches no table, column or file under {paths.show(glob.base)}. "
            "Check the name with List, write several as {a,b}, or leave glob out."
        )
    lines = [_format(line, times, mode) for line, times in zip(hits.lines, hits.counts, strict=True)]

    def notice(shown: int) -> str:
        named = dict.fromkeys(line.about for line in hits.lines[:shown] if line.about and mode == "lines")
        notes = [
            printable("; ".join(named)) * (len(named) <= ROWS_NAMED),
            search.pattern.note,
            *dict.fromkeys(hits.notes),
            *_describe(hits.skipped),
        ]
        if shown < len(lines) or hits.more:
            last = hits.lines[shown - 1]
            cursor = {"lines": f"{last.path}:{last.number}", "files": f"{last.path}:end"}.get(mode, f"{last.group}:end")
            go_on = next_call("Grep", arguments | {"cursor": cursor})
            notes.append(f"{count(shown, 'line')} shown, more exist. {'' if after else TOO_MANY}{go_on}")
        elif hits.stopped:
            where, line = paths.show(hits.stopped.path), hits.stopped.line
            is_listed = mode == "files" and where in lines  # going on inside it would list it again
            cursor = f"{where}:{'end' if line == math.inf or is_listed else line}"
            go_on = next_call("Grep", arguments | {"cursor": cursor})
            notes.append(f"Out of time at {cursor}; this covers nothing past it. {go_on}")
        elif not lines:
            notes.insert(0, "No more matches." if after else "No matches." + _why_not(arguments["pattern"], search))
        return notices(notes)

    return page(lines, notice, context.limits.tokens)


async def _ranked(
    tree: Tree, context: Context, path: TreePath, search: Search, query: Query, arguments: Arguments
) -> str:
    if not (cursor := re.fullmatch(r"rank:([0-9]{1,9})", arguments.get("cursor", "rank:0"))):
        raise TenfoldError("That is not a cursor of ranked mode. Copy it from the last line of the previous page.")
    passed = int(cursor[1])
    most = passed + RANKED_HITS + 1  # one past the fullest page, to show that there are more
    try:
        ranking = await tree.rank(context, path, search, query, most)
    finally:
        search.deadline = 0
    hits = ranking.hits[passed:most]
    files = [*dict.fromkeys(hit.path for hit in hits)][:RANKED_FILES]
    shown = [*takewhile(lambda hit: hit.path in files, hits[:RANKED_HITS])]
    lines = [_format_hit(hit, tree.words.excerpt(hit.text, ranking.weights)) for hit in shown]

    def notice(number: int) -> str:
        notes = [*dict.fromkeys(ranking.notes), *_describe(ranking.skipped)]
        if not lines:
            notes.insert(
                0, "No more matches." if passed else "Nothing has any of those words. Try others, or another language."
            )
        elif number < len(hits):
            notes.append(f"The best first. {next_call('Grep', arguments | {'cursor': f'rank:{passed + number}'})}")
        return notices(notes)

    return page(lines, notice, context.limits.tokens)


def _format_hit(hit: Hit, snippet: str) -> str:
    lines = f"{hit.first}-{hit.last}" if hit.last > hit.first else hit.first
    return f"{hit.path}:{lines}: {printable(snippet)}" + (f" <{hit.origin}>" if hit.origin else "")


@dataclass
class _Hits:
    """For each line of output, the first hit behind it and how many there were."""

    lines: list[Line] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    stopped: Position | None = None
    more: bool = False


async def _collect(found: AsyncGenerator[Found], mode: str) -> _Hits:
    hits = _Hits()
    previous = None
    async with aclosing(found):
        async for item in found:
            if isinstance(item, Skipped):
                hits.skipped.append(item)
            elif isinstance(item, Notice):
                hits.notes.append(item.text)
            elif isinstance(item, OutOfTime):
                hits.stopped = item.position
            elif (key := item.group if mode == "count" else item.path) == previous and mode != "lines":
                hits.counts[-1] += 1
            elif len(hits.lines) == LINES_PER_PAGE:
                hits.more = True
                break
            else:
                previous = key
                hits.lines.append(item)
                hits.counts.append(1)
    return hits


def _format(line: Line, times: int, mode: str) -> str:
    if mode == "files":
        return line.path
    if mode == "count":
        return f"{line.group}: {times}"
    start = max(0, min((line.column or 0) - SNIPPET // 3, len(line.text) - SNIPPET))
    end = start + SNIPPET
    snippet = ("…" if start else "") + line.text[start:end] + ("…" if end < len(line.text) else "")
    mark = "-" if line.column is None else ":"
    start += line.left_out
    far = f" [at column {start + 1}]" if start > FAR_IN_A_LINE and not line.prefix else ""
    return f"{line.path}{mark}{line.number}{mark} {line.prefix}{printable(snippet)}{far}"


def _why_not(pattern: str, search: Search) -> str:
    if re.match(r"\w+(: |:\w| ?= ?\S)", pattern):
        return " Only values are searched: leave the column's name out, and give it as glob."
    if re.search(r"\\[|<>]", pattern):
        return " This is not grep's syntax: write a|b for either, and \\b for the edge of a word."
    if not search.pattern.note and re.search(r"(?<!\\)(\$[^|)]|\([^?|]*\)(?![*+?{]))", pattern):
        return " In a regex, write \\$ and \\( to find those characters themselves."
    ignored = " Spills and what git ignores are searched only if path names them." if search.ignored_any else ""
    return f'{ignored} To find any of several words, in any form, set mode to "ranked".'


def _describe(skipped: list[Skipped]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for skip in skipped:
        by_reason.setdefault(skip.why, []).append(skip.what)
    notes = [
        f"Not searched ({why}): {', '.join(names[:SKIPS_NAMED])}"
        + (f" and {len(names) - SKIPS_NAMED:,} more" if len(names) > SKIPS_NAMED else "")
        for why, names in by_reason.items()
    ]
    if others := sum(map(len, [*by_reason.values()][SKIPS_NAMED:])):
        notes[SKIPS_NAMED:] = [f"{others:,} more were not searched, for other reasons."]
    return notes


def _position(cursor: str) -> Position:
    match = re.fullmatch(r"(/.+):(end|[0-9]{1,15})", cursor)
    if not match or not (path := paths.parse(match[1])):
        raise TenfoldError("That is not a Grep cursor. Copy it from the last line of the previous page.")
    return Position(path, math.inf if match[2] == "end" else int(match[2]))


GREP = Tool(
    "Grep",
    "Find text in every table, schema and file under a path, as `path:line: text`. "
    "Use it when you do not know where a name, number or phrase is.",
    {
        "pattern": {"type": "string", "description": "A regex, matched within a line. Use a|b for several terms"},
        "path": {"type": "string", "description": "Default: the top"},
        "glob": {"type": "string", "description": "Only these tables, columns or files, e.g. body or *.md"},
        "mode": {
            "type": "string",
            "enum": ["lines", "files", "count", "ranked"],
            "description": "Default: lines. ranked takes plain words, and gives the best passages first",
        },
        "context": {"type": "integer", "maximum": 50, "description": "Lines to show round each match"},
        "ignore_case": {"type": "boolean", "description": "Default: true"},
        "cursor": {"type": "string", "description": "From the previous page"},
    },
    required=("pattern",),
    run=run,
)
