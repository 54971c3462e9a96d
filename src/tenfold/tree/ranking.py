"""Ranked search. A mount with an index ranks by that. Elsewhere, an ordinary search finds the lines to rank."""

import asyncio
import math
import re
from collections import Counter
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import cache
from itertools import islice

from tenfold.tree.pattern import LONGEST_PATTERN, Line, Pattern
from tenfold.tree.search import Found, Notice, OutOfTime, Skipped
from tenfold.tree.words import Query, Words, needles

MOST_LINES = 20_000
MOST_CHARACTERS = 50_000_000  # in those lines together
WINDOW = 20  # lines that count as one passage
K1, B = 1.2, 0.75


@dataclass(frozen=True, slots=True)
class Hit:
    path: str
    first: int
    last: int
    text: str
    origin: str = ""


@dataclass(slots=True)
class Ranking:
    """Hits, best first, and the weight of each of the query's terms.

    A page is a slice of the hits, so their order must not depend on how many were asked for, or on the process.
    """

    hits: list[Hit] = field(default_factory=list)
    weights: Mapping[str, float] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def rarity(holding: int, total: int) -> float:
    return math.log(1 + (total - holding + 0.5) / (holding + 0.5))


def any_word(query: Query) -> Pattern:
    text = ""
    for needle in needles(query):
        piece = ("(?:\\b|_)" if needle.isascii() and len(needle) < 4 else "") + re.escape(needle)
        if len(text) + len(piece) < LONGEST_PATTERN:
            text += f"|{piece}"
    return Pattern(text[1:] or re.escape(query.terms[0]))


async def rank_lines(found: AsyncGenerator[Found], query: Query, words: Words, most: int) -> Ranking:
    lines: list[Line] = []
    skipped: list[Skipped] = []
    notes: list[str] = []
    characters = 0
    async with aclosing(found):
        async for item in found:
            if isinstance(item, Skipped):
                skipped.append(item)
            elif isinstance(item, Notice):
                notes.append(item.text)
            elif isinstance(item, OutOfTime) or len(lines) == MOST_LINES or characters > MOST_CHARACTERS:
                why = "out of time" if isinstance(item, OutOfTime) else f"{len(lines):,} lines have these words"
                skipped.append(Skipped(f"all past {lines[-1].path}" if lines else "the rest", f"{why}; use rarer ones"))
                break
            else:
                lines.append(item)
                characters += len(item.text)
    hits, weights = await asyncio.to_thread(_best, lines, query, words, most)
    return Ranking(hits, weights, skipped, notes)


def _best(lines: Sequence[Line], query: Query, words: Words, most: int) -> tuple[list[Hit], dict[str, float]]:
    """Rank by BM25 among those lines alone, so that nothing that was not searched has any weight."""
    units: dict[object, list[tuple[Line, list[str]]]] = {}
    for line in lines:
        if not {*query.terms}.isdisjoint(terms := words.terms(line.text[:100_000])):
            units.setdefault(_unit(line), []).append((line, terms))
    counts = [Counter(term for _, terms in unit for term in terms) for unit in units.values()]
    weights = {term: rarity(sum(term in each for each in counts), len(counts) + 1) for term in query.terms}
    usual = sum(each.total() for each in counts) / max(1, len(counts))

    def score(each: Counter[str]) -> float:
        damping = K1 * (1 - B + B * each.total() / usual)
        return sum(weight * each[term] / (each[term] + damping) for term, weight in weights.items())

    hits = []
    for unit, _ in sorted(zip(units.values(), counts, strict=True), key=lambda pair: -score(pair[1]))[:most]:
        best, _ = max(unit, key=lambda pair: _weight_of(pair[1], weights))
        near = [line for line, _ in unit if line.path == best.path]
        others = (f"[{line.path.rpartition('/')[2]}: {line.text[:100]}]" for line, _ in unit if line.path != best.path)
        text = "\n".join([*(each.prefix + each.text for each in near), *islice(others, 2)])
        hits.append(Hit(best.path, near[0].number, near[-1].number, text))
    return hits, weights


def _weight_of(terms: Sequence[str], weights: Mapping[str, float]) -> float:
    """Add the terms' weights in the query's order. A set's order varies, and so would the rounding of ties."""
    return sum(weight for term, weight in weights.items() if term in terms)


def _unit(line: Line) -> object:
    """Give the passage that a line is scored in. The fields of a row count together, and a keyless row is one line."""
    if line.prefix:
        return line.path, line.number
    return (line.path, line.number // WINDOW) if line.group == line.path else line.path.rpartition("/")[0]


def merged(first: Ranking, second: Ranking, words: Words) -> Ranking:
    """Merge two rankings. Their scores cannot be compared, so the next hit is whichever has more of the terms."""
    weights = {**second.weights, **first.weights}

    @cache
    def cover(hit: Hit) -> float:
        return _weight_of(words.terms(hit.text[:10_000]), weights)

    hits, ours, theirs = [], first.hits[::-1], second.hits[::-1]
    while ours and theirs:
        hits.append((ours if cover(ours[-1]) >= cover(theirs[-1]) else theirs).pop())
    hits += [*ours[::-1], *theirs[::-1]]
    return Ranking(hits, weights, first.skipped + second.skipped, first.notes + second.notes)
