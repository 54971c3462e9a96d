"""A user's folder of real files, and the one way from a tree path to a file in it."""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tenfold.errors import TenfoldError
from tenfold.tree import paths
from tenfold.tree.paths import TreePath

ROOT: TreePath = ("workspace",)
SPILLS = (*ROOT, ".spills")
_SPECIAL = re.compile(paths.UNPRINTABLE)


@dataclass(frozen=True, slots=True)
class Workspace:
    """`protected` are the files and folders that stay out of reach even if they lie inside. All are resolved."""

    folder: Path
    protected: tuple[Path, ...]
    prepare: Callable[[], None]  # called before a write

    def resolve(self, path: TreePath) -> Path:
        if path[:1] != ROOT:
            raise TenfoldError(f"{paths.show(path)} is not under /workspace/.")
        real = self.folder
        for segment in path[1:]:
            # A name is printed as it is, % included, unless it cannot be.
            name = paths.decode(segment)
            real /= name if segment_for(name) == segment and not os.path.lexists(real / segment) else segment
        if "\0" in str(real) or not self.allows(real):
            raise TenfoldError(f"{paths.show(path)} leads outside /workspace, or to a protected file.")
        return Path(os.path.realpath(real))

    def allows(self, file: Path) -> bool:
        real = Path(os.path.realpath(file))
        return real.is_relative_to(self.folder) and not any(
            real.is_relative_to(protected) and not self.folder.is_relative_to(protected) for protected in self.protected
        )

    @contextmanager
    def replace(self, path: TreePath) -> Iterator[Path]:
        """Give a file to fill. It takes the place of `path` whole, or not at all."""
        target = self.resolve(path)
        draft = target.with_name(f".{secrets.token_hex(8)}.partial")
        try:
            if target == self.folder or target.is_dir():
                raise TenfoldError(f"{paths.show(path)} is a folder. Name a file in it.")
            self.prepare()
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                yield draft
                if target.exists():
                    shutil.copymode(target, draft)
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            raise TenfoldError(f"Could not write {paths.show(path)}: {error.strerror}.") from error

    def delete_spills(self, session: str) -> None:
        shutil.rmtree(self.resolve((*SPILLS, session)), ignore_errors=True)


def segment_for(name: str) -> str:
    return paths.encode(name, _SPECIAL)
