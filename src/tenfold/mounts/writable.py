"""Turn Edit and Write on a program's own mount into proposals. Only a person's decision reaches its `write`."""

from collections.abc import AsyncGenerator

from tenfold.errors import TenfoldError
from tenfold.processes import call_program
from tenfold.proposals.changes.proposing import Proposer
from tenfold.proposals.changes.sources import whole_text
from tenfold.proposals.changes.texts import TextVersions
from tenfold.tree import paths
from tenfold.tree.context import Context
from tenfold.tree.glob import Glob
from tenfold.tree.mount import Mount
from tenfold.tree.paths import TreePath
from tenfold.tree.results import Document, Item, Listing
from tenfold.tree.search import Found, Position, Search


class WithProposals(Mount):
    """The same mount, in which a user also reads their own unpublished versions."""

    def __init__(self, mount: Mount, proposer: Proposer) -> None:
        self.root, self.is_searched = mount.root, mount.is_searched
        self._mount = mount
        self._versions = TextVersions(proposer, lambda context, path: whole_text(mount, context, path), mount.root)

    async def open(self) -> None:
        await call_program(self._mount.open)

    async def close(self) -> None:
        await call_program(self._mount.close)

    async def summary(self, context: Context) -> Item | None:
        return await self._mount.summary(context)

    async def prompt_map(self, context: Context, tokens: int) -> str:
        text = await self._mount.prompt_map(context, tokens)
        return text and f"{text} Changes there are proposals."

    async def readme_section(self, context: Context) -> str:
        return await self._mount.readme_section(context)

    async def list_page(self, context: Context, path: TreePath, glob: Glob | None, after: str, limit: int) -> Listing:
        return await self._mount.list_page(context, path, glob, after, limit)

    async def read_document(self, context: Context, path: TreePath, line: int) -> Document:
        document = await self._versions.document(context, path)
        return document or await self._mount.read_document(context, path, line)

    def grep(self, context: Context, path: TreePath, search: Search, after: Position | None) -> AsyncGenerator[Found]:
        return self._mount.grep(context, path, search, after)

    async def handle_edit(self, context: Context, path: TreePath, old: str, new: str) -> str:
        return await self._versions.edit(context, _file(path), old, new)

    async def handle_write(self, context: Context, path: TreePath, content: str) -> str:
        return await self._versions.write(context, _file(path), content, may_replace=True)


def _file(path: TreePath) -> TreePath:
    if len(path) == 1:
        raise TenfoldError(f"{paths.show(path)} is a folder. Name a file in it.")
    return path
