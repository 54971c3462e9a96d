"""Globs over tree paths: `*`, `?`, `[a-z]`, `{a,b}` and `**`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from tenfold.errors import TenfoldError
from tenfold.tree import paths
from tenfold.tree.paths import TreePath

MOST_ALTERNATIVES = 200


@dataclass(frozen=True, slots=True)
class Glob:
    """A parsed glob. `base` is the folder that every match lies under, and the patterns go on from there."""

    base: TreePath
    patterns: tuple[TreePath, ...]

    @classmethod
    def under(cls, folder: TreePath, text: str) -> "Glob":
        """Move the glob's plain leading folders into the base, so that a mount starts its walk there."""
        segments = paths.parse(text) or ("*",)
        plain = 0
        while plain < len(segments) - 1 and not re.search(r"[*?\[{}]", segments[plain]):
            plain += 1
        base = (() if text.startswith("/") else folder) + segments[:plain]
        return cls(base, tuple(map(paths.parse, _expand("/".join(segments[plain:])))))

    def matches(self, path: Sequence[str | None]) -> bool:
        """Tell whether a path matches. None stands for a segment that could be anything."""
        below = path[len(self.base) :]
        return any(len(pattern) in _reached(pattern, below) for pattern in self.patterns)

    def may_match_under(self, folder: Sequence[str | None]) -> bool:
        below = folder[len(self.base) :]
        return any(_reached(pattern, below) - {len(pattern)} for pattern in self.patterns)


@dataclass(frozen=True, slots=True)
class Filter:
    """A glob as Grep takes it: it selects all under what it matches, and without a slash, a name at any depth."""

    glob: Glob
    by_name: bool

    def selects(self, path: Sequence[str | None]) -> bool:
        base = self.glob.base
        if not self.by_name:
            return any(self.glob.matches(path[:end]) for end in range(len(base) + 1, len(path) + 1))
        names = filter(None, path[len(base) :] or path[-1:])
        return any(
            fnmatchcase(name.lower(), pattern[0].lower()) for name in names for pattern in self.glob.patterns if pattern
        )


def _expand(text: str) -> list[str]:
    texts = [text]
    while any(groups := [re.search(r"\{([^{}]*,[^{}]*)\}", each) for each in texts]):
        texts = [
            each[: group.start()] + choice + each[group.end() :] if group else each
            for each, group in zip(texts, groups, strict=True)
            for choice in (group[1].split(",") if group else [""])
        ]
        if len(texts) > MOST_ALTERNATIVES:
            raise TenfoldError(f"The glob has more than {MOST_ALTERNATIVES} alternatives. Use * instead.")
    return texts


def _reached(pattern: TreePath, path: Sequence[str | None]) -> set[int]:
    """Give the positions in the pattern that the path can lead to."""

    def past_empty_stars(positions: set[int]) -> set[int]:
        for position, segment in enumerate(pattern):
            if segment == "**" and position in positions:
                positions.add(position + 1)
        return positions

    positions = past_empty_stars({0})
    for name in path:
        positions = past_empty_stars(
            {
                position if pattern[position] == "**" else position + 1
                for position in positions - {len(pattern)}
                if name is None or fnmatchcase(name, pattern[position])
            }
        )
    return positions
