"""Put a new snapshot on disk, so that it outlasts a power cut."""

import errno
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

AT_ONCE = 16  # the file system commits the flushes that wait together in one go


def flush_tree(top: Path) -> None:
    """Flush the new files under `top`, and then every folder."""
    files, folders = [], [str(top)]
    for folder in folders:  # the list grows as they are found
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif entry.stat().st_nlink == 1:  # one with more links was flushed with an earlier snapshot
                    files.append(entry.path)
    _side_by_side(_flush, files)
    _side_by_side(flush_folder, folders)


def flush_folder(folder: str | Path) -> None:
    try:
        _flush(folder)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network file systems cannot flush a folder
            raise


def _flush(path: str | Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _side_by_side(flush: Callable[[str], None], paths: Sequence[str]) -> None:
    def flush_share(first: int) -> None:
        for path in paths[first::AT_ONCE]:
            flush(path)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(flush_share, range(AT_ONCE)))
