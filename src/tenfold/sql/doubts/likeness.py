"""Tell whether two texts are one value spelt in two ways."""

import re
import string
import unicodedata
from collections.abc import Iterable

SHORTEST_SLIP = 5  # A shorter word is one letter from too many others: Iran and Iraq, sent and seen.
SHORTEST_DOUBLE_SLIP = 9
MOST_NEAR = 2  # More values that are all about as near show that nearness means nothing in this column.

_ACCENTS = re.compile("[\u0300-\u036f'’]")
_STROKES = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_SEPARATORS = re.compile(r"(?<=\w)[-./]+(?=\w)|[\s_]+|[.,](?!\w)")  # not the sign in -5 or A-
_LETTERS = frozenset(string.ascii_letters)
_NUMBERS = re.compile(r"\d+")
_FIRST_IDEOGRAPH = "\u2e80"  # From here on, one character is a whole word or syllable.


def _words(text: str) -> list[str]:
    """Split a text into words, without case, accents or the punctuation between them."""
    text = text.casefold()
    if not text.isascii() or "'" in text:
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).translate(_STROKES)
    return _SEPARATORS.sub(" ", text).split()


def spellings_of(text: str, values: Iterable[str]) -> list[str]:
    """Find the values that a text most likely means. Any numbers in it must be the same."""
    if not (wanted := _words(text)):
        return []
    numbers, joined = _NUMBERS.findall(text), "".join(wanted)
    other_starts = _LETTERS - {joined[0], joined[0].upper()}  # a quick way to pass over most values
    values = (value for value in values if value[:1] not in other_starts and _NUMBERS.findall(value) == numbers)
    spelt = {value: _words(value) for value in values}
    if same := [value for value, found in spelt.items() if "".join(found) == joined]:
        return sorted(same)
    near = [value for value, found in spelt.items() if _is_near(wanted, found)]
    return sorted(near) if len({(*spelt[value],) for value in near}) <= MOST_NEAR else []


def matches_of(pattern: str, values: Iterable[str]) -> list[str]:
    """Find the values that a pattern of LIKE's most likely means."""
    if "%" not in pattern:
        return spellings_of(pattern, values)
    # A space or a sign beside a % marks the end of a word, so it counts.
    pieces = [" ".join(_words(f"x{part}x"))[1:-1] for part in pattern.strip().split("%")]
    if not (wanted := [piece.split() for piece in pieces if piece.strip()]):
        return []
    numbers = _NUMBERS.findall(pattern)
    spelt = {value: _words(value) for value in values if all(number in value for number in numbers)}
    same = [value for value, found in spelt.items() if _fits(pieces, " ".join(found))]
    if same or len(wanted) > 1:
        return sorted(same)
    length, at_start, at_end = len(wanted[0]), bool(pieces[0]), bool(pieces[-1])
    return sorted(
        value
        for value, found in spelt.items()
        if any(_is_near(wanted[0], run) for run in _runs(found, length, at_start, at_end))
    )


def _fits(pieces: list[str], text: str) -> bool:
    """Match as LIKE does, given what stands between its % signs."""
    first, *middle, last = pieces
    at = len(first)
    for piece in middle:
        if (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return text.startswith(first) and text.endswith(last, at)


def _runs(found: list[str], length: int, at_start: bool, at_end: bool) -> list[list[str]]:
    runs = [found[at : at + length] for at in range(len(found) - length + 1)]
    return runs[:1] if at_start else runs[-1:] if at_end else runs


def _is_near(wanted: list[str], found: list[str]) -> bool:
    """Say whether just one word differs, and by no more than a slip of the hand."""
    if len(wanted) != len(found) or wanted[0][0] != found[0][0]:
        return False
    differing = [pair for pair in zip(wanted, found, strict=True) if pair[0] != pair[1]]
    if len(differing) != 1:
        return False
    [(one, other)] = differing
    # Opposites, such as `verified` and `unverified`, differ at the start.
    if one[0] != other[0] or max(len(one), len(other)) < SHORTEST_SLIP or not (one + other).isalpha():
        return False
    slips = 2 if min(len(one), len(other)) >= SHORTEST_DOUBLE_SLIP and one[:3] == other[:3] else 1
    return _is_within(one, other, slips) and max(one + other) < _FIRST_IDEOGRAPH


def _is_within(one: str, other: str, slips: int) -> bool:
    """Say whether that many letters added, dropped, changed or swapped make one word the other."""
    if one == other or not slips or abs(len(one) - len(other)) > slips:
        return one == other
    at = next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
    one, other = one[at:], other[at:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[1::-1]:
        rests.append((one[2:], other[2:]))
    return any(_is_within(*rest, slips - 1) for rest in rests)
