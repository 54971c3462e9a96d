"""The file system that a command sees, as bubblewrap's options. Whatever is not named here is not there."""

import os
import re
import stat
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from tenfold.sandbox import toolchain
from tenfold.sandbox.guards import Guards
from tenfold.sandbox.settings import MEGABYTE, Settings
from tenfold.tree.folder import below
from tenfold.tree.workspace import Workspace

WORKSPACE = Path("/workspace")
STAND_IN = b"# Tenfold keeps this file out of the sandbox."
LARGEST_STAND_IN = 1 << 20

# Git must take a hidden file's stand-in for what it has stored, or it would commit the stand-in.
_GIT_CONFIG = b"""\
[core]
excludesFile = /etc/gitignore
attributesFile = /etc/gitattributes
[filter "hidden"]
clean = git cat-file blob :%f
required = true
smudge = cat
"""


# For each path in the sandbox, its option. Bytes among the words stand for a file with that content.
Mounts = dict[Path, tuple[str | bytes, ...]]


@dataclass(slots=True)
class Layout:
    mounts: Mounts
    watched: list[Path]  # real files, whose cover goes if they are replaced
    _sealed: list[Path] = field(default_factory=list)

    def options(self) -> list[str | bytes]:
        ordered = sorted(self.mounts.items(), key=lambda each: len(each[0].parts))
        # Run by root, a command could otherwise write to the kernel's settings in /proc.
        sealed = (word for path in (*self._sealed, "/proc", "/dev", "/") for word in ("--remount-ro", str(path)))
        return [*(word for path, option in ordered for word in (*option, str(path))), *sealed]

    def hide(self, real: Path, shown: Path, *, same_size: bool) -> None:
        self.watched.append(real)
        try:
            status = real.stat()
        except OSError:
            return
        if stat.S_ISDIR(status.st_mode):
            self.mounts[shown] = ("--tmpfs",)
            self._sealed.append(shown)
        else:
            size = status.st_size if same_size and 0 < status.st_size <= LARGEST_STAND_IN else len(STAND_IN) + 1
            self.mounts[shown] = ("--ro-bind-data", STAND_IN.ljust(size)[: size - 1] + b"\n")


def lay_out(settings: Settings, workspace: Workspace, guards: Guards, *, sized: bool) -> Layout:
    plan = _plan(settings, workspace, guards, sized)
    layout = Layout({**plan.mounts}, [*guards.locked])
    in_git = os.path.lexists(workspace.real / ".git")  # it calls a file of another size changed, without looking
    for real, shown in plan.hidden:
        layout.hide(real, shown, same_size=in_git)
    return layout


@dataclass(frozen=True, slots=True)
class _Plan:
    mounts: Mounts
    hidden: list[tuple[Path, Path]]  # each real path, and where it would show


@lru_cache(256)
def _plan(settings: Settings, workspace: Workspace, guards: Guards, sized: bool) -> _Plan:
    """All that does not depend on what the files are just now."""
    scratch = (*(("--size", str(settings.memory_mb * MEGABYTE // 2)) if sized else ()), "--tmpfs")
    mounts: Mounts = {Path("/proc"): ("--proc",), Path("/dev"): ("--dev",)}
    mounts |= {Path("/tmp"): scratch, Path("/dev/shm"): scratch}
    mounts |= {Path("/etc", name): ("--file", content) for name, content in _etc(workspace).items()}

    # A venv and build caches know a project by its real path.
    also_real = workspace.is_project and not workspace.real.is_relative_to(WORKSPACE)
    views = dict.fromkeys([WORKSPACE, workspace.real] if also_real else [WORKSPACE], workspace.real)
    own = (*toolchain.system_files(settings.network), *toolchain.own_python(), *toolchain.helpers(workspace.real))
    read_only: dict[Path, Path] = {}
    for shown, real in sorted({**{path: path.resolve() for path in own}, **settings.read_only}.items()):
        if any(map(shown.is_relative_to, (*views, *read_only))):
            continue  # it shows already
        if shown in own and real != shown and real.is_relative_to("/usr"):
            mounts[shown] = ("--symlink", str(real))
        else:
            mounts[shown], read_only[shown] = ("--ro-bind", str(real)), real
    for view in views:
        mounts[view] = ("--bind" if settings.may_write else "--ro-bind", str(workspace.real))
        for real in (*guards.pinned, *guards.locked):
            locked = any(map(real.is_relative_to, guards.locked))
            mounts[view / real.relative_to(workspace.real)] = ("--ro-bind" if locked else "--bind", str(real))

    hidden: list[tuple[Path, Path]] = []
    for shown, real in {**read_only, **views}.items():
        inside = [Path(*names) for names in below(real, workspace.hidden)]
        hidden += ((real / path, shown / path) for path in inside if not {*inside}.intersection(path.parents))
    return _Plan(mounts, hidden)


def _etc(workspace: Workspace) -> dict[str, bytes]:
    user, group = os.getuid(), os.getgid()
    files = {
        "passwd": f"agent:x:{user}:{group}::/tmp:/bin/bash\n".encode(),
        "group": f"agent:x:{group}:\n".encode(),
        "hosts": b"127.0.0.1 localhost sandbox\n::1 localhost\n",
    }
    if hidden := workspace.below(workspace.hidden):
        patterns = [re.sub(rb"[^\w./\x80-\xff-]", b"?", os.fsencode("/" + "/".join(names))) for names in hidden]
        files["gitconfig"] = _GIT_CONFIG
        files["gitignore"] = b"".join(pattern + b"\n" for pattern in patterns)
        files["gitattributes"] = b"".join(pattern + b" filter=hidden\n" for pattern in patterns)
    return files
