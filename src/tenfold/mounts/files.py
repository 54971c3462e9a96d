"""/workspace: the calling user's real files, to list, read and search."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from tenfold.errors import TenfoldError, did_you_mean
from tenfold.text import count, detect_encoding
from tenfold.tree import paths, workspace
from tenfold.tree.glob import Glob
from tenfold.tree.mount import Context, Document, Item, Listing
from tenfold.tree.paths import TreePath
from tenfold.tree.search import Found, OutOfTime, Position, Search, Skipped, in_thread
from tenfold.tree.workspace import Workspace

SAMPLE_BYTES = 65_536
CHUNK = 1 << 20


class WorkspaceFiles:
    root = workspace.ROOT

    async def summary(self, context: Context) -> Item | None:
        files = context.workspace
        holds_any = files.folder.is_dir() and any(_walk(files, self.root, files.folder, lambda _: False))
        return Item("/workspace/", "files") if holds_any else None

    async def list(self, context: Context, path: TreePath, glob: Glob | None, after: str, limit: int) -> Listing:
        def items() -> Iterator[Item]:
            real = _existing(context.workspace, path)
            if real.is_file():
                yield _item(path, real)
            for found, file in _walk(context.workspace, path, real, glob.may_match_under if glob else lambda _: False):
                if glob is None or glob.matches(found):
                    yield _item(found, file)

        return await asyncio.to_thread(Listing.of, items(), after)

    async def read(self, context: Context, path: TreePath, line: int) -> Document:
        real = _existing(context.workspace, path)
        if real.is_dir() or path == self.root:
            raise TenfoldError(f"{paths.show(path)} is a folder. List it.")

        async def chunks() -> AsyncGenerator[str]:
            with _open(path, real) as file:
                if file is None:
                    yield f"[A binary file of {count(real.stat().st_size, 'byte')}. It cannot be shown as text.]"
                while file and (chunk := await asyncio.to_thread(file.read, CHUNK)):
                    yield chunk

        return Document(chunks())

    async def grep(
        self, context: Context, path: TreePath, search: Search, after: Position | None
    ) -> AsyncGenerator[Found]:
        async for item in in_thread(_search(context.workspace, path, search, after)):
            yield item


def _search(files: Workspace, path: TreePath, search: Search, after: Position | None) -> Iterator[Found]:
    real = _existing(files, path)
    # Spills repeat what earlier calls found, so they are searched only by name.
    walk = [(path, real)] if real.is_file() else _walk(files, path, real, lambda folder: folder != workspace.SPILLS)
    for found, file in walk:
        if (after and found < after.path) or not file.is_file() or not search.selects(found):
            continue
        try:
            with _open(found, file) as lines:
                if lines is None:
                    yield Skipped(paths.show(found), "binary")
                else:
                    yield from search.scan((line.removesuffix("\n") for line in lines), found, after)
        except _Unreadable:
            yield Skipped(paths.show(found), "unreadable")
        if search.out_of_time() and not (after and found == after.path):
            yield OutOfTime(Position(found))
            return


def _existing(files: Workspace, path: TreePath) -> Path:
    real = files.resolve(path)
    if path == workspace.ROOT or os.path.exists(real):  # noqa: PTH110 (Path.exists raises on a long name)
        return real
    siblings = [found[-1] for found, _ in _walk(files, path[:-1], real.parent, lambda _: False)]
    hint = did_you_mean(path[-1], siblings, paths.show(path[:-1]) + "/") or " List /workspace to see what is."
    raise TenfoldError(f"{paths.show(path)} is not there.{hint}")


def _walk(
    files: Workspace, path: TreePath, folder: Path, enter: Callable[[TreePath], bool]
) -> Iterator[tuple[TreePath, Path]]:
    """In the order of their paths, without what is protected or leads outside. Linked folders are not entered."""
    try:
        children = sorted((workspace.segment_for(child.name), child) for child in folder.iterdir())
    except OSError:
        return
    for name, child in children:
        if files.allows(child) and (child.is_file() or child.is_dir()):
            yield (*path, name), child
            if child.is_dir() and not child.is_symlink() and enter((*path, name)):
                yield from _walk(files, (*path, name), child, enter)


def _item(path: TreePath, real: Path) -> Item:
    if real.is_dir():
        return Item(paths.show(path) + "/")
    return Item(paths.show(path), count(real.stat().st_size, "byte"))


class _Unreadable(TenfoldError):
    pass


@contextmanager
def _open(path: TreePath, real: Path) -> Iterator[TextIO | None]:
    """The file as text, whatever its encoding, with its line ends untouched. None if it is binary."""
    if not real.is_file():  # opening a pipe would block for ever
        raise _Unreadable(f"{paths.show(path)} is not a regular file.")
    try:
        with real.open("rb") as raw:
            start = raw.read(SAMPLE_BYTES)
        if (encoding := detect_encoding(start)) is None:
            yield None
            return
        # Old Macs, and Excel's "CSV (Macintosh)", end lines with a carriage return alone.
        newline = None if b"\r" in start and b"\n" not in start else "\n"
        with real.open(encoding=encoding, errors="backslashreplace", newline=newline) as file:
            yield file
    except OSError as error:
        raise _Unreadable(f"Could not read {paths.show(path)}: {error.strerror}.") from error
