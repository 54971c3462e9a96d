"""The options that commands share, and the running of a command's coroutine."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from tenfold.runtime import Runtime

Config = Annotated[Path | None, Option("--config", metavar="FILE", help="The config. Default: tenfold.toml.")]
Db = Annotated[str | None, Option("--db", metavar="URL_OR_FILE", help="One database, with no config.")]
User = Annotated[str | None, Option("--user", metavar="NAME", help="Act as this user, not as the operator.")]
SessionId = Annotated[str | None, Option("--session", metavar="ID", help="Continue this session, or start it.")]
Model = Annotated[str | None, Option("--model", metavar="PROVIDER:MODEL", help="Default: by the API key that is set.")]
Profile = Annotated[
    str | None, Option("--profile", metavar="NAME", help="business (the default), analyst, knowledge or coding.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def typed_text(argument: str) -> str:
    """Under an ASCII locale, Python leaves an argument's UTF-8 undecoded."""
    return argument.encode(errors="surrogateescape").decode(errors="surrogateescape")


@contextmanager
def running(runtime: Runtime, *, connect: bool = True) -> Iterator[asyncio.Runner]:
    """One event loop for the whole command, which may wait on the keyboard between its runs."""
    with asyncio.Runner() as runner:
        try:
            if connect:
                runner.run(runtime.open())
            yield runner
        finally:
            runner.run(runtime.close())
