"""tenfold serve and tenfold worker."""

import asyncio
import os
import signal
import sys
import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from tenfold import Tenfold
from tenfold.app.internals import Internals
from tenfold.errors import ConfigError
from tenfold.hosts.cli import options

if TYPE_CHECKING:
    from tenfold.hosts.jobs.worker import Worker

Address = Annotated[str, typer.Option("--host", metavar="ADDRESS", help="The address to listen on.")]
Plain = Annotated[
    bool, typer.Option("--plain-logs", help="Log whole messages, which may quote data, in place of JSON.")
]

STALE_SECONDS = 10


def serve(
    port: Annotated[int, typer.Option(min=0, max=65_535)] = 8700,
    host: Address = "127.0.0.1",
    plain_logs: Plain = False,
    config: options.Config = None,
    db: options.Db = None,
    model: options.Model = None,
    profile: options.Profile = None,
) -> None:
    """Serve the web app, the API and the bots."""
    from tenfold.hosts.jobs import telemetry
    from tenfold.hosts.server.app import serve as serve_app

    app = Tenfold(config, db=db, model=model, profile=profile)
    internals = Internals(app)
    if not internals.config.workers:
        internals.check_model()
    with options.running(app) as runner:
        telemetry.start(plain=plain_logs)
        runner.run(options.until_told_to_end(serve_app(app, host, port)))


def worker(
    jobs: Annotated[int, typer.Option(min=1, metavar="N", help="The most turns at once, and as many runs.")] = 100,
    drain: Annotated[int, typer.Option(min=0, metavar="SECONDS", help="For its jobs to end, after SIGTERM.")] = 25,
    port: Annotated[int | None, typer.Option(min=0, max=65_535, help="For /healthz. Default: none.")] = None,
    host: Address = "127.0.0.1",
    plain_logs: Plain = False,
    config: options.Config = None,
    model: options.Model = None,
    profile: options.Profile = None,
) -> None:
    """Do a share of the turns, approved runs and syncs of the servers on a Postgres store."""
    app = Tenfold(config, model=model, profile=profile)
    internals = Internals(app)
    if not internals.config.workers:
        raise ConfigError("Put workers = true in the config, with a store on Postgres.")
    try:
        from tenfold.hosts.jobs import telemetry
        from tenfold.hosts.jobs.worker import Worker
        from tenfold.store.postgres import Fenced
    except ImportError:
        raise ConfigError(
            "A worker needs Tenfold's `workers` extra: in a checkout, pip install '.[workers]'."
        ) from None

    async def work() -> None:
        own, told_to_end = Worker(app, jobs), asyncio.Event()
        for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(ending, told_to_end.set)
        if port is not None:
            await _answer_health_checks(internals, own, host, port)
        try:
            await own.work(told_to_end, drain)
        except* Fenced:
            telemetry.event("worker taken for dead, and starting again")
            os.execv(sys.executable, [sys.executable, "-P", "-m", "tenfold", *sys.argv[1:]])

    internals.check_model()
    with options.running(app) as runner:
        telemetry.start(plain=plain_logs)
        runner.run(work())


async def _answer_health_checks(internals: Internals, own: "Worker", host: str, port: int) -> None:
    from tenfold.hosts.jobs.health import Health
    from tenfold.hosts.listening import listen

    internals.home.create()
    health = Health(internals)

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, asyncio.LimitOverrunError), closing(writer):
            await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 5)
            is_well = time.monotonic() < own.swept + STALE_SECONDS and not await health.fault()
            status = b"200 OK" if is_well else b"503 Service Unavailable"
            writer.write(b"HTTP/1.1 %b\r\ncontent-length: 0\r\nconnection: close\r\n\r\n" % status)

    await asyncio.start_server(answer, sock=listen(host, port)[0])
