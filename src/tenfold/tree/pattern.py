"""What a Grep pattern means. Every mount's hits pass through here, so it means the same on all of them."""

import json
import re
import time
import unicodedata
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from tenfold.errors import TenfoldError

LONGEST_PATTERN = 2000
MOST_REPEATS = 100_000
SECONDS_PER_LINE = 1.0
KEPT_OF_A_LINE = 100_000  # characters, so that a page of hits in huge values does not hold those values
KEPT_BEFORE_A_MATCH = 1000

# What people know from grep, and Python does not.
_CLASSES = {
    "[:alpha:]": "a-zA-Z",
    "[:digit:]": "0-9",
    "[:alnum:]": "a-zA-Z0-9",
    "[:upper:]": "A-Z",
    "[:lower:]": "a-z",
    "[:xdigit:]": "0-9a-fA-F",
    "[:space:]": r"\s",
    "[:blank:]": r" \t",
    "[:punct:]": r"!-/:-@\[-`{-~",
    r"\p{Han}": r"[\u3400-\u9fff]",
}

# A parsed regex: (operator, argument) pairs, as the standard library's parser gives them.
Syntax = Iterable[tuple[Any, Any]]


@dataclass(frozen=True, slots=True)
class Line:
    """A line that matched at `column`, or with None, a line of context. Its count goes under `group`.

    Of a very long line, `text` is only the part round the match, and `column` counts from the start of that part.
    """

    path: str
    number: int
    text: str
    column: int | None
    group: str
    prefix: str = ""  # shown before the text, however that is cut
    about: str = ""  # what it is a part of, if its path does not say
    left_out: int = 0  # how many characters of the line come before `text`

    @classmethod
    def of(cls, path: str, number: int, text: str, column: int | None, group: str) -> "Line":
        if len(text) <= KEPT_OF_A_LINE:
            return cls(path, number, text, column, group)
        start = max(0, (column or 0) - KEPT_BEFORE_A_MATCH)
        return cls(path, number, text[start : start + KEPT_OF_A_LINE], column and column - start, group, left_out=start)


class TooSlow(TenfoldError):
    pass


class Pattern:
    def __init__(self, text: str, *, ignore_case: bool = True) -> None:
        import regex  # unlike `re`, it can give up on a pattern that backtracks for ever

        if not text or len(text) > LONGEST_PATTERN:
            raise TenfoldError(f"A pattern has between 1 and {LONGEST_PATTERN:,} characters.")
        flags = regex.MULTILINE | (regex.IGNORECASE if ignore_case else 0)
        source = re.sub(r"\[:[a-z]+:\]|(?<!\[)\\p\{Han\}", lambda match: _CLASSES.get(match[0], match[0]), text)
        self.text = text
        self.note = ""
        self._sees_past_a_line = bool(re.search(r"\(\?[<=!>(]|\\[AZ]|\(\?[a-zA-Z]*-", text))
        self.is_ascii = text.isascii() and not re.search(r"\\[uUxN0-3]", text)
        self.may_ignore_case = ignore_case or bool(re.search(r"\(\?[a-zA-Z]*i", text))
        try:
            _parse(source)  # so that an error's position is in what was written
            self.syntax = _parse(source := _every_spelling(_plain_braces(source)))
            self._search = regex.compile(source, flags).search
        except (re.error, regex.error, OverflowError, RecursionError) as error:
            self.note = f"The pattern is not a valid regex ({error}), so it was searched as plain text."
            self.syntax = _parse(source := _every_spelling(re.escape(text)))
            self._search = regex.compile(source, flags).search

    def scan(
        self, lines: Iterable[tuple[int, str]], path: str, *, context: int = 0, after: float = 0, group: str = ""
    ) -> Iterator[Line]:
        """Yield the lines of one file or field that match and come after line `after`, with their context."""
        before: deque[tuple[int, str]] = deque(maxlen=context)
        trailing = 0
        for number, line in lines:
            text = line.removesuffix("\r")
            column = self.find(text) if number > after - context else None
            if column is not None:
                yield from (Line.of(path, *each, None, group or path) for each in before if each[0] > after)
                before.clear()
                trailing = context + 1
            if not trailing:
                before.append((number, text))
                continue
            trailing -= 1
            if number > after:
                yield Line.of(path, number, text, column, group or path)

    def likely_lines(self, text: str) -> Iterable[tuple[int, str]]:
        """Give at least the lines that match, numbered. One search of the whole is far quicker than one of each."""
        if not self._sees_past_a_line:
            with suppress(TimeoutError):
                return [*self._lines_with_a_start(text.replace("\r\n", "\n").removesuffix("\r"), split_lines(text))]
        return enumerate(split_lines(text), 1)

    def _lines_with_a_start(self, text: str, lines: list[str]) -> Iterator[tuple[int, str]]:
        index, start, deadline = 0, 0, time.monotonic() + SECONDS_PER_LINE / 10
        while match := self._search(text, start, timeout=max(0.001, deadline - time.monotonic())):
            if (index := index + text.count("\n", start, match.start())) < len(lines):
                yield index + 1, lines[index]
            if not (start := text.find("\n", match.start()) + 1):
                break
            index += 1

    def find(self, line: str) -> int | None:
        return span[0] if (span := self.span(line)) else None

    def span(self, line: str) -> tuple[int, int] | None:
        """Give where the first match starts and ends."""
        try:
            match = self._search(line, timeout=SECONDS_PER_LINE)
        except TimeoutError:
            raise TooSlow("The pattern is too slow. Avoid nested repeats, such as (a+)+, and a leading .*") from None
        return match.span() if match else None


def split_lines(text: str) -> list[str]:
    """Split a text into lines. Only a line feed ends one, here as in Read."""
    return text.removesuffix("\n").split("\n") if text else []


def _plain_braces(source: str) -> str:
    """Escape braces that are not a repeat, since the `regex` module would take {e} for a fuzzy match."""
    return re.sub(
        r"\\N\{|\\.|(\{)(?![0-9]+,?[0-9]*\}|,[0-9]*\})", lambda match: "\\{" if match[1] else match[0], source
    )


def _every_spelling(source: str) -> str:
    """Let ü also match a u with a mark, as a Mac stores it, and \\u00fc, as much JSON does."""

    def any_of(match: re.Match[str]) -> str:
        if not (run := match[1]):
            return match[0]
        spellings = dict.fromkeys((run, unicodedata.normalize("NFD", run), re.escape(json.dumps(run)[1:-1])))
        return f"(?:{'|'.join(spellings)})"

    escape, bracket, group_name = r"\\.", r"\[\^?\]?(?:\\.|[^]\\])*\]", r"\(\?P[<=]\w+"
    run = r"[^\x00-\x7f]+(?![*+?{])|[^\x00-\x7f]"  # a repeat applies to the last character alone
    return re.sub(f"{escape}|{bracket}|{group_name}|({run})", any_of, source)


def _parse(source: str) -> Syntax:
    with warnings.catch_warnings(action="ignore"):
        syntax: Syntax = _parser.parse(source)
    _check(syntax, 1)
    return syntax


def _check(node: Any, repeats: int) -> None:
    match node:
        case (operator, _) if operator is _parser.POSSESSIVE_REPEAT:
            raise re.error("a repeat of a repeat")  # whoever writes C++ means the language
        case (operator, (least, _, body)) if operator is _parser.MAX_REPEAT or operator is _parser.MIN_REPEAT:
            if (repeats := repeats * max(least, 1)) > MOST_REPEATS:
                raise re.error("it repeats too often")  # compiling unrolls the repeats
            _check(body, repeats)
        case _ if isinstance(node, tuple | list | _parser.SubPattern):
            for child in node:
                _check(child, repeats)
