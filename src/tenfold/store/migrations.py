"""The store's format, as the steps that build it. Never change a released step: add one."""

import sqlite3
from collections.abc import Sequence

from tenfold.errors import ConfigError

APPLICATION_ID = 0x54454E46  # "TENF"

# A store's format version is the number of these that have been applied to it.
MIGRATIONS: Sequence[Sequence[str]] = (
    (
        """CREATE TABLE sessions (
            id TEXT PRIMARY KEY,
            owner TEXT NOT NULL,  -- JSON: the user's name and attributes
            title TEXT NOT NULL,
            status TEXT NOT NULL,
            length INTEGER NOT NULL,
            created REAL NOT NULL,
            updated REAL NOT NULL
        )""",
        """CREATE TABLE entries (
            session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
            position INTEGER NOT NULL,
            at REAL NOT NULL,
            body TEXT NOT NULL,
            PRIMARY KEY (session, position)
        )""",
    ),
    (
        # A session that only calls tools has no log, and so no row in `sessions`.
        """CREATE TABLE reads (
            session TEXT NOT NULL,
            key TEXT NOT NULL,
            stamp TEXT NOT NULL,
            at REAL NOT NULL,
            PRIMARY KEY (session, key)
        )""",
    ),
    (
        """CREATE TABLE proposals (
            number INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            kind TEXT NOT NULL,  -- Run or Change
            owner TEXT NOT NULL,  -- JSON: the user's name
            state TEXT NOT NULL,  -- that of its last step
            holder TEXT NOT NULL,  -- the process that is carrying it out, if any
            body TEXT NOT NULL
        )""",
        "CREATE INDEX proposals_by_kind ON proposals (kind)",
        "CREATE INDEX proposals_by_owner ON proposals (kind, owner)",
        "CREATE INDEX proposals_by_state ON proposals (kind, state)",
        """CREATE TABLE steps (
            proposal INTEGER NOT NULL REFERENCES proposals,
            position INTEGER NOT NULL,
            body TEXT NOT NULL,
            PRIMARY KEY (proposal, position)
        )""",
        # What each is about: a change's paths, or a digest of a run's request.
        """CREATE TABLE subjects (
            subject TEXT NOT NULL,
            proposal INTEGER NOT NULL REFERENCES proposals,
            PRIMARY KEY (subject, proposal)
        )""",
        # So that a call that is made again finds what it did the first time.
        """CREATE TABLE calls (
            session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
            call TEXT NOT NULL,
            proposal INTEGER NOT NULL REFERENCES proposals,
            PRIMARY KEY (session, call)
        )""",
        # Those that the webhook has yet to be told of.
        "CREATE TABLE notices (proposal INTEGER PRIMARY KEY REFERENCES proposals, due REAL NOT NULL)",
    ),
)


def migrate(connection: sqlite3.Connection, name: str, migrations: Sequence[Sequence[str]] = MIGRATIONS) -> None:
    """Bring a new or older store up to date, all at once or not at all. Touch nothing that is not a store."""
    if _version(connection, name, len(migrations)) == len(migrations):
        return
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Asked again under the lock, since another process may have been first.
        for steps in migrations[_version(connection, name, len(migrations)) :]:
            for statement in steps:
                connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {len(migrations)}")


def _version(connection: sqlite3.Connection, name: str, newest: int) -> int:
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (application or version or tables):
        raise ConfigError(f"{name} is a database of something else, not a Tenfold store. Point `store` elsewhere.")
    if version > newest:
        raise ConfigError(f"The store {name} has format {version}, and this release reads up to {newest}. Upgrade.")
    return int(version)
