"""/README.md: what is mounted, with the operator's notes."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass

from tenfold.errors import TenfoldError
from tenfold.tree.glob import Glob
from tenfold.tree.mount import Context, Document, Found, Item, Listing, Position, Search
from tenfold.tree.paths import TreePath

LAYOUT = """\
# This tree

- /TABLE/ is a table or view. Its _schema.md has the SQL name, columns, keys and links.
- /TABLE/KEY is a row (/TABLE/7,2 for a key of two columns), and /TABLE/KEY/COLUMN is one field, whole.
- /TABLE/_rows.tsv holds the rows where there is no key.
- /workspace/ holds real files, such as saved query results. It is listed once it has any.
"""


@dataclass(frozen=True, slots=True)
class Readme:
    """`sections` gives the part about each database."""

    sections: Callable[[Context], Awaitable[list[str]]]
    root: TreePath = ("README.md",)

    async def summary(self, context: Context) -> Item:
        return Item("/README.md", "what is here, with notes")

    async def list(self, context: Context, path: TreePath, glob: Glob | None, after: str, limit: int) -> Listing:
        raise TenfoldError("/README.md is a file. Read it.")

    async def read(self, context: Context, path: TreePath, line: int) -> Document:
        return Document(await self._text(context, path))

    async def grep(
        self, context: Context, path: TreePath, search: Search, after: Position | None
    ) -> AsyncGenerator[Found]:
        for line in search.scan((await self._text(context, path)).split("\n"), path, after):
            yield line

    async def _text(self, context: Context, path: TreePath) -> str:
        if path != self.root:
            raise TenfoldError("/README.md is a file, with nothing under it.")
        return "\n".join([LAYOUT, *await self.sections(context)]).rstrip()
