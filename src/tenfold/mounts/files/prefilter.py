"""Regexes over bytes, for ripgrep, that let through at least every line that a pattern matches.

They know the pattern's letters in each encoding that a file can be taken for. What ripgrep lacks or means otherwise
(anchors, look-around, back-references) is loosened, since the pattern itself has the last word.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from tenfold.decoding import LEGACY_ENCODINGS
from tenfold.tree.pattern import Pattern, Syntax

MOST_REPEATS = 8
_WIDE = r"[\x80-\xff].{0,3}"  # any character but ASCII
_ASCII = {chr(code) for code in range(128)} - {"\n"}
_CATEGORIES = {
    _parser.CATEGORY_DIGIT: r"\d",
    _parser.CATEGORY_NOT_DIGIT: r"\D",
    _parser.CATEGORY_SPACE: r"\s",
    _parser.CATEGORY_NOT_SPACE: r"\S",
    _parser.CATEGORY_WORD: r"\w",
    _parser.CATEGORY_NOT_WORD: r"\W",
}


class _Impossible(Exception):
    """The encoding lacks a character that must be there."""


def prefilter(pattern: Pattern) -> list[str]:
    """Return a regex for each way to encode the pattern.

    Kept apart, each starts with plain bytes, which ripgrep finds fastest.
    """
    any_case = pattern.may_ignore_case
    found: dict[str, None] = {}
    for encoding in ("utf-8", *(() if pattern.is_ascii else LEGACY_ENCODINGS)):
        for branch in _branches(pattern.syntax):
            with suppress(_Impossible):
                found[f"(?{'i' if any_case else ''}-u:{_sequence(branch, encoding, any_case)})"] = None
    return [*found] or [""]


def _branches(syntax: Syntax) -> list[Syntax]:
    match [*syntax]:
        case [(_parser.BRANCH, (_, branches))]:
            return [each for branch in branches for each in _branches(branch)]
    return [syntax]


def _sequence(syntax: Syntax, encoding: str, any_case: bool) -> str:
    return "".join(_node(operator, argument, encoding, any_case) for operator, argument in syntax) or ".?"


def _node(operator: Any, argument: Any, encoding: str, any_case: bool) -> str:
    def any_of(choices: Iterable[Syntax]) -> str:
        possible = []
        for choice in choices:
            with suppress(_Impossible):
                possible.append(_sequence(choice, encoding, any_case))
        return _choice(possible)

    match operator:
        case _parser.LITERAL:
            return _choice(_spellings(chr(argument), encoding, any_case))
        case _parser.AT | _parser.ASSERT | _parser.ASSERT_NOT:
            return ""
        case _parser.ANY | _parser.NOT_LITERAL:
            return f"(?:.|{_WIDE})"
        case _parser.IN:
            return _class(argument, any_case)
        case _parser.BRANCH:
            return any_of(argument[1])
        case _parser.SUBPATTERN:
            return any_of([argument[3]])
        case _parser.MAX_REPEAT | _parser.MIN_REPEAT:
            least, most, body = argument
            times = f"{{{min(least, MOST_REPEATS)},{'' if most > MOST_REPEATS else most}}}"
            return f"(?:{any_of([body] if least else [body, []])}){times}"
    return ".*"


def _choice(choices: Sequence[str]) -> str:
    if not choices:
        raise _Impossible
    return choices[0] if len(choices) == 1 else f"(?:{'|'.join(choices)})"


def _class(members: Syntax, any_case: bool) -> str:
    held: set[str] = set()
    negated = wide = False
    for operator, argument in members:
        if operator is _parser.NEGATE:
            negated = wide = True
        elif operator is _parser.CATEGORY:
            held |= {each for each in _ASCII if re.match(_CATEGORIES[argument], each, re.ASCII)}
            wide = True
        else:
            low, high = argument if operator is _parser.RANGE else (argument, argument)
            held |= {each for each in _ASCII if low <= ord(each) <= high}
            wide |= high > 127
    held = _ASCII - held if negated else held
    wide |= any_case and any(map(str.isalpha, held))
    choices = [f"[{''.join(_escaped(each.encode()) for each in sorted(held))}]"] if held else []
    return f"(?:{'|'.join(choices + [_WIDE] * wide) or '.?'})"


@lru_cache(4096)
def _spellings(character: str, encoding: str, any_case: bool) -> Sequence[str]:
    if character == "\n":
        return [".?"]
    cases = _cases(character) if any_case else {character}
    return sorted({_escaped(each.encode(encoding, "ignore")) for each in cases} - {""})


@lru_cache(4096)
def _cases(character: str) -> set[str]:
    """Return a letter's cases.

    Ripgrep folds ASCII itself, and of other letters that fold to ASCII only Turkish ones are in use.
    """
    if character.isascii():
        return {character.lower(), *({"i": "İ", "I": "ı"}.get(character, ""))}
    import regex

    cases = {*regex.findall(regex.escape(character), _cased(), regex.IGNORECASE)}
    return cases | {each for each in (character, character.lower(), character.upper()) if len(each) == 1}


@cache
def _cased() -> str:
    """Return the Unicode blocks that hold letters with more than two cases, such as sigma."""
    return "".join(map(chr, range(0x41, 0x2200)))


def _escaped(data: bytes) -> str:
    return "".join(f"\\x{byte:02x}" for byte in data)
