"""Delete sessions with their spills, when asked or once they have been idle for too long."""

import time

from tenfold.app.protected_paths import ProtectedPaths
from tenfold.store.sessions import SessionRecord, Store

DAY = 86_400
PRUNE_EVERY_SECONDS = 3600


class Retention:
    def __init__(self, store: Store, paths: ProtectedPaths, days: float | None) -> None:
        self._store, self._paths, self._days = store, paths, days
        self._pruned = 0.0

    async def delete(self, record: SessionRecord) -> None:
        self._paths.workspace(record.user.name).delete_spills(record.id)
        await self._store.delete(record.id)

    async def apply(self) -> None:
        """Delete the sessions that have been idle for too long. It looks at most once an hour."""
        if self._days and time.time() > self._pruned + PRUNE_EVERY_SECONDS:
            self._pruned = time.time()
            since = self._pruned - self._days * DAY
            for record in await self._store.sessions(idle_since=since):
                if await self._store.delete(record.id, if_idle_since=since):  # it may have been taken up meanwhile
                    self._paths.workspace(record.user.name).delete_spills(record.id)
            await self._store.forget_reads(since)
