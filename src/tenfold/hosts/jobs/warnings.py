"""Find the mistakes in a deployment that would otherwise show as nothing but silence."""

from tenfold.app.internals import Internals
from tenfold.errors import ConfigError
from tenfold.store.backend import rows
from tenfold.store.sqlite import SqliteBackend


async def check_store_for_workers(internals: Internals) -> None:
    """Refuse a pooler in transaction mode. The server's LISTEN and DBOS's migration lock each need a session."""
    if not internals.config.workers:
        return
    from tenfold.store.postgres import PostgresBackend

    if isinstance(backend := internals.store_backend, PostgresBackend) and await backend.shares_sessions():
        raise ConfigError(
            f"The store {backend} is behind a pooler in transaction mode, such as PgBouncer, and workers need LISTEN "
            "and session locks. Point `store` at Postgres itself or at a pool in session mode, or set workers = false."
        )


async def store_warnings(internals: Internals) -> list[str]:
    if isinstance(backend := internals.store_backend, SqliteBackend):
        return []
    from tenfold.store.postgres import IS_ALIVE

    warnings = []
    try:
        await check_store_for_workers(internals)
    except ConfigError as error:
        warnings.append(str(error))
    if (internals.home.folder / "state.db").exists() and not await rows(backend, "SELECT 1 FROM sessions LIMIT 1"):
        warnings.append("The store has no session, and there is a SQLite one. To keep that, run `tenfold store move`.")
    if internals.config.workers and not await rows(backend, f"SELECT 1 FROM holders WHERE {IS_ALIVE} LIMIT 1"):
        warnings.append("No worker is running, so questions and approved runs wait. Start `tenfold worker`.")
    return warnings
