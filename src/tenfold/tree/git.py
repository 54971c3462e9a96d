"""The files that make git run programs. Whoever changed one would run code as the next person to use git there.

They are found by reading git's files, since git itself would miss a repository that a command had damaged for a while.
What cannot be read is an error, and not a lack of anything to protect.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from tenfold.errors import TenfoldError

LARGEST_CONFIG = 1 << 20
SAME_FOLDER = b".\n"
_SETTING = re.compile(
    r'^(?:\s*\[.*\])?\s*(hookspath|path|worktree)\s*=\s*"?([^"#;\r\n\0]*)', re.IGNORECASE | re.MULTILINE
)

# For each file, what means the same to git as its absence. None stands for a folder.
Protected = dict[Path, bytes | None]


def protected(folder: Path) -> Protected:
    """Those in the folder, of the repository that it belongs to. A path is as git would take it, links and all."""
    found: Protected = {}
    try:
        top = next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), folder)
        configs = [*_personal_configs()]
        if (own := top / ".git").is_dir():
            found[own / "commondir"] = SAME_FOLDER  # it would lead git to another config
            # Whole, since each holds configs, and git would prune the work trees that the sandbox lacks.
            found |= {each: None for each in (own / "worktrees", own / "modules") if os.path.lexists(each)}
            found |= dict.fromkeys(_submodule_links(own / "modules"), b"")
        elif os.path.lexists(own):
            found[own] = b""
            own = _joined(top, _text(own).removeprefix("gitdir:"))
        if os.path.lexists(top / ".git"):
            common = own if own == top / ".git" else _joined(own, _text(own / "commondir"))
            _add_hooks(common / "hooks", found)
            configs += [
                common / "config",
                *[own / "config.worktree"] * ("worktreeconfig" in _text(common / "config").lower()),
            ]
        for config in configs:
            _add_config(config, top, found)
    except OSError as error:
        raise TenfoldError(
            f"Git's files cannot be protected, so nothing was changed or run: {error.strerror}."
        ) from None
    return {file: filler for file, filler in found.items() if file != folder and file.is_relative_to(folder)}


def _personal_configs() -> Iterator[Path]:
    home = Path(os.path.expanduser("~"))
    files = (home / ".gitconfig", Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "git/config"))
    return (Path(os.path.realpath(file)) for file in files if os.access(file, os.R_OK))


def _submodule_links(modules: Path) -> Iterator[Path]:
    """The .git file in each, which says where its repository is."""
    for folder, inside, files in os.walk(modules):
        if "config" in files:
            inside[:] = {"modules"} & {*inside}
            trees = (value for key, value in _settings(Path(folder, "config")) if key == "worktree")
            yield from filter(Path.is_file, (_joined(Path(folder), tree) / ".git" for tree in trees))


def _add_config(file: Path, top: Path, found: Protected) -> None:
    if file not in found:
        found[file] = b""
        for key, value in _settings(file):
            if key == "path":
                _add_config(_joined(file.parent, value), top, found)
            elif key == "hookspath" and value:
                hooks = _joined(top, value)
                _add_hooks(hooks.parent if hooks.parts[-2:] == (".husky", "_") else hooks, found)  # its own call those


def _add_hooks(hooks: Path, found: Protected) -> None:
    found[hooks] = None
    if hooks.is_dir():
        with os.scandir(hooks) as entries:
            found |= {_joined(hooks, os.readlink(entry)): b"" for entry in entries if entry.is_symlink()}  # noqa: PTH115


def _settings(file: Path) -> list[tuple[str, str]]:
    return [(key.lower(), value.strip()) for key, value in _SETTING.findall(_text(file))]


def _text(file: Path) -> str:
    if not file.is_file():
        return ""
    with os.fdopen(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb") as opened:
        return os.fsdecode(opened.read(LARGEST_CONFIG) or b"").replace("\0", "")


def _joined(start: Path, path: str) -> Path:
    return Path(os.path.normpath(start / os.path.expanduser(path.strip())))
