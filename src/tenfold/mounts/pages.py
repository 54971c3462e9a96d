"""A mount whose files are texts that it writes when asked."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from tenfold.errors import TenfoldError, did_you_mean
from tenfold.tree import paths
from tenfold.tree.context import Context
from tenfold.tree.glob import Glob
from tenfold.tree.mount import Mount
from tenfold.tree.paths import TreePath
from tenfold.tree.pattern import split_lines
from tenfold.tree.results import Document, Item, Listing
from tenfold.tree.search import Found, OutOfTime, Position, Search, Skipped, in_thread


@dataclass(frozen=True, slots=True)
class Page:
    path: TreePath
    label: str
    text: Callable[[], str]


@dataclass(frozen=True, slots=True)
class Shelf:
    pages: Sequence[Page]
    skipped: Sequence[Skipped] = ()

    def under(self, path: TreePath) -> list[Page]:
        return sorted((page for page in self.pages if page.path[: len(path)] == path), key=lambda page: page.path)


class Pages(Mount, ABC):
    """A listing goes to any depth, since there is little in it."""

    @abstractmethod
    async def shelf(self, context: Context, path: TreePath) -> Shelf:
        """At least the pages at and under `path`."""

    async def list_page(self, context: Context, path: TreePath, glob: Glob | None, after: str, limit: int) -> Listing:
        shelf, pages = await self._existing(context, path)
        items = (Item(paths.show(page.path), page.label) for page in pages if not glob or glob.matches(page.path))
        return Listing.of(items, after, " ".join(f"Not listed ({each.why}): {each.what}." for each in shelf.skipped))

    async def read_document(self, context: Context, path: TreePath, line: int) -> Document:
        _, pages = await self._existing(context, path)
        if not pages or pages[0].path != path:
            raise TenfoldError(f"{paths.show(path)} is a folder. List it.")
        return Document(pages[0].text())

    async def grep(
        self, context: Context, path: TreePath, search: Search, after: Position | None
    ) -> AsyncGenerator[Found]:
        def found() -> Iterator[Found]:
            for page in pages:
                if (not after or page.path >= after.path) and search.selects(page.path):
                    yield from search.scan(split_lines(page.text()), page.path, after)
                    if search.out_of_time():
                        yield OutOfTime(Position(page.path))

        shelf, pages = await self._existing(context, path)
        for skipped in shelf.skipped:
            yield skipped
        async with aclosing(in_thread(found())) as items:
            async for item in items:
                yield item

    async def _existing(self, context: Context, path: TreePath) -> tuple[Shelf, Sequence[Page]]:
        shelf = await self.shelf(context, path)
        if (pages := shelf.under(path)) or path == self.root_path or shelf.skipped:
            return shelf, pages
        folder = paths.show((*self.root_path, ""))
        hint = did_you_mean("/".join(path[1:]), ("/".join(page.path[1:]) for page in shelf.pages), folder)
        raise TenfoldError(f"{paths.show(path)} is not there.{hint or f' List {paths.show(path[:-1])}.'}")
