"""Several folders under one name."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from tenfold.errors import TenfoldError, did_you_mean
from tenfold.mounts.files.mount import Files
from tenfold.text import one_line
from tenfold.tree import paths
from tenfold.tree.glob import Glob
from tenfold.tree.mount import Context, Document, Editable, Item, Listing, notes_of
from tenfold.tree.paths import TreePath
from tenfold.tree.search import Found, OutOfTime, Position, Search
from tenfold.tree.tree import unchangeable


class Group:
    """Mounts whose roots are the folders in this one's."""

    def __init__(self, root: TreePath, members: Sequence[Files]) -> None:
        self.root = root
        self._members = {member.root: member for member in sorted(members, key=lambda member: member.root)}

    async def summary(self, context: Context) -> Item | None:
        return Item(paths.show(self.root) + "/", "documents") if await self._filled(context) else None

    async def list(self, context: Context, path: TreePath, glob: Glob | None, after: str, limit: int) -> Listing:
        if path != self.root:
            return await self._member(path).list(context, path, glob, after, limit)
        items = [Item(paths.show(root) + "/") for root in await self._filled(context) if not glob or glob.matches(root)]
        entered = (member for root, member in self._members.items() if glob and glob.may_match_under(root))
        listings = [await member.list(context, member.root, glob, "", limit) for member in entered]
        items += (item for listing in listings for item in listing.items)
        return Listing.of(items, after, notes_of(listings))

    async def read(self, context: Context, path: TreePath, line: int) -> Document:
        if path == self.root:
            raise TenfoldError(f"{paths.show(path)} is a folder. List it.")
        return await self._member(path).read(context, path, line)

    async def grep(
        self, context: Context, path: TreePath, search: Search, after: Position | None
    ) -> AsyncGenerator[Found]:
        for member in self._members.values() if path == self.root else [self._member(path)]:
            if not after or member.root >= after.path[: len(member.root)]:
                async with aclosing(member.grep(context, max(path, member.root), search, after)) as found:
                    async for item in found:
                        yield item
                        if isinstance(item, OutOfTime):
                            return

    async def edit(self, context: Context, path: TreePath, old: str, new: str) -> str:
        return await self._editable(path).edit(context, path, old, new)

    async def write(self, context: Context, path: TreePath, content: str) -> str:
        return await self._editable(path).write(context, path, content)

    def _editable(self, path: TreePath) -> Editable:
        if not isinstance(member := self._members.get(path[: len(self.root) + 1]), Editable):
            raise unchangeable(path)
        return member

    async def _filled(self, context: Context) -> Sequence[TreePath]:
        return [root for root, member in self._members.items() if await member.summary(context)]

    def _member(self, path: TreePath) -> Files:
        root = path[: len(self.root) + 1]
        if root not in self._members:
            hint = did_you_mean(root[-1], (each[-1] for each in self._members), paths.show(self.root) + "/")
            there = one_line(", ".join(map(paths.show, self._members)), 300)
            raise TenfoldError(f"{paths.show(root)} is not there.{hint or f' The folders are: {there}.'}")
        return self._members[root]
