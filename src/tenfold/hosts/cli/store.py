"""tenfold store move: from SQLite to Postgres."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from tenfold.errors import ConfigError
from tenfold.hosts.cli import options
from tenfold.runtime import Runtime
from tenfold.store.sqlite import SqliteBackend
from tenfold.text import count

cli = typer.Typer(no_args_is_help=True, help="Look after the store of sessions, runs, changes and users.")


@cli.command()
def move(
    file: Annotated[Path | None, typer.Argument(help="Default: state.db in the home folder.")] = None,
    config: options.Config = None,
) -> None:
    """Copy a SQLite store, whole, into the empty one on Postgres that the config now names."""
    from tenfold.store import moving
    from tenfold.store.postgres import PostgresBackend

    runtime = Runtime(config, None)
    if not isinstance(target := runtime.store.backend, PostgresBackend):
        raise ConfigError("First set `store` in the config to the URL of the Postgres database.")
    home = runtime.home
    with closing(SqliteBackend(file or home.folder / "state.db", home.locks, home.create)) as source:
        counts = options.run_once(runtime, moving.move(source, target))
    sessions, users = count(counts["sessions"], "session"), count(counts["users"], "user")
    print(f"Moved {sessions}, {counts['proposals']:,} runs and changes, and {users} to {target}.")
