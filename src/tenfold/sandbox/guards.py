"""Keep protected files safe from a command that may write in the folder round them.

Each is covered by a mount, and a mount needs something to cover. So one that is missing, which the command could
otherwise create, gets a placeholder for as long as the command runs.
"""

import fcntl
import os
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from tenfold.errors import TenfoldError
from tenfold.tree import git, paths
from tenfold.tree.workspace import Workspace

PLACEHOLDER_TIME = 10  # its mtime, by which one that a kill left behind is known
SQLITE_ENDINGS = ("-wal", "-shm", "-journal")


@dataclass(frozen=True, slots=True)
class Guards:
    """Besides the hidden files, which are covered wherever they show."""

    locked: tuple[Path, ...] = ()
    pinned: tuple[Path, ...] = ()  # folders above protected files: renaming one would carry those out from under


@contextmanager
def guarding(workspace: Workspace, stop: threading.Event, seconds: float) -> Iterator[Guards]:
    """Where anything needs a guard, commands take turns. Else one could swap a path while another's is being set up."""
    turn = os.open(workspace.real, os.O_RDONLY)
    protected: git.Protected = {}
    try:
        deadline, guards = time.monotonic() + seconds, Guards()
        _wait(turn, fcntl.LOCK_SH, stop, deadline)
        if _plan(workspace, ())[0] or os.path.lexists(workspace.real / ".git"):
            _wait(turn, fcntl.LOCK_EX, stop, deadline)
            with workspace.open() as opened:
                protected, guards = _plan(workspace, tuple(git.protected(opened).items()))
        for file, filler in protected.items():
            _make_coverable(workspace, file, filler)
        yield guards
    finally:
        for file, filler in protected.items():
            _remove_placeholder(file, filler)
        os.close(turn)


def _wait(folder: int, kind: int, stop: threading.Event, deadline: float) -> None:
    while True:
        try:
            return fcntl.flock(folder, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            if stop.wait(0.01) or time.monotonic() > deadline:
                raise TenfoldError("Another session's command is still running in this folder. Try again.") from None


@lru_cache(256)
def _plan(workspace: Workspace, of_git: tuple[tuple[Path, bytes | None], ...]) -> tuple[git.Protected, Guards]:
    """The protected files in the workspace, but for what is covered with a folder above it."""
    found = dict.fromkeys((*workspace.links, *workspace.locked, *workspace.hidden), b"") | dict(of_git)
    inside = {file: filler for file, filler in found.items() if workspace.below([file])}
    covered = {*inside}.difference(workspace.links)
    hidden = covered.intersection(workspace.hidden)
    protected = {
        file: filler
        for file, filler in inside.items()
        if not (hidden if file in hidden else covered).intersection(file.parents)
    }
    above = {folder: 0 for file in protected for folder in file.parents if workspace.below([folder])}
    return protected, Guards(tuple(file for file in protected if file not in hidden), tuple(above))


def _make_coverable(workspace: Workspace, file: Path, filler: bytes | None) -> None:
    [names] = workspace.below([file])
    for end in range(1, len(names) + 1):
        path, shown = workspace.real.joinpath(*names[:end]), paths.show(workspace.tree_path(names[:end]))
        if path.is_symlink():
            raise TenfoldError(
                f"Commands cannot run while {shown} is a link: it is protected, and a command could point it "
                "elsewhere. Tell the user to put the real file or folder in its place."
            )
        try:
            if path.exists():
                continue
            if path != file or filler is None:
                path.mkdir()
            else:
                _place(file, filler)
        except OSError as error:
            raise TenfoldError(f"Commands cannot run, since {shown} cannot be protected: {error.strerror}.") from None


def _place(file: Path, filler: bytes) -> None:
    with suppress(FileExistsError), file.open("xb", buffering=0) as placeholder:
        placeholder.write(filler)
        if not file.name.endswith(SQLITE_ENDINGS):
            os.utime(placeholder.fileno(), (PLACEHOLDER_TIME, PLACEHOLDER_TIME))
            return
        # To SQLite an empty one is as none. It may begin to use it at any moment, so this one is never removed.
        with suppress(OSError):
            database = Path(str(file).rpartition("-")[0]).stat()
            os.fchmod(placeholder.fileno(), stat.S_IMODE(database.st_mode))
            os.fchown(placeholder.fileno(), database.st_uid, database.st_gid)


def _remove_placeholder(file: Path, filler: bytes | None) -> None:
    with suppress(OSError):
        status = file.lstat()
        if filler is not None and (status.st_mtime, status.st_size) == (PLACEHOLDER_TIME, len(filler)):
            file.unlink()
