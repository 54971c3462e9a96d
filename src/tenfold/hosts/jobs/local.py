"""Do the jobs in the server's own process, where there are no workers."""

import asyncio
import fcntl
import logging
from contextlib import suppress
from functools import partial
from typing import IO

from tenfold.app.internals import Internals
from tenfold.config.home import Home
from tenfold.hosts.jobs.jobs import SWEEP_SECONDS, Job, Jobs

DRAIN_SECONDS = 25


async def work_here(internals: Internals, jobs: Jobs, nudge: asyncio.Event) -> None:
    """For ever. Of several servers on one home folder, one does it until it ends."""
    running: dict[Job, asyncio.Task[None]] = {}

    def ended(job: Job, _: object) -> None:
        del running[job]
        nudge.set()

    while not (lock := take_jobs_lock(internals.home)):
        await asyncio.sleep(1)
    with lock:
        try:
            while True:
                nudge.clear()
                try:
                    for job in await jobs.sweep():
                        if job not in running:
                            running[job] = asyncio.create_task(jobs.do(job))
                            running[job].add_done_callback(partial(ended, job))
                except Exception:
                    logging.getLogger("tenfold").exception("The store could not be swept")
                    await asyncio.sleep(1)
                with suppress(TimeoutError):
                    async with asyncio.timeout(SWEEP_SECONDS):
                        await nudge.wait()
        finally:
            await _stop(running)


def take_jobs_lock(home: Home) -> IO[str] | None:
    """None if a server is doing this home's jobs."""
    lock = (home.folder / "jobs.lock").open("w")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    return lock


async def _stop(running: dict[Job, asyncio.Task[None]]) -> None:
    """A turn goes on at the next start. A run cannot, so it is given time to end."""
    for job, task in running.items():
        if job.kind != "run":
            task.cancel()
    try:
        async with asyncio.timeout(DRAIN_SECONDS):
            await asyncio.gather(*running.values(), return_exceptions=True)
    except TimeoutError:
        logging.getLogger("tenfold").warning("A run was stopped before its end")
