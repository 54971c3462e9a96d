"""The folder that holds the documents that people have published."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tenfold.errors import Conflict, TenfoldError
from tenfold.tree import paths
from tenfold.tree.paths import TreePath
from tenfold.tree.workspace import Workspace

DRAFTS: TreePath = ("drafts",)


class PublishedFolder:
    """The folder of published documents. Each method takes a path among the drafts."""

    def __init__(self, real: Path, prepare_home: Callable[[], None]) -> None:
        self.real = real
        self._folder = Workspace(DRAFTS, real, (), (), (), prepare_home)

    def read(self, path: TreePath) -> str | None:
        try:
            return self.real.joinpath(*path[1:]).read_bytes().decode(errors="surrogateescape")
        except FileNotFoundError:
            return None
        except (IsADirectoryError, NotADirectoryError):
            raise Conflict(f"{paths.show(path)} clashes with a published folder or document of that name.") from None
        except OSError as error:
            raise TenfoldError(f"Cannot read the published {path[-1]}: {error.strerror}.") from None

    def write(self, path: TreePath, text: str | None) -> None:
        file = self.real.joinpath(*path[1:])
        if text is not None:
            with self._folder.replace(path) as draft:
                draft.write(text.encode(errors="surrogateescape"))
        else:
            file.unlink()
        with suppress(OSError):
            os.fsync(folder := os.open(file.parent, os.O_RDONLY))
            os.close(folder)
            for parent in file.parents[: len(path) - 2]:
                parent.rmdir()  # if it is empty
