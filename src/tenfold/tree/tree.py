"""Route each path to its mount, and make the mounts look like one folder at /."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from tenfold.errors import TenfoldError, Unreachable, did_you_mean
from tenfold.tree import paths
from tenfold.tree.glob import Glob
from tenfold.tree.mount import (
    Context,
    Document,
    Editable,
    Indexed,
    Instructive,
    Item,
    Listing,
    Mount,
    Queryable,
    Runnable,
    notes_of,
)
from tenfold.tree.paths import TreePath
from tenfold.tree.ranking import Ranking, merged, rank_lines
from tenfold.tree.search import Found, OutOfTime, Position, Search, Skipped
from tenfold.tree.words import Query, Words


class Tree:
    def __init__(self, mounts: Sequence[Mount], aside: Sequence[Mount], words: Words) -> None:
        """A mount's root is one name, or / itself. They are searched in order, and those `aside` only if named."""
        self._mounts = {mount.root: mount for mount in (*mounts, *aside)}
        self._searched = mounts
        self.words = words
        self._databases = {mount.name: mount for mount in mounts if isinstance(mount, Queryable)}

    def database(self, name: str | None) -> Queryable:
        if not self._databases:
            raise TenfoldError("No database is mounted.")
        if name is None and len(self._databases) == 1:
            return next(iter(self._databases.values()))
        if database := self._databases.get((name or "").strip("/") or "main"):
            return database
        problem = f"No database {name}." if name else "Several databases are mounted."
        raise TenfoldError(f"{problem} Set database to one of: {', '.join(self._databases)}.")

    def editable(self, path: TreePath) -> Editable:
        if not path or not isinstance(mount := self._mounts.get(path[:1]) or self._mounts.get(()), Editable):
            raise unchangeable(path)
        return mount

    def runnable(self, path: TreePath) -> Runnable:
        if not isinstance(mount := self._mounts.get(path[:1]), Runnable):
            raise TenfoldError(f"{paths.show(path)} is not a workflow. List /workflows to see them.")
        return mount

    def skills(self) -> Instructive:
        if not isinstance(mount := self._mounts.get(("skills",)), Instructive):
            raise TenfoldError("There are no skills.")
        return mount

    async def list(self, context: Context, path: TreePath, glob: Glob | None, after: str, limit: int) -> Listing:
        if path:
            return await self._route(path).list(context, path, glob, after, limit)
        items: list[Item] = []
        listings = []
        for root, mount in self._mounts.items():
            summary = await mount.summary(context) if root else None
            if summary and (glob is None or glob.matches(root)):
                items.append(summary)
            if not root or (summary and summary.path.endswith("/") and glob and glob.may_match_under(root)):
                try:
                    listings.append(await mount.list(context, root, glob, "", limit))
                except Unreachable as error:
                    if len(self._databases) == 1:
                        raise
                    listings.insert(0, Listing([], note=f"Tables are missing here. {error}"))
        items += [item for listing in listings for item in listing.items]
        return Listing.of(items, after, notes_of(listings))

    async def read(self, context: Context, path: TreePath, line: int) -> Document:
        if not path:
            raise TenfoldError("/ is a folder. List it, or Read /README.md.")
        return await self._route(path).read(context, path, line)

    async def grep(
        self, context: Context, path: TreePath, search: Search, after: Position | None
    ) -> AsyncGenerator[Found]:
        if after and not all(ours == its for ours, its in zip(path, after.path, strict=False)):
            raise TenfoldError(f"That cursor is not from a search of {paths.show(path)}. Leave it out.")
        mounts = [self._route(path)] if path else [*self._searched]
        if after:
            if self._route(after.path) not in mounts:
                raise TenfoldError("That cursor is not from a search of /. Leave it out.")
            mounts = mounts[mounts.index(self._route(after.path)) :]
        for mount in mounts:
            try:
                async with aclosing(mount.grep(context, path or mount.root, search, after)) as found:
                    async for item in found:
                        yield item
                        if isinstance(item, OutOfTime):
                            return
            except Unreachable as error:
                if path or len(self._databases) == 1:
                    raise
                yield Skipped(paths.show(mount.root), str(error))
            after = None

    async def rank(self, context: Context, path: TreePath, search: Search, query: Query, most: int) -> Ranking:
        search.beside_index = True
        ranking = await rank_lines(self.grep(context, path, search, None), query, self.words, most)
        for mount in [self._route(path)] if path else self._searched:
            if isinstance(mount, Indexed):
                own = await mount.rank(context, path or mount.root, search, query, most)
                ranking = merged(own, ranking, self.words)
        return ranking

    def _route(self, path: TreePath) -> Mount:
        if mount := self._mounts.get(path[:1]) or self._mounts.get(()):
            return mount
        names = [root[0] for root in self._mounts]
        raise TenfoldError(f"No {paths.show(path[:1])}.{did_you_mean(path[0], names, '/') or ' List / first.'}")


def unchangeable(path: TreePath) -> TenfoldError:
    if path[:1] == ("runs",):
        return TenfoldError(
            "A run cannot be changed or withdrawn. If it is a mistake, ask the user to have it rejected."
        )
    return TenfoldError(
        f"{paths.show(path)} cannot be changed. Files go under /workspace/, and documents under /drafts/."
    )
