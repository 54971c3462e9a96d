"""One page of a document, by lines, or by part of a line where one line is too long."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from tenfold.engine.tokens import MOST_CHARACTERS_PER_TOKEN, clip_to_tokens, estimate_tokens
from tenfold.errors import TenfoldError
from tenfold.text import count, printable
from tenfold.tree.paging import next_call, page
from tenfold.tree.results import Document

DEFAULT_LINES = 2000


async def read_page(document: Document, path: str, offset: int, column: int, limit: int | None, tokens: int) -> str:
    """Give one page of a document, from character `column` of line `offset`. Both count from 1."""
    window = await _window(document, offset, column, tokens * MOST_CHARACTERS_PER_TOKEN + 1)
    header = f"{document.header}\n" if document.header else ""
    if not window:
        return f"{header}[{document.if_empty}]"
    tokens -= estimate_tokens(header)
    lines = window.removesuffix("\n").split("\n")
    wanted = lines[: limit or DEFAULT_LINES]
    if len(wanted) == len(lines) and estimate_tokens(window) <= tokens:
        return header + window

    def call(line: int, character: int | None = None) -> str:
        return next_call("Read", {"path": path, "offset": line, "column": character, "limit": limit})

    def notice(shown: int) -> str:
        if shown == len(lines):
            return ""
        whole = document.text
        total = f" of {whole.removesuffix(chr(10)).count(chr(10)) + 1:,}" if isinstance(whole, str) else ""
        return f"[Lines {offset:,}-{offset + shown - 1:,}{total} shown, more exist. {call(offset + shown)}]"

    def part_notice(length: int) -> str:
        shown = f"Characters {column:,}-{column + length - 1:,} of line {offset:,} shown"
        return f"[{shown}, and the line goes on. {call(offset, column + length)}]"

    room = max(tokens - estimate_tokens(part_notice(len(window))) - 1, tokens // 4)
    part = clip_to_tokens(lines[0], room) or lines[0][:1]
    if len(part) < len(lines[0]):
        return f"{header}{part}\n{part_notice(len(part))}"
    return header + page(wanted, notice, tokens)


async def _window(document: Document, offset: int, column: int, size: int) -> str:
    """Read up to `size` characters from that place, holding no more than one chunk of what comes before."""
    line, to_skip, window, open_line = document.first_line, column - 1, "", False
    async with aclosing(_chunks(document.text)) as chunks:
        async for chunk in chunks:
            if line + (line_ends := chunk.count("\n") if line < offset else 0) < offset:
                line, open_line = line + line_ends, not chunk.endswith("\n") if chunk else open_line
                continue
            if line < offset:
                *passed, chunk = chunk.split("\n", offset - line)
                line += len(passed)
                open_line = bool(chunk)
            if to_skip:
                if "\n" in chunk[:to_skip]:
                    break
                chunk, to_skip = chunk[to_skip:], max(0, to_skip - len(chunk))
            window += chunk[: size - len(window)]
            if len(window) == size:
                break
    if not window and column > 1 and line == offset:
        raise TenfoldError(f"Line {offset:,} ends before column {column:,}. Leave column out.")
    if not window and offset > 1:
        lines = f": there are {count(line - 1 + open_line, 'line')}" if document.first_line == 1 else ""
        raise TenfoldError(f"offset {offset:,} is past the end{lines}.")
    return window


async def _chunks(text: str | AsyncGenerator[str]) -> AsyncGenerator[str]:
    if isinstance(text, str):
        yield printable(text)
        return
    async with aclosing(text):
        async for chunk in text:
            yield printable(chunk)
