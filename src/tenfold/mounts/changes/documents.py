"""Documents: a user's own under /drafts, and everyone's, as real files, under /docs/published."""

import asyncio
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from tenfold.errors import Conflict, TenfoldError
from tenfold.mounts.changes.proposing import LONGEST, Proposer, check_text, edited, forget, mark, outdated, stale, stamp
from tenfold.mounts.files.changing import check_name
from tenfold.mounts.files.documents import Documents
from tenfold.mounts.files.mount import Files
from tenfold.mounts.pages import Page, Pages, Shelf
from tenfold.records import Change
from tenfold.store.ledger import origin
from tenfold.text import count
from tenfold.tree import paths
from tenfold.tree.folder import Folder
from tenfold.tree.mount import Context, Document, Item, Version
from tenfold.tree.paths import TreePath
from tenfold.tree.workspace import Workspace

DRAFTS: TreePath = ("drafts",)
PUBLISHED: TreePath = ("docs", "published")
DEEPEST = 10


def as_draft(path: TreePath) -> TreePath:
    """A document's versions go by its path among the drafts."""
    return (*DRAFTS, *path[len(PUBLISHED) :]) if path[: len(PUBLISHED)] == PUBLISHED else path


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


class Drafts(Pages):
    root = DRAFTS

    def __init__(self, proposer: Proposer, published: PublishedFolder) -> None:
        self._proposer = proposer
        self._published = published

    async def summary(self, context: Context) -> Item | None:
        return Item("/drafts/", "your unpublished documents") if (await self.shelf(context, self.root)).pages else None

    async def shelf(self, context: Context, path: TreePath) -> Shelf:
        drafts = (await self._proposer.own(context, paths.show(self.root))).values()
        return Shelf([Page(paths.parse(each.path), _label(each), partial(str, each.value)) for each in drafts])

    async def read(self, context: Context, path: TreePath, line: int) -> Document:
        with suppress(Conflict):
            if _is_name(path) and (document := await self.version(context, path)):
                return replace(
                    document, header=document.header or f"[It is published, as {paths.show((*PUBLISHED, *path[1:]))}]"
                )
        return await super().read(context, path, line)

    async def version(self, context: Context, path: TreePath) -> Document | None:
        """The document as this user sees it, if there is one."""
        draft, published, text = await self._look(context, path)
        if text is None:
            return None
        header = "" if not draft else mark(draft) if draft.base == published else outdated(draft)
        return Document(text, header=header, version=Version(paths.show(path), stamp(text)))

    async def write(self, context: Context, path: TreePath, content: str) -> str:
        async def write() -> str:
            if not content:
                return await self._proposer.withdraw(context, paths.show(path))
            draft, published, _ = await self._look(context, _checked(path), to_change=True)
            if draft or published is not None:
                raise TenfoldError(f"{paths.show(path)} exists, and Write never overwrites. Use Edit, or another name.")
            if len(check_text(content)) >= LONGEST:
                raise TenfoldError(f"A document must have fewer than {LONGEST:,} characters.")
            await forget(context, paths.show(path))
            return await self._store(context, path, None, content, None)

        return await self._proposer.once(context, write)

    async def edit(self, context: Context, path: TreePath, old: str, new: str) -> str:
        async def edit() -> str:
            shown = paths.show(_checked(path))
            draft, published, text = await self._look(context, path, to_change=True)
            if text is None:
                raise TenfoldError(f"{shown} is not there. List /drafts, or make it with Write.")
            if (seen := await context.reads.stamp(shown)) and seen != stamp(text):
                raise stale(shown)
            text = edited(text, old, new)
            message = await self._store(
                context, path, published, text if text or published is not None else None, draft
            )
            if seen:
                await context.reads.record(Version(shown, stamp(text)))
            return message

        return await self._proposer.once(context, edit)

    async def _look(
        self, context: Context, path: TreePath, *, to_change: bool = False
    ) -> tuple[Change | None, str | None, str | None]:
        """The user's own version, the published text, and whichever of the two they see."""
        draft = (await self._proposer.own(context, paths.show(path), to_change=to_change)).get(paths.show(path))
        published = await asyncio.to_thread(self._published.read, path)
        return draft, published, str(draft.value) if draft and draft.base == published else published

    async def _store(
        self, context: Context, path: TreePath, base: str | None, text: str | None, draft: Change | None
    ) -> str:
        change = Change(kind="document", path=paths.show(path), base=base, value=text, **origin(context))
        return await self._proposer.store(change, draft)


class Published(Files):
    def __init__(self, real: Path, documents: Documents, drafts: Drafts) -> None:
        super().__init__(PUBLISHED, lambda workspace: Folder(PUBLISHED, real, workspace.hidden), documents)
        self._drafts = drafts

    async def read(self, context: Context, path: TreePath, line: int) -> Document:
        with suppress(Conflict):
            if _is_name(path[1:]) and (document := await self._drafts.version(context, as_draft(path))):
                return document
        return await super().read(context, path, line)

    async def edit(self, context: Context, path: TreePath, old: str, new: str) -> str:
        return await self._drafts.edit(context, as_draft(path), old, new)

    async def write(self, context: Context, path: TreePath, content: str) -> str:
        raise TenfoldError(f"Only a person publishes. Write it to {paths.show(as_draft(path))}, or Edit what is there.")


def _label(draft: Change) -> str:
    return f"{count(len(str(draft.value).splitlines()), 'line')}, change {draft.id}"


def _is_name(path: TreePath) -> bool:
    odd = (name for name in path[1:] if re.search(rf"^\.|[%\\]|{paths.UNPRINTABLE}", name) or len(name.encode()) > 200)
    return 1 < len(path) <= DEEPEST + 1 and not any(odd)


def _checked(path: TreePath) -> TreePath:
    if not _is_name(path):
        raise TenfoldError(
            f"A document's path is like /drafts/reports/may.md: up to {DEEPEST} names of up to 200 bytes, with no "
            "leading dot, %, backslash or control character."
        )
    check_name(path)
    return path
