"""What Edit does to a text: it replaces one exact match, and keeps the line ends that it finds."""

import difflib
import json
import re
import unicodedata
from bisect import bisect_left
from dataclasses import dataclass

from tenfold.errors import TenfoldError
from tenfold.text import printable

MATCHES_NAMED = 5
LINE_SHOWN = 300
LINES_COMPARED = 20_000
_LINE_END = re.compile(r"\r?\n")
_LOOKALIKES = str.maketrans("‘’“”–—", "''\"\"--", "\u200b\u200c\u200d\ufeff")


@dataclass(frozen=True, slots=True)
class Replacement:
    """`text` goes in place of the characters from `start` up to `end`, which begin in `line`."""

    start: int
    end: int
    text: str
    line: int


def line_end(text: str) -> str:
    """Find the line ending that most lines have. A lone carriage return counts only in a text with no line feed."""
    if "\n" not in text:
        return "\r" if "\r" in text else "\n"
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def find_replacement(text: str, old: str, new: str) -> Replacement:
    """Find the one exact match of `old`. Its line breaks match any kind, since a model cannot tell them apart."""
    if old == new:
        raise TenfoldError("old_string and new_string are the same, so there is nothing to change.")
    if not old:
        if text:
            raise TenfoldError("old_string is empty, and the text is not. Give the exact text to replace.")
        return Replacement(0, 0, new, 1)
    usual = line_end(text)
    plain = text.replace("\r" if usual == "\r" else "\r\n", "\n")
    old, new = (re.sub(r"\r\n?" if usual == "\r" else r"\r\n", "\n", each) for each in (old, new))
    if old.endswith("\r") and old not in plain:  # copied from a page that ended there
        old, new = old[:-1], new.removesuffix("\r")
    if old == new:
        raise TenfoldError("old_string and new_string differ only in line ends, which Edit keeps as they are.")
    if old not in plain and len(new.strip()) > 10 and new in plain:
        raise TenfoldError(f"old_string was not found, and new_string is there already. {_nearest(plain, old)}")
    at = _only_match(plain, old)

    def in_text(place: int) -> int:
        return bisect_left(range(len(text) + 1), place, key=lambda end: end - text.count("\r\n", 0, end + 1))

    start, end = map(in_text, (at, at + len(old))) if len(plain) < len(text) else (at, at + len(old))
    breaks = _LINE_END.findall(text, start, end) or [usual] * old.count("\n")
    nearby = following[0] if (following := _LINE_END.search(text, start)) else usual
    return Replacement(start, end, _with_ends(old, new, breaks, nearby), plain.count("\n", 0, at) + 1)


def occurs(old: str, text: str) -> bool:
    return re.sub(r"\r\n?", "\n", old) in re.sub(r"\r\n?", "\n", text)


def _only_match(text: str, old: str) -> int:
    places: list[int] = []
    while len(places) <= MATCHES_NAMED and (at := text.find(old, places[-1] + 1 if places else 0)) >= 0:
        places.append(at)  # they may overlap, as aa does in aaa
    if not places:
        raise TenfoldError(f"old_string was not found, so nothing changed. {_nearest(text, old)}")
    if len(places) > 1:
        lines = ", ".join(dict.fromkeys(str(text.count("\n", 0, at) + 1) for at in places[:MATCHES_NAMED]))
        number, where = (len(places), "at") if len(places) <= MATCHES_NAMED else (f"more than {MATCHES_NAMED}", "from")
        raise TenfoldError(
            f"old_string has {number} matches, {where} line {lines}, so nothing changed. "
            "Add some of the text round it, so that it has exactly one."
        )
    return places[0]


def _with_ends(old: str, new: str, breaks: list[str], nearby: str) -> str:
    """Give the new text its line endings. Lines that stay keep theirs, even where a file mixes them."""
    lines = new.split("\n")
    pairs = [*zip(old.split("\n")[:-1], lines[:-1], strict=False)]
    same = next((index for index, (was, now) in enumerate(pairs) if was != now), len(pairs))
    added = len(lines) - 1 - len(breaks)
    breaks = breaks[:same] + [nearby] * max(added, 0) + breaks[same + max(-added, 0) :]
    return "".join(line + end for line, end in zip(lines, [*breaks, ""], strict=True))


def _nearest(text: str, old: str) -> str:
    """Show the real line at which the best attempt at a match goes wrong."""
    lines, wanted = text.split("\n"), old.split("\n")
    anchor = max(range(len(wanted)), key=lambda index: len(wanted[index].strip()))
    sought, loose = _loosely(wanted[anchor]), [*map(_loosely, lines)]
    candidates = [index for index, line in enumerate(loose) if sought and sought in line]
    if not candidates:
        starts = {line[:LINE_SHOWN]: index for index, line in enumerate(loose[:LINES_COMPARED])}
        candidates = [starts[each] for each in difflib.get_close_matches(sought[:LINE_SHOWN], starts, 1, 0.5)]
    if not candidates:
        return "No line is like it. Read the text, and copy from it exactly."

    def agrees(first: int, index: int) -> bool:
        real, ours = lines[first + index] if 0 <= first + index < len(lines) else "\0", wanted[index]
        if index == 0:
            return real.endswith(ours) if len(wanted) > 1 else False
        return real.startswith(ours) if index == len(wanted) - 1 else real == ours

    indexes = range(len(wanted))
    first = max((each - anchor for each in candidates[:100]), key=lambda at: sum(agrees(at, n) for n in indexes))
    wrong = next((index for index in indexes if not agrees(first, index)), anchor)
    number = min(max(first + wrong, 0), len(lines) - 1)
    real, ours = lines[number], wanted[wrong]
    from_column = max(0, real.find(ours[:20]) - 50) if len(real) > LINE_SHOWN else 0
    real = real[from_column : from_column + LINE_SHOWN]
    return (
        f"The nearest is line {number + 1}:\n{printable(real)}\n"
        f"With escapes, it has {_escaped(real)} where old_string has {_escaped(ours[:LINE_SHOWN])}."
    )


def _loosely(line: str) -> str:
    return "".join((line if line.isascii() else unicodedata.normalize("NFKC", line).translate(_LOOKALIKES)).split())


def _escaped(line: str) -> str:
    """Escape a line so that a tab, a curly quote or an invisible character stands out."""
    written = json.dumps(line, ensure_ascii=False)
    return "".join(each if each.isalnum() or each.isascii() else ascii(each)[1:-1] for each in written)
