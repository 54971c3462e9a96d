"""The store in a schema of a Postgres database, which many machines may share."""

import asyncio
import queue
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import psycopg

from tenfold.errors import ConfigError
from tenfold.store.backend import Sql, StoreError, T
from tenfold.store.migrations import MIGRATIONS, refuse_if_later

SCHEMA = "tenfold_store"
CONNECTIONS = 6
PATIENT_SECONDS = 30  # for a server that has been reached before, and may be restarting
BEAT_SECONDS = 1
LEASE_SECONDS = 5
IDLE_SECONDS = 3  # in a transaction. So a frozen process keeps no lock for longer.
_MIGRATING, _ALONE = 0x54454E46, 0x54454E47

# After a restart, the living are given time to connect again.
IS_ALIVE = (
    f"(seen > clock_timestamp() - interval '{LEASE_SECONDS} s'"
    f" OR pg_postmaster_start_time() > clock_timestamp() - interval '{LEASE_SECONDS} s')"
)


class Fenced(StoreError):
    """This process was taken for dead, and others have its work."""


@lru_cache(512)
def _translated(sql: str) -> str:
    """The hints for SQLite's planner are dropped."""
    sql = re.sub(r" NOT INDEXED|\+(?=owner)", "", sql).replace("now()", "date_part('epoch', clock_timestamp())")
    return sql.replace("%", "%%").replace("?", "%s")


class _Connection:
    def __init__(self, raw: psycopg.Connection[Any]) -> None:
        self.raw = raw

    def execute(self, sql: str, values: Sequence[Any] = (), /) -> Any:
        return self.raw.execute(_translated(sql), values)

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        self.raw.cursor().executemany(_translated(sql), rows)


class PostgresBackend:
    """Once `fence` is a held name, nothing is written unless that name is still in `holders`."""

    exists = True

    def __init__(self, conninfo: str, name: str) -> None:
        self.conninfo, self._name = conninfo, name
        self.fence = ""
        self._idle = queue.LifoQueue[_Connection]()
        self._threads = ThreadPoolExecutor(CONNECTIONS, "tenfold-store")
        self._is_migrated = False
        self._held: set[str] = set()
        self._beating: threading.Thread | None = None
        self._closed = threading.Event()

    def __str__(self) -> str:
        return self._name

    async def read(self, work: Callable[[Sql], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._patiently, work)

    async def write(self, work: Callable[[Sql], T], *, durable: bool = False, alone: bool = False) -> T:
        """Every commit is durable, or a failover could lose the end of a log that a client has seen."""
        opening = ["BEGIN", *[f"SELECT pg_advisory_xact_lock({_ALONE})"] * alone]
        opening += [f"SELECT FROM holders WHERE name = '{self.fence}' FOR KEY SHARE"] * bool(self.fence)

        def in_transaction(connection: Any) -> T:
            opened = connection.raw.execute("; ".join(opening), prepare=False)
            if self.fence and not opened.set_result(-1).rowcount:
                raise Fenced("This worker was taken for dead, so it may write nothing.")
            result = work(connection)
            try:
                connection.raw.execute("COMMIT")
            except psycopg.Error as error:
                raise self._failure(error) from None
            return result

        return await self.read(in_transaction)

    async def scrub(self) -> None:
        """That is the server's vacuum's to do."""

    @contextmanager
    def holding(self) -> Iterator[str]:
        self._held.add(name := secrets.token_hex(8))
        if not (self._beating and self._beating.is_alive()):
            self._closed.clear()
            self._beating = threading.Thread(target=self._beat, daemon=True)
            self._beating.start()
        try:
            yield name
        finally:
            self._held.discard(name)

    def hold(self, sql: Sql, name: str) -> None:
        sql.execute("INSERT INTO holders VALUES (?, clock_timestamp()) ON CONFLICT DO NOTHING", [name])

    def is_held(self, sql: Sql, name: str) -> bool:
        return bool(sql.execute(f"SELECT 1 FROM holders WHERE name = ? AND {IS_ALIVE}", [name]).fetchone())

    def close(self) -> None:
        self._closed.set()
        while not self._idle.empty():
            self._idle.get().raw.close()

    def _beat(self) -> None:
        """On a thread and a connection of its own, so that a busy process is not taken for a dead one."""
        while not self._closed.is_set():
            with suppress(psycopg.Error), self._connect() as connection:
                while not self._closed.is_set():
                    if names := [*self._held]:
                        connection.execute("UPDATE holders SET seen = clock_timestamp() WHERE name = ANY(%s)", [names])
                    self._closed.wait(BEAT_SECONDS)
            self._closed.wait(0.2)

    def _patiently(self, work: Callable[[Sql], T]) -> T:
        deadline = time.monotonic() + PATIENT_SECONDS * self._is_migrated
        while True:
            connection = None
            try:
                try:
                    connection = self._idle.get_nowait()
                except queue.Empty:
                    connection = _Connection(self._connect())
                if not self._is_migrated:
                    self._migrate(connection.raw)
                return work(connection)
            except psycopg.Error as error:
                if (connection and not connection.raw.broken) or time.monotonic() > deadline:
                    raise self._failure(error) from None
                time.sleep(0 if connection else 0.2)
            finally:
                if connection:
                    with suppress(psycopg.Error):
                        connection.raw.rollback()
                        self._idle.put(connection)

    def _connect(self) -> psycopg.Connection[Any]:
        settings: dict[str, Any] = dict(connect_timeout=5, tcp_user_timeout=15_000, keepalives_idle=5)
        connection = psycopg.connect(self.conninfo, autocommit=True, client_encoding="UTF8", **settings)
        connection.execute(f"SET search_path = {SCHEMA}; SET idle_in_transaction_session_timeout = '{IDLE_SECONDS}s'")
        return connection

    def _migrate(self, connection: psycopg.Connection[Any]) -> None:
        """Of processes that start together, one does it while the others wait."""
        if self._version(connection) < len(MIGRATIONS):
            connection.execute(f"SELECT pg_advisory_lock({_MIGRATING})")  # before BEGIN, which then sees their work
            try:
                with connection.transaction():
                    if not (version := self._version(connection)):
                        self._begin_schema(connection)
                    for statement in (each for steps in MIGRATIONS[version:] for each in steps):
                        connection.execute(_with_own_types(statement))
                    connection.execute("UPDATE format SET version = %s", [len(MIGRATIONS)])
            finally:
                connection.execute(f"SELECT pg_advisory_unlock({_MIGRATING})")
        self._is_migrated = True

    def _begin_schema(self, connection: psycopg.Connection[Any]) -> None:
        if connection.execute("SHOW server_encoding").fetchone() != ("UTF8",):
            raise ConfigError(f"The store {self} must be a database in UTF8.")
        if connection.execute(f"SELECT to_regnamespace('{SCHEMA}')").fetchone() == (None,):
            connection.execute(f"CREATE SCHEMA {SCHEMA}")
        connection.execute("CREATE TABLE format AS SELECT 0 AS version")
        connection.execute("CREATE TABLE holders (name text PRIMARY KEY, seen timestamptz NOT NULL)")

    def _version(self, connection: psycopg.Connection[Any]) -> int:
        if connection.execute(f"SELECT to_regclass('{SCHEMA}.format')").fetchone() == (None,):
            return 0
        [(version,)] = connection.execute("SELECT version FROM format")
        return refuse_if_later(version, str(self))

    def _failure(self, error: psycopg.Error) -> StoreError:
        """Without its detail, which may quote a row, or a malformed URL, which may hold the password."""
        cause = error.diag.message_primary or " ".join(str(error).split())
        cause = "its URL is malformed" if isinstance(error, psycopg.ProgrammingError) and not error.sqlstate else cause
        return StoreError(f"Cannot use the store {self}: {cause.rstrip('.')}.")


def _with_own_types(statement: str) -> str:
    """Text is compared by its bytes, as in SQLite."""
    statement = statement.replace("INTEGER PRIMARY KEY,", "INTEGER GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY,")
    types = {"INTEGER": "bigint", "REAL": "double precision", "TEXT": 'text COLLATE "C"'}
    return re.sub(r"\b(INTEGER|REAL|TEXT)\b", lambda name: types[name[0]], statement)
