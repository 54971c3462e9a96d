"""The base class of mounts whose files are generated when they are read."""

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
class PageSet:
    pages: Sequence[Page]
    skipped: Sequence[Skipped] = ()


class PageMount(Mount, ABC):
    """Its listings go to any depth, since such a mount is small."""

    @abstractmethod
    async def pages_at(self, context: Context, path: TreePath) -> PageSet:
        """Give the pages at and under `path`. Others may come with them."""

    async def list_page(self, context: Context, path: TreePath, glob: Glob | None, after: str, limit: int) -> Listing:
        page_set, pages = await self._existing(context, path)
        items = (Item(paths.show(page.path), page.label) for page in pages if not glob or glob.matches(page.path))
        return Listing.of(items, after, " ".join(f"Not listed ({each.why}): {each.what}." for each in page_set.skipped))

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

        page_set, pages = await self._existing(context, path)
        for skipped in page_set.skipped:
            yield skipped
        async with aclosing(in_thread(found())) as items:
            async for item in items:
                yield item

    async def _existing(self, context: Context, path: TreePath) -> tuple[PageSet, Sequence[Page]]:
        page_set = await self.pages_at(context, path)
        pages = sorted((page for page in page_set.pages if page.path[: len(path)] == path), key=lambda page: page.path)
        if pages or path == self.root_path or page_set.skipped:
            return page_set, pages
        folder = paths.show((*self.root_path, ""))
        hint = did_you_mean("/".join(path[1:]), ("/".join(page.path[1:]) for page in page_set.pages), folder)
        raise TenfoldError(f"{paths.show(path)} is not there.{hint or f' List {paths.show(path[:-1])}.'}")
