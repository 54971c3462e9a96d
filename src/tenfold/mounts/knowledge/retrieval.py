"""Rank a snapshot's passages: by words, and if there are models for it, by meaning and then by a reranker."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Protocol

from tenfold.errors import TenfoldError
from tenfold.mounts.knowledge.snapshots import Snapshot
from tenfold.tree.ranking import Hit, Ranking
from tenfold.tree.search import Skipped
from tenfold.tree.words import Query

if TYPE_CHECKING:
    from tenfold.mounts.knowledge.index import Index, Located
    from tenfold.mounts.knowledge.vectors import Embedder, Vectors

FUSED = 100  # from each list
FUSION = 60  # the usual constant of reciprocal rank fusion
RERANKED = 20
EARLY = 10  # a file's further passages are given only from among so many best
MOST_LOOKED_AT = 20_000


class Reranker(Protocol):
    def score(self, query: str, texts: Sequence[str]) -> Sequence[float]: ...


@dataclass(frozen=True)
class Retriever:
    snapshot: Snapshot
    embedder: "Embedder | None"
    reranker: Reranker | None

    @cached_property
    def _index(self) -> "Index":
        from tenfold.mounts.knowledge.index import Index

        return Index(self.snapshot.folder)

    @cached_property
    def _vectors(self) -> "Vectors":
        from tenfold.mounts.knowledge.vectors import Vectors

        if not self.embedder or self.snapshot.manifest["embedder"] != self.embedder.name:
            raise TenfoldError("The documents have not been synced with this embedder.")
        return Vectors(self.snapshot.folder)

    def rank(self, query: Query, under: Collection[str], selects: Callable[[str], bool], most: int) -> Ranking:
        """`under` is empty for all of the snapshot. A model that fails is left out, and the result says so."""
        ranking = Ranking(weights=self._index.weights(query.terms))
        depth = max(FUSED, most) if self.embedder else max(RERANKED, most)
        order = self._by_words(query, under, selects, depth, ranking.skipped)
        try:
            if self.embedder:
                starts = tuple(f"{each}/" for each in under) or "/"
                near = self._vectors.search(self.embedder, query.asked)
                chosen = (each for each in near if f"{each[0]}/".startswith(starts) and selects(each[0]))
                order = _fused(order, [*islice(chosen, depth)])
            if self.reranker and (best := order[:RERANKED]):
                scores = dict(zip(best, self.reranker.score(query.asked, [*map(self._text, best)]), strict=True))
                order[:RERANKED] = _fused(best, sorted(best, key=lambda each: -scores[each]))
        except TenfoldError as error:
            logging.getLogger("tenfold").warning("%s", error)
            ranking.skipped.append(Skipped("by meaning", "a model is not available, so this may be by words alone"))
        for path, passage in _spread(order, most):
            origin = self.snapshot.origins.get(path, "")
            ranking.hits.append(Hit(path, passage.first, passage.last, self._text((path, passage)), origin))
        return ranking

    def _by_words(
        self, query: Query, under: Collection[str], selects: Callable[[str], bool], files: int, skipped: list[Skipped]
    ) -> "list[Located]":
        limit = 3 * files
        while True:
            found = [*self._index.search(query.terms, under, limit)]
            chosen = [each for each in found if selects(each[0])]
            if len({path for path, _ in chosen}) >= files or len(found) < limit:
                return chosen
            if limit >= MOST_LOOKED_AT:
                skipped.append(Skipped(f"all but the best {limit:,} passages", "too many: narrow path"))
                return chosen
            limit *= 8

    def _text(self, located: "Located") -> str:
        path, passage = located
        with (self.snapshot.folder / path[1:]).open("rb") as file:
            file.seek(passage.start)
            return file.read(passage.end - passage.start).decode(errors="replace")


def _fused(*orders: "Sequence[Located]") -> "list[Located]":
    scores: dict[Located, float] = {}
    for order in orders:
        for place, each in enumerate(order, 1):
            scores[each] = scores.get(each, 0) + 1 / (FUSION + place)
    return sorted(scores, key=lambda each: -scores[each])


def _spread(order: "Iterable[Located]", most: int) -> "Iterator[Located]":
    """So that one long file does not crowd out the rest. Where there are few files, their other passages follow."""
    seen: Counter[str] = Counter()
    later = []
    for place, each in enumerate(order):
        if len(seen) == most and each[0] not in seen:
            return
        if not seen[each[0]] or (place < EARLY and seen[each[0]] < 3):
            yield each
        else:
            later.append(each)
        seen[each[0]] += 1
    yield from later[: 2 * most]
