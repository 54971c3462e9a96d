"""Find the skills in a folder, at any depth, and what is wrong with the others."""

import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

from tenfold.errors import TenfoldError
from tenfold.mounts.files.formats import TextFormat, format_in
from tenfold.mounts.skills.front_matter import FrontMatter, read_front_matter
from tenfold.text import one_line
from tenfold.tree import paths
from tenfold.tree.folder import OpenFolder
from tenfold.tree.paths import TreePath

ROOT: TreePath = ("skills",)
DEEPEST = 4
MOST_FOLDERS = 5000
HEAD_CHARACTERS = 50_000


@dataclass(frozen=True, slots=True)
class Skill:
    name: str
    file: TreePath
    head: FrontMatter


@dataclass(frozen=True, slots=True)
class FoundSkills:
    skills: dict[str, Skill] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def walk(opened: OpenFolder, folder: TreePath) -> Iterator[tuple[TreePath, bool]]:
    """Yield each path under a folder, shallowest first, and whether it is a folder."""
    left = [folder]
    for parent in islice(left, MOST_FOLDERS):
        for path, is_folder in _entries(opened, parent):
            yield path, is_folder
            if is_folder:
                left.append(path)


def _entries(opened: OpenFolder, folder: TreePath) -> Iterator[tuple[TreePath, bool]]:
    with suppress(TenfoldError):
        for name, status in opened.entries(folder):
            if name not in (".git", "node_modules", "__pycache__"):
                yield (*folder, name), stat.S_ISDIR(status.st_mode)


def find_skills(opened: OpenFolder) -> FoundSkills:
    found, left = FoundSkills(), [ROOT]
    entered: set[tuple[str, ...]] = {()}
    for folder in islice(left, MOST_FOLDERS):
        entries = dict(_entries(opened, folder))
        if file := next((path for path in entries if path[-1].upper() == "SKILL.MD"), None):
            try:
                _add(found, opened, file)
            except TenfoldError as error:
                found.problems.append(str(error))
        if (not file or folder == ROOT) and len(folder) <= DEEPEST:
            for path in entries:
                try:
                    with opened.find(path) as place:
                        if place.is_folder and place.names not in entered:  # links may make a loop
                            left.append(path)
                        entered.add(place.names)
                except TenfoldError as error:
                    found.problems.append(str(error))
    return found


def _add(found: FoundSkills, opened: OpenFolder, file: TreePath) -> None:
    shown = paths.show(file)
    with opened.read(file) as (data, place):
        if not isinstance(form := format_in(opened.folder, place, data), TextFormat):
            raise TenfoldError(f"{shown} is not a text file.")
        text = form.open(data).read(HEAD_CHARACTERS)
    head = read_front_matter(text)
    if head.is_for_people:
        return
    if not text.split("\n", head.body_line - 1)[-1].strip():
        raise TenfoldError(f"{shown} has no instructions under its front matter.")
    skill = Skill(one_line(head.name or file[-2], 100), file, head)
    if other := found.skills.get(skill.name):
        if file[-2] == skill.name != other.file[-2]:  # the format has a name match its folder's
            found.skills[skill.name], skill = skill, other
        found.problems.append(f"{paths.show(skill.file)} is also called {skill.name}, so it goes by its folder's path.")
        skill = replace(skill, name="/".join(skill.file[1:-1]))
    found.skills.setdefault(skill.name, skill)
