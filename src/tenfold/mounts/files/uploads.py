"""Bring a person's file into their workspace."""

import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from tenfold.errors import ConfigError, TenfoldError
from tenfold.tree.folder import Barred, segment_for
from tenfold.tree.paths import TreePath
from tenfold.tree.workspace import ROOT, Workspace

LARGEST_BYTES = 4 << 30


def upload(workspace: Workspace, source: Path) -> TreePath:
    """Copy a file in under its own name, with a number if another file has that name.

    One that is inside already stays put.
    """
    try:
        real, status = source.resolve(), source.stat()
        if not source.is_file() or status.st_size > LARGEST_BYTES:
            raise ConfigError(f"Cannot attach {source}: it is not a file of at most {LARGEST_BYTES >> 30} GB.")
        if Barred(workspace, workspace.hidden).holds((), status):
            raise ConfigError(f"Cannot attach {source}: it is one of the files that are kept from the agent.")
        if inside := workspace.below([real]):
            return workspace.tree_path(inside[0])
        with source.open("rb") as file:
            for number in count(1):
                path = (*ROOT, segment_for(source.name if number == 1 else f"{source.stem}-{number}{source.suffix}"))
                if workspace.is_free(path):
                    file.seek(0)
                    with workspace.replace(path) as copy:
                        shutil.copyfileobj(file, copy)
                    break
                with suppress(TenfoldError), workspace.open() as opened, opened.read(path) as (other, _):
                    file.seek(0)
                    if _same(file, other):
                        break
        return path
    except OSError as error:
        raise ConfigError(f"Cannot attach {source}: {error.strerror}.") from None


def _same(one: BinaryIO, other: BinaryIO) -> bool:
    while (chunk := one.read(1 << 20)) == other.read(1 << 20):
        if not chunk:
            return True
    return False
