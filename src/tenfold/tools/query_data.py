"""QueryData: the first rows of a query as text, or all of them as a file."""

import os
from contextlib import aclosing
from dataclasses import dataclass
from functools import cache

from tenfold.engine.tokens import MOST_CHARACTERS_PER_TOKEN, estimate_tokens
from tenfold.text import count, printable
from tenfold.tools.tool import Arguments, Tool
from tenfold.tree.abilities import Queryable
from tenfold.tree.context import Context
from tenfold.tree.export import ending, export
from tenfold.tree.paging import next_call, notices, page
from tenfold.tree.tree import Tree
from tenfold.tree.values import Value, copy_text, value_text

CELL_WIDTH = 300  # where whole cells do not fit
NARROWEST = 40  # where not even one row does


async def run(tree: Tree, context: Context, arguments: Arguments) -> str:
    database = tree.database(arguments.get("database"))
    if "save_to" not in arguments:
        return await _show(database, context, arguments)
    path = context.workspace.locate_new(arguments["save_to"])
    seconds, as_csv = context.limits.export_seconds, ending(path) == "csv"
    batches = database.query(context, arguments["sql"], None, seconds, as_csv=as_csv, check=True)
    async with aclosing(batches):
        return await export(context, batches, path)


@dataclass(frozen=True, slots=True)
class _Cell:
    """The start of a value, no longer than a result could show, so that huge cells do not pile up in memory."""

    start: str | None
    length: int

    @classmethod
    def of(cls, value: Value, longest: int) -> "_Cell":
        text = None if value is None else value_text(value)
        return cls(text and text[:longest], len(text or ""))

    def text(self, width: int) -> str:
        if self.length <= width:
            return printable(copy_text(self.start))
        return printable(f"{copy_text((self.start or '')[:width])}… [{self.length:,} characters]")


async def _show(database: Queryable, context: Context, arguments: Arguments) -> str:
    cap, tokens = context.limits.rows, context.limits.tokens
    longest = tokens * MOST_CHARACTERS_PER_TOKEN
    rows: list[list[_Cell]] = []
    header = note = ""
    doubts: list[str] = []
    batches = database.query(context, arguments["sql"], cap + 1, context.limits.query_seconds, check=True)
    async with aclosing(batches):
        async for batch in batches:
            header, note = "\t".join(copy_text(column.name) for column in batch.columns), batch.note
            rows += ([_Cell.of(value, longest) for value in row] for row in batch.rows)
            doubts += batch.doubts
    while len(doubts) > 1 and estimate_tokens(" ".join(doubts)) > tokens // 4:
        doubts.pop()

    @cache
    def save() -> str:
        save_to = _free_name(context)
        call = next_call("QueryData", arguments | {"save_to": save_to})
        return call if estimate_tokens(call) <= tokens // 2 else f'Next: the same call with "save_to": "{save_to}"'

    width = max((cell.length for row in rows for cell in row), default=0)
    if width > NARROWEST:
        width = _width(rows[:cap], longest, tokens - estimate_tokens(header + save() + note + " ".join(doubts)) - 40)

    def notice(shown: int) -> str:
        notes = [note, "" if rows else "0 rows.", *doubts]
        cut = ["more exist"] if shown < len(rows) else []
        if any(cell.length > width for row in rows[:shown] for cell in row):
            cut.append("long values are cut")
        if cut:
            notes.append(f"{count(shown, 'row')} shown, {' and '.join(cut)}. {save()}")
        return notices(notes)

    return f"{header}\n" + page([_line(row, width) for row in rows[:cap]], notice, tokens - estimate_tokens(header) - 1)


def _line(row: list[_Cell], width: int) -> str:
    return "\t".join(cell.text(width) for cell in row)


def _width(rows: list[list[_Cell]], longest: int, tokens: int) -> int:
    """Choose how wide cells may be: whole if all rows fit, and else narrow enough to show several rows."""
    widest = max((cell.length for row in rows for cell in row), default=0)
    width = min(widest, longest)
    while width > CELL_WIDTH and not _fits(rows, width, tokens):
        width = max(width * 2 // 3, CELL_WIDTH)
    while width > NARROWEST and not _fits(rows[:1], width, tokens):
        width = width * 2 // 3
    return width


def _fits(rows: list[list[_Cell]], width: int, tokens: int) -> bool:
    return all((tokens := tokens - estimate_tokens(_line(row, width)) - 1) >= 0 for row in rows)


def _free_name(context: Context) -> str:
    """Choose a name that no file has, since following the notice must not replace an earlier export."""
    name, number = "rows.csv", 1
    while os.path.lexists(context.workspace.real / name):
        number += 1
        name = f"rows-{number}.csv"
    return f"/workspace/{name}"


QUERY_DATA = Tool(
    "QueryData",
    "Run one read-only SQL query. Use it to count, filter, join and total. "
    "It returns a header, then tab-separated rows, with \\N for NULL.",
    {
        "sql": {"type": "string"},
        "database": {"type": "string", "description": "Default: main"},
        "save_to": {"type": "string", "description": "Save all rows as /workspace/NAME.csv, .jsonl or .xlsx"},
    },
    required=("sql",),
    run=run,
    effect=lambda _, arguments: "idempotent" if arguments.get("save_to") else "none",
)
