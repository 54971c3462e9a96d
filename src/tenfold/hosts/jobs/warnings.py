"""Mistakes in a deployment that would otherwise show as nothing but silence."""

from tenfold.runtime import Runtime
from tenfold.store.backend import rows
from tenfold.store.sqlite import SqliteBackend


async def store_warnings(runtime: Runtime) -> list[str]:
    if isinstance(backend := runtime.store.backend, SqliteBackend):
        return []
    from tenfold.store.postgres import IS_ALIVE

    warnings = []
    if (runtime.home.folder / "state.db").exists() and not await rows(backend, "SELECT 1 FROM sessions LIMIT 1"):
        warnings.append("The store has no session, and there is a SQLite one. To keep that, run `tenfold store move`.")
    if runtime.config.workers and not await rows(backend, f"SELECT 1 FROM holders WHERE {IS_ALIVE} LIMIT 1"):
        warnings.append("No worker is running, so questions and approved runs wait. Start `tenfold worker`.")
    return warnings
