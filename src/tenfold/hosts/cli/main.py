"""The list of commands, and the turning of errors into one message and an exit code."""

import io
import logging
import os
import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from tenfold.errors import ConfigError, TenfoldError
from tenfold.hosts.cli import (
    ask,
    changes,
    chat,
    demo,
    doctor,
    evaluate,
    init,
    mcp,
    runs,
    serve,
    sessions,
    store,
    sync,
    tool,
    users,
)
from tenfold.hosts.cli.terminal import tame

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (demo.demo, init.init, doctor.doctor, ask.ask, chat.chat, tool.tool, sync.sync, mcp.mcp):
    cli.command()(command)
cli.command()(serve.serve)
cli.command()(serve.worker)
cli.command("eval")(evaluate.evaluate)
cli.add_typer(users.cli, name="users")
cli.add_typer(store.cli, name="store")
cli.add_typer(sessions.cli, name="sessions")
cli.add_typer(changes.cli, name="changes")
cli.add_typer(runs.cli, name="runs")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tenfold {version('tenfold')}")
        raise typer.Exit


@cli.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Show an AI agent your databases and files as one tree."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    for ending in (signal.SIGTERM, signal.SIGHUP):  # so that commands are stopped and tidied up after
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    logging.getLogger("mcp.client").addHandler(logging.NullHandler())  # it logs tracebacks for what we report in words
    try:
        cli(prog_name="tenfold")
    except TenfoldError as error:
        print(f"tenfold: {tame(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ConfigError) else 1)
    except BrokenPipeError:  # as in `tenfold sessions list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        print(f"tenfold: {error}", file=sys.stderr)
        sys.exit(1)
