"""Put first the matches that are names: of a table, of a column, or of a row.

A database marks such lines as `NamedLine`s. Their order here depends only on the pattern and on what the user is shown.
"""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cache
from operator import attrgetter
from typing import Any

from tenfold.tree.pattern import Line, Pattern, TooSlow

SECONDS_TO_GRADE = 10.0
_BETWEEN_WORDS = r"(?:[ _-]|(?-i:(?<=[a-z])(?=[A-Z])))"
_fields_of_line = attrgetter(*(each.name for each in fields(Line)))


class Role(IntEnum):
    """What a line is. Those of a schema file are in the order of their worth."""

    TABLE = 0  # the heading of a schema file
    COLUMN = 1
    MENTION = 2  # a comment, a note or a check
    REPEAT = 3  # a link, or another line that only repeats names
    ROW = 4  # a row's label, or one field of that


class Fit(IntEnum):
    """How much of a name a pattern matches, best first. The ending of an English plural may be left over."""

    WHOLE = 0
    WORDS = 1
    PART = 2
    NONE = 3


@dataclass(frozen=True, slots=True)
class NamedLine(Line):
    """A line of a schema file, or of a row's label. `name` is the name of the table, column or row that it gives."""

    role: Role = Role.MENTION
    name: str = ""
    referrers: int = 0  # how many links lead to its table. Of equal matches, the more central table's comes first.

    @classmethod
    def marking(cls, line: Line, role: Role, name: str, referrers: int) -> "NamedLine":
        values: tuple[Any, ...] = (*_fields_of_line(line), role, name, referrers)
        return cls(*values)


@dataclass(frozen=True, slots=True, order=True)
class Grade:
    """How good a match is. The least is the best."""

    role: Role
    fit: Fit
    length: int  # of the name that matched
    remoteness: int  # the fewer links lead to its table, the greater

    @property
    def is_a_name(self) -> bool:
        """Whether the pattern is a name or some of its words, and not just letters that happen to be in one."""
        return self.fit <= Fit.WORDS


def could_be_a_name(pattern: Pattern) -> bool:
    """Tell a search for some text from one for a mere shape, such as `^[0-9]+$`, where no match is the best."""
    return bool(re.search(r"[^\W_]{2}|[^\x00-\x7f]", re.sub(r"\\.|\[[^]]*\]|\{[0-9,]*\}", " ", pattern.text)))


def as_a_name(pattern: Pattern) -> Pattern:
    """Let a few plain words, such as `due date`, also match as names are written: `due_date` and `DueDate`."""
    if not re.fullmatch(r"\w{1,64}( \w{1,64}){1,7}", pattern.text):
        return pattern
    return Pattern(pattern.text.replace(" ", _BETWEEN_WORDS), ignore_case=pattern.may_ignore_case)


def grades(pattern: Pattern, lines: Iterable[NamedLine]) -> list[Grade]:
    """Grade each line. It runs the pattern on each name, so call it in a thread."""
    pattern, deadline = as_a_name(pattern), time.monotonic() + SECONDS_TO_GRADE

    @cache
    def fit_of(name: str) -> Fit:
        if time.monotonic() > deadline:
            raise TooSlow("The pattern is too slow. Avoid nested repeats, such as (a+)+.")
        return _fit(pattern, name)

    def grade(line: NamedLine) -> Grade:
        if (fit := fit_of(line.name)) != Fit.NONE:
            return Grade(line.role, fit, len(line.name), -line.referrers)
        return Grade(max(line.role, Role.MENTION), fit, 0, -line.referrers)  # as in a column's type or comment

    return [*map(grade, lines)]


def _fit(pattern: Pattern, name: str) -> Fit:
    if not name or not (span := pattern.span(name)):
        return Fit.NONE
    start, end = span
    ends = [end + len(ending) for ending in ("", "s", "es") if name[end:].lower().startswith(ending)]
    if start == 0 and len(name) in ends:
        return Fit.WHOLE
    return Fit.WORDS if _is_edge(name, start) and any(_is_edge(name, each) for each in ends) else Fit.PART


def _is_edge(name: str, at: int) -> bool:
    """Say whether a word may start or end there. In a script with no case, such as Chinese, one may anywhere."""
    if at in (0, len(name)):
        return True
    before, after = name[at - 1], name[at]
    joined = all(each.isdigit() or each.lower() != each.upper() for each in (before, after))
    return not joined or (before.islower() and after.isupper())
