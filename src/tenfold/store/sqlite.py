"""Session logs in a SQLite file that several processes may share."""

import asyncio
import json
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tenfold.engine import Entry, Stopped, dumps, loads
from tenfold.engine.entries import HostCall, Started, UserMessage
from tenfold.errors import Conflict, TenfoldError
from tenfold.store.migrations import migrate
from tenfold.text import one_line, printable
from tenfold.tree.mount import User, Version

T = TypeVar("T")

BUSY_SECONDS = 30
UNFINISHED = "unfinished"  # a turn is running, or its process was killed
CHILD = "~"  # a subagent's session is its parent's id, this, and a key
FAMILY = "(session = ? OR (session > ? AND session < ?))"


def family(session: str) -> tuple[str, str, str]:
    """The values for FAMILY, which takes in a session and its subagents."""
    return session, session + CHILD, session + chr(ord(CHILD) + 1)


@dataclass(frozen=True, slots=True)
class SessionRecord:
    id: str
    user: User
    title: str
    status: str
    created: float
    updated: float


class Store:
    def __init__(self, file: Path) -> None:
        self.file = file
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, "tenfold-store")  # its own, so that slow searches delay no append

    async def append(self, session: str, position: int | None, entry: Entry, user: User, title: str = "") -> None:
        """Add an entry if the log is `position` long, or with None at its end. The first one makes the session."""
        body, now = dumps(entry), time.time()
        owner = json.dumps({"name": user.name, "attributes": dict(user.attributes)})
        title = printable(one_line(entry.text if isinstance(entry, UserMessage) else title, 80)).replace("\0", " ")
        precedes_effect = isinstance(entry, Started) or (isinstance(entry, HostCall) and not entry.result)
        status = entry.status if isinstance(entry, Stopped) else UNFINISHED
        status = "done" if isinstance(entry, HostCall) and entry.result else status

        def work(connection: sqlite3.Connection) -> None:
            # Every commit survives a kill. One that precedes an effect must survive a power cut too.
            connection.execute(f"PRAGMA synchronous = {'FULL' if precedes_effect else 'NORMAL'}")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                if not position:
                    connection.execute("INSERT OR IGNORE INTO sessions VALUES (?, '', '', '', 0, ?, 0)", (session, now))
                moved = connection.execute(
                    "UPDATE sessions SET length = length + 1, updated = ?, status = ?, owner = ?,"
                    " title = iif(title = '', ?, title) WHERE id = ? AND length = coalesce(?, length) RETURNING length",
                    (now, status, owner, title, session, position),
                ).fetchall()
                if not moved:
                    raise Conflict(f"Session {session} was continued or deleted elsewhere, so this process stopped.")
                connection.execute("INSERT INTO entries VALUES (?, ?, ?, ?)", (session, moved[0][0] - 1, now, body))

        await self.run(work)

    async def log(self, session: str) -> list[Entry]:
        def work(connection: sqlite3.Connection) -> list[Entry]:
            bodies = connection.execute("SELECT body FROM entries WHERE session = ? ORDER BY position", (session,))
            try:
                return [loads(body) for (body,) in bodies]
            except ValueError as error:
                raise TenfoldError(f"The log of session {session} cannot be read: {error}.") from None

        return await self.run(work) if self.file.exists() else []

    async def session(self, session: str) -> SessionRecord | None:
        return next(iter(await self._records("id = ?", session)), None)

    async def sessions(self, *, idle_since: float = float("inf")) -> list[SessionRecord]:
        """Newest first."""
        return await self._records("updated < ?", idle_since)

    async def delete(self, session: str) -> None:
        def work(connection: sqlite3.Connection) -> None:
            connection.execute(f"DELETE FROM reads WHERE {FAMILY}", family(session))
            connection.execute(f"DELETE FROM sessions WHERE {FAMILY.replace('session', 'id')}", family(session))
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # or its text would linger there

        await self.run(work)

    async def stamp(self, session: str, key: str) -> str | None:
        """What `key` held when the session last read it."""
        if not self.file.exists():
            return None
        select = "SELECT stamp FROM reads WHERE session = ? AND key = ?"
        row = await self.run(lambda connection: connection.execute(select, (session, key)).fetchone())
        return row[0] if row else None

    async def record_read(self, session: str, version: Version) -> None:
        values = (session, version.key, version.stamp, time.time())
        await self.run(lambda connection: connection.execute("REPLACE INTO reads VALUES (?, ?, ?, ?)", values).close())

    async def forget_reads(self, before: float) -> None:
        """Those of sessions that have no log."""
        delete = "DELETE FROM reads WHERE at < ? AND session NOT IN (SELECT id FROM sessions)"
        if self.file.exists():
            await self.run(lambda connection: connection.execute(delete, (before,)).close())

    async def check(self) -> None:
        """Open it for writing, making it if need be."""
        await self.run(lambda connection: connection.executescript("BEGIN IMMEDIATE; ROLLBACK"))

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    async def _records(self, condition: str, value: object) -> list[SessionRecord]:
        if not self.file.exists():
            return []
        select = (
            f"SELECT id, owner, title, status, created, updated FROM sessions WHERE {condition} ORDER BY updated DESC"
        )
        rows = await self.run(lambda connection: connection.execute(select, (value,)).fetchall())
        return [SessionRecord(id, User(**json.loads(owner)), *rest) for id, owner, *rest in rows]

    async def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def locked() -> T:
            with self._lock:
                try:
                    self._connection = self._connection or self._open()
                    return work(self._connection)
                except (sqlite3.Error, OSError) as error:
                    cause = error.strerror if isinstance(error, OSError) else error
                    raise TenfoldError(f"Cannot use the store {self.file}: {cause}.") from None

        return await asyncio.get_running_loop().run_in_executor(self._thread, locked)

    def _open(self) -> sqlite3.Connection:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        if not self.file.exists():
            self.file.touch(0o600)  # it will hold the business's data
        connection = sqlite3.connect(self.file, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            migrate(connection, str(self.file))
            _use_write_ahead_log(connection)
            connection.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
        except BaseException:
            connection.close()
            raise
        return connection


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Changing the mode does not wait for a lock as other statements do, and processes may start together."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
