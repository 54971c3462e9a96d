"""Where a change is published: a document's file, or a row.

A source writes only over the change's base, and calls `about_to` before anything can have taken effect.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from tenfold.errors import Conflict
from tenfold.mounts.changes.documents import PublishedFolder
from tenfold.processes import to_the_end
from tenfold.records import Change, Content, Written
from tenfold.tree import paths

AboutTo = Callable[[Written], Awaitable[None]]
Publish = Callable[[Change], object]


class Source(Protocol):
    async def write(self, change: Change, about_to: AboutTo) -> None:
        """Raises Conflict if the base is no longer there."""

    async def holds(self, change: Change, key: Mapping[str, Any], content: Content) -> bool:
        """Whether it surely does."""


def moved_on(change: Change) -> Conflict:
    if change.base is None and change.kind != "field":
        return Conflict(f"There is a {change.kind} at {change.path} already.")
    return Conflict(f"{change.path} no longer holds what this change was based on.")


@dataclass(frozen=True, slots=True)
class DocumentSource:
    folder: PublishedFolder

    async def write(self, change: Change, about_to: AboutTo) -> None:
        if not await self.holds(change, {}, change.base):
            raise moved_on(change)
        await about_to(Written(change.path, {}, change.value))
        text = None if change.value is None else str(change.value)
        await to_the_end(asyncio.to_thread(self.folder.write, paths.parse(change.path), text))

    async def holds(self, change: Change, key: Mapping[str, Any], content: Content) -> bool:
        return await asyncio.to_thread(self.folder.read, paths.parse(change.path)) == content
