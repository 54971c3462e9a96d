"""Tell whoever is watching a session what happens between two entries of its log. None of it is stored."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tenfold.app.internals import Internals
from tenfold.store.backend import StoreError, rows

Update = dict[str, Any]

CHANNEL = "tenfold"
GATHER_SECONDS = 0.05
LONGEST_TEXT = 500  # Characters in one notice. Postgres takes at most 8,000 bytes.
MOST_UNREAD = 10_000


class LiveUpdates:
    """Carries updates from a job to its watchers, by Postgres's NOTIFY if there are workers.

    An empty update says that the store has changed.
    """

    def __init__(self, internals: Internals) -> None:
        self._backend, self._is_shared = internals.store_backend, internals.config.workers
        self._watchers: dict[str, set[asyncio.Queue[Update]]] = {}
        self._unsent: dict[str, list[Update]] = {}
        self._sending: asyncio.Task[None] | None = None

    def tell(self, session: str, **update: Any) -> None:
        if not self._is_shared:
            self._deliver(session, update)
            return
        unsent = self._unsent.setdefault(session, [])
        if unsent and unsent[-1].keys() == update.keys() and unsent[-1].get("at") == update.get("at"):
            earlier = unsent.pop()
            update |= {"text": earlier["text"] + update["text"]} if "text" in update else {}
        unsent.append(update)
        if not self._sending or self._sending.done():
            self._sending = asyncio.create_task(self._send())

    @contextmanager
    def watching(self, session: str) -> Iterator[asyncio.Queue[Update]]:
        self._watchers.setdefault(session, set()).add(queue := asyncio.Queue[Update](MOST_UNREAD))
        try:
            yield queue
        finally:
            self._watchers[session].discard(queue)
            if not self._watchers[session]:
                del self._watchers[session]

    async def listen(self) -> None:
        """Receive the workers' updates for ever. A watcher also polls the store, so a lost update only delays it."""
        while self._is_shared:
            import psycopg

            with suppress(psycopg.Error):
                conninfo = self._backend.conninfo  # type: ignore[attr-defined]
                async with await psycopg.AsyncConnection.connect(conninfo, autocommit=True) as connection:
                    await connection.execute(f"LISTEN {CHANNEL}")
                    async for notice in connection.notifies():
                        self._deliver(*json.loads(notice.payload))
            await asyncio.sleep(1)

    def _deliver(self, session: str, update: Update) -> None:
        for queue in self._watchers.get(session, ()):
            with suppress(asyncio.QueueFull):
                queue.put_nowait(update)

    async def _send(self) -> None:
        while self._unsent:
            await asyncio.sleep(GATHER_SECONDS)
            unsent, self._unsent = self._unsent, {}
            pieces = (
                (session, piece) for session, each in unsent.items() for update in each for piece in _pieces(update)
            )
            # Postgres drops a notice that repeats another in its transaction, so each has a number.
            notices = [json.dumps([session, piece | {"n": n}]) for n, (session, piece) in enumerate(pieces)]
            notify = f"SELECT pg_notify('{CHANNEL}', each) FROM unnest(?::text[]) each"
            with suppress(StoreError):
                await rows(self._backend, notify, notices)


def _pieces(update: Update) -> list[Update]:
    """Split an update whose text is too long for one notice."""
    text = update.get("text", "")
    return [update | {"text": text[at : at + LONGEST_TEXT]} for at in range(0, len(text), LONGEST_TEXT)] or [update]
