"""What a source is made of."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from tenfold.tree.folder import Names
from tenfold.tree.glob import Filter, Glob

LARGEST_BYTES = 256 << 20


@dataclass(frozen=True, slots=True)
class Item:
    """`stamp` differs whenever the content does. One that `is_ready` is Markdown already."""

    names: Names
    stamp: str
    fetch: Callable[[], bytes]
    origin: str = ""
    is_ready: bool = False


class Source(Protocol):
    def items(self, stamps: Mapping[str, str]) -> Iterator[Item]:
        """All of them, or a TenfoldError. `stamps` are those of the last sync, by names joined with slashes."""


class Choice:
    """Which files to take. A pattern is as Grep's glob. Names that start with a dot need one that names them."""

    def __init__(self, include: Sequence[str], exclude: Sequence[str]) -> None:
        self._include, self._exclude = [*map(_filter, include)], [*map(_filter, exclude)]
        self._dotted = [_filter(pattern) for pattern in include if re.search(r"(^|/)\.[^/]", pattern)]

    def takes(self, names: Names, *spellings: Names) -> bool:
        wanted = self._dotted if any(name.startswith(".") for name in names) else self._include or None
        known_as = [names, *filter(None, spellings)]
        is_wanted = wanted is None or any(_any(wanted, each) for each in known_as)
        return is_wanted and not any(_any(self._exclude, each) for each in known_as)

    def may_enter(self, names: Names) -> bool:
        return bool(self._dotted or not names[-1].startswith(".")) and not _any(self._exclude, names)


def _filter(pattern: str) -> Filter:
    return Filter(Glob.under((), pattern), by_name="/" not in pattern.rstrip("/"))


def _any(filters: Sequence[Filter], names: Names) -> bool:
    return any(names[: len(each.glob.base)] == each.glob.base and each.selects(names) for each in filters)


def slug(text: str) -> str:
    """A name for a file, from a title or a part of a URL."""
    return (
        re.sub(r"[^\w.+@-]+", "-", text).strip(".-").encode(errors="ignore")[:120].decode(errors="ignore") or "untitled"
    )
