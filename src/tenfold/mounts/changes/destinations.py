"""Choose where each change is published."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from tenfold.errors import ConfigError, TenfoldError
from tenfold.mounts.changes.documents import PublishedFolder
from tenfold.mounts.changes.row_sources import FunctionSource, Rows, UrlSource
from tenfold.mounts.changes.sources import DocumentSource, Publish, Source
from tenfold.mounts.database.access import Access
from tenfold.mounts.database.address import Address
from tenfold.mounts.database.mount import Closed, Database
from tenfold.records import Change
from tenfold.store.ledger import author_of
from tenfold.tree.mount import Context, User


@dataclass(frozen=True, slots=True)
class Destinations:
    databases: Mapping[str, Database]
    addresses: Mapping[str, Address]
    function: Publish | None
    documents: PublishedFolder
    context_of: Callable[[str, User], Context]

    async def source_of(self, change: Change) -> Source:
        if not change.database:
            return DocumentSource(self.documents)
        rows = await self._rows(change)
        if self.function:
            return FunctionSource(rows.access, rows.table, self.function)
        if address := self.addresses.get(change.database):
            return UrlSource(rows.access, rows.table, address)
        raise ConfigError(
            f"Tenfold has no way to write to this database. Set publish_url in [databases.{change.database}] of a "
            "config, or in Python give Tenfold a `publish` function."
        )

    async def is_outdated(self, change: Change) -> bool:
        """As far as the login that reads can tell."""
        with suppress(TenfoldError):
            if change.state == "waiting" and (change.key or not change.database):
                source = await self._rows(change) if change.database else DocumentSource(self.documents)
                return not await source.holds(change, change.key, change.base)
        return False

    async def _rows(self, change: Change) -> Rows:
        if not (database := self.databases.get(change.database or "")):
            raise ConfigError(f"The config has no database {change.database}.")
        try:
            catalog = await database.catalog()
            table = catalog[change.schema or "", change.table or ""]
        except Closed as closed:
            raise ConfigError(closed.why) from None
        except KeyError:
            raise TenfoldError(f"The table {change.table} has gone, or is hidden now.") from None
        return Rows(Access(database.backend, catalog, self.context_of(change.id, author_of(change))), table)
