"""Cut a file into the passages that are ranked."""

import re
from collections.abc import Iterator
from typing import NamedTuple

LONGEST = 2000  # bytes: some 300 words of English, or 650 characters of Chinese
SHORTEST = 300  # the bytes that a passage must have before a heading starts another
MOST_INDEXED = 20 << 20  # bytes of one file
_HEADING = re.compile(rb"^#{1,6} +(.{1,200})", re.MULTILINE)
_BREAKS = (b"\n\n", b"\n", b". ", "。".encode(), b" ")


class Passage(NamedTuple):
    """A part of a file, from byte `start` to byte `end`, which lie in the lines `first` and `last`."""

    start: int
    end: int
    first: int
    last: int


def passages(data: bytes) -> Iterator[tuple[Passage, str]]:
    """Yield each passage with the heading that it is under. That is empty if the passage starts with a heading."""
    start, line, heading = 0, 1, b""
    while start < min(len(data), MOST_INDEXED):
        end = _end(data, start)
        whole = data[start:end]
        if text := whole.strip():
            first = line + whole.count(b"\n", 0, len(whole) - len(whole.lstrip()))
            above = b"" if _HEADING.match(text) else heading
            yield Passage(start, end, first, first + text.count(b"\n")), above.decode(errors="ignore")
            heading = [heading, *_HEADING.findall(text)][-1]
        start, line = end, line + whole.count(b"\n")


def _end(data: bytes, start: int) -> int:
    if heading := _HEADING.search(data, start + SHORTEST, start + LONGEST):
        return heading.start()
    if (left := len(data) - start) <= LONGEST:
        return len(data)
    limit = start + (LONGEST if left > LONGEST * 3 // 2 else left * 2 // 3)  # so that the last is not tiny
    for mark in _BREAKS:
        if (at := data.rfind(mark, (start + limit) // 2, limit)) > 0:
            return at + len(mark)
    while data[limit] & 0xC0 == 0x80:  # not within a character
        limit -= 1
    return limit
