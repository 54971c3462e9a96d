"""The files that make git run programs. Whoever changed one would run code as the next person to use git there."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from tenfold.errors import TenfoldError
from tenfold.tree.folder import Names, OpenFolder

LARGEST_CONFIG = 1 << 20
MOST_REPOSITORIES = 200
_SETTING = re.compile(
    r'^(?:\s*\[.*\])?\s*(hookspath|path|worktree)\s*=\s*"?([^"#;\r\n]*)', re.IGNORECASE | re.MULTILINE
)

# For each file, what means the same to git as its absence. None stands for a folder.
Protected = dict[Path, bytes | None]


def protected(opened: OpenFolder) -> Protected:
    """Those of the repository at the top of the folder, with its submodules and work trees."""
    top = opened.folder.real / ".git"
    if not os.path.lexists(top):
        return {}
    if top.is_symlink() or not top.is_dir():
        return {top: b""}  # it says where the repository is
    found: Protected = {}
    for names in _repositories(opened):
        folder = opened.folder.real.joinpath(*names)
        found[folder / "commondir"] = b".\n"  # it would lead git to another config
        if names[-2:-1] == ("worktrees",):
            found[folder / "config.worktree"] = b""
        else:
            found[folder / "hooks"] = None
            _add_config(opened, folder / "config", found)
    return found


def _repositories(opened: OpenFolder) -> list[Names]:
    found: list[Names] = []
    left: list[Names] = [(".git",)]
    while left and len(found) < MOST_REPOSITORIES:
        names = left.pop(0)
        with suppress(TenfoldError):
            inside = opened.glance(opened.folder.tree_path(names))
            if is_repository := len(names) == 1 or inside.keys() & {"config", "commondir"}:
                found.append(names)
            wanted = {"modules", "worktrees"} & inside.keys() if is_repository else inside
            left += ((*names, name) for name in sorted(wanted) if inside[name])
    return found


def _add_config(opened: OpenFolder, file: Path, found: Protected) -> None:
    """With the files that it includes and the hooks that it names, as far as they lie in the folder."""
    folder = opened.folder
    if file in found or not (below := folder.below([file])):
        return
    found[file] = b""
    try:
        with opened.read(folder.tree_path(below[0])) as (config, _):
            text = os.fsdecode(config.read(LARGEST_CONFIG))
    except TenfoldError:
        return
    if "worktreeconfig" in text.lower():
        _add_config(opened, file.with_name("config.worktree"), found)
    settings = [(key.lower(), os.path.expanduser(value.strip())) for key, value in _SETTING.findall(text)]
    work_tree = next((_joined(file.parent, value) for key, value in settings if key == "worktree"), folder.real)
    with suppress(OSError):
        if folder.below([link := work_tree / ".git"]) and stat.S_ISREG(link.lstat().st_mode):
            found[link] = b""
    for key, value in settings:
        if key == "path":
            _add_config(opened, _joined(file.parent, value), found)
        elif key == "hookspath" and folder.below([hooks := _joined(work_tree, value)]):
            found[hooks.parent if hooks.parts[-2:] == (".husky", "_") else hooks] = None  # husky's call those above


def _joined(start: Path, path: str) -> Path:
    return Path(os.path.normpath(start / path.replace("\0", "")))
