"""Show several folders under one name."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from tenfold.errors import TenfoldError, did_you_mean
from tenfold.mounts.files.mount import Files
from tenfold.text import one_line
from tenfold.tree import paths
from tenfold.tree.context import Context
from tenfold.tree.glob import Glob
from tenfold.tree.mount import Mount, unchangeable
from tenfold.tree.paths import TreePath
from tenfold.tree.results import Document, Item, Listing, notes_of
from tenfold.tree.search import Found, OutOfTime, Position, Search


class FolderGroup(Mount):
    """A mount whose subfolders are the roots of other mounts."""

    def __init__(self, root: TreePath, members: Sequence[Files]) -> None:
        self.root = paths.show(root)
        self._members = {member.root_path: member for member in sorted(members, key=lambda member: member.root_path)}

    async def summary(self, context: Context) -> Item | None:
        return Item(paths.show(self.root_path) + "/", "documents") if await self._filled(context) else None

    async def list_page(self, context: Context, path: TreePath, glob: Glob | None, after: str, limit: int) -> Listing:
        if path != self.root_path:
            return await self._member(path).list_page(context, path, glob, after, limit)
        items = [Item(paths.show(root) + "/") for root in await self._filled(context) if not glob or glob.matches(root)]
        entered = (member for root, member in self._members.items() if glob and glob.may_match_under(root))
        listings = [await member.list_page(context, member.root_path, glob, "", limit) for member in entered]
        items += (item for listing in listings for item in listing.items)
        return Listing.of(items, after, notes_of(listings))

    async def read_document(self, context: Context, path: TreePath, line: int) -> Document:
        if path == self.root_path:
            raise TenfoldError(f"{paths.show(path)} is a folder. List it.")
        return await self._member(path).read_document(context, path, line)

    async def grep(
        self, context: Context, path: TreePath, search: Search, after: Position | None
    ) -> AsyncGenerator[Found]:
        for member in self._members.values() if path == self.root_path else [self._member(path)]:
            if not after or member.root_path >= after.path[: len(member.root_path)]:
                async with aclosing(member.grep(context, max(path, member.root_path), search, after)) as found:
                    async for item in found:
                        yield item
                        if isinstance(item, OutOfTime):
                            return

    async def handle_edit(self, context: Context, path: TreePath, old: str, new: str) -> str:
        return await self._editable(path).handle_edit(context, path, old, new)

    async def handle_write(self, context: Context, path: TreePath, content: str) -> str:
        return await self._editable(path).handle_write(context, path, content)

    def _editable(self, path: TreePath) -> Mount:
        if not (member := self._members.get(path[: len(self.root_path) + 1])):
            raise unchangeable(path)
        return member

    async def _filled(self, context: Context) -> Sequence[TreePath]:
        return [root for root, member in self._members.items() if await member.summary(context)]

    def _member(self, path: TreePath) -> Files:
        root = path[: len(self.root_path) + 1]
        if root not in self._members:
            hint = did_you_mean(root[-1], (each[-1] for each in self._members), paths.show(self.root_path) + "/")
            there = one_line(", ".join(map(paths.show, self._members)), 300)
            raise TenfoldError(f"{paths.show(root)} is not there.{hint or f' The folders are: {there}.'}")
        return self._members[root]
