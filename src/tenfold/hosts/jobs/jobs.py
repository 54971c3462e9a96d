"""What is due, and the doing of it. The store alone says what is due, so a job is only a name, safe to repeat."""

import asyncio
import time
from collections import Counter
from dataclasses import asdict
from typing import NamedTuple

from tenfold.app.runtime import Runtime
from tenfold.errors import TenfoldError
from tenfold.hosts.jobs import telemetry
from tenfold.hosts.jobs.live import Live
from tenfold.hosts.jobs.turns import Turn
from tenfold.processes import stoppable
from tenfold.proposals.records import Run

SWEEP_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 16


class Job(NamedTuple):
    kind: str  # turn, run or sync
    subject: str = ""


class Jobs:
    def __init__(self, runtime: Runtime, live: Live) -> None:
        self.is_draining = False
        self._runtime, self._live = runtime, live
        self._turns: dict[str, Turn] = {}
        self._failures = Counter[Job]()

    async def sweep(self) -> list[Job]:
        """Pass on any interrupts, and give the jobs that are due, with those that are being done."""
        runtime = self._runtime
        for session, number in await runtime.storage.chats.to_stop() if self._turns else ():
            if (turn := self._turns.get(session)) and turn.message.number == number:
                turn.interrupt()
        runs = await runtime.storage.ledger.find(Run, states=("approved", "running"))  # which also finds the abandoned
        await runtime.storage.chats.wake()
        jobs = [Job("run", run.id) for run in reversed(runs) if run.state == "approved"]
        jobs += (Job("turn", session) for session in await runtime.storage.chats.due())
        return [*jobs, *[Job("sync")] * await is_sync_due(runtime)]

    async def do(self, job: Job) -> None:
        """If it fails, it is still due."""
        attributes = {"tenfold.subject": job.subject}
        try:
            with telemetry.tracer.start_as_current_span(
                job.kind, attributes=attributes, record_exception=False, set_status_on_exception=False
            ):
                await {"turn": self._answer, "run": self._run, "sync": self._sync}[job.kind](job.subject)
        except Exception:
            telemetry.log.exception("A job failed, and will be tried again", extra={"fields": job._asdict()})
            await asyncio.sleep(min(2 ** self._failures[job], LONGEST_PAUSE_SECONDS))
            self._failures[job] += 1
        else:
            del self._failures[job]

    async def _answer(self, session: str) -> None:
        chat = await self._runtime.storage.chats.get(session)
        while chat and not self.is_draining and (messages := await self._runtime.storage.chats.messages(session)):
            self._turns[session] = turn = Turn(self._runtime, self._live, chat, messages[0])
            try:
                await turn.take()
            finally:
                del self._turns[session]
                self._live.tell(session)

    async def _run(self, id: str) -> None:
        if (run := await self._runtime.review.runs.get(id)).state == "approved":
            await self._runtime.review.runner.start(run)
            telemetry.event(
                "run ended", run=id, workflow=run.workflow, state=(await self._runtime.review.runs.get(id)).state
            )

    async def _sync(self, _: str) -> None:
        runtime = self._runtime
        if await is_sync_due(runtime):
            asked = await runtime.storage.settings.get("sync asked")
            try:
                outcomes = [*map(asdict, await stoppable(runtime.knowledge.sync_until))]
            except TenfoldError as error:
                outcomes = [{"id": "", "error": str(error)}]
            for each in outcomes:
                each["skipped"] = dict([*each.get("skipped", {}).items()][:100])
            await runtime.storage.settings.put("sync outcomes", outcomes)
            await runtime.storage.settings.put("sync done", {"asked": asked, "at": time.time()})
            telemetry.event("sync ended", sources=len(outcomes), failed=sum(bool(each["error"]) for each in outcomes))


async def is_sync_due(runtime: Runtime) -> bool:
    done, minutes = await runtime.storage.settings.get("sync done", {}), runtime.config.knowledge.sync_minutes
    is_old = minutes and time.time() > done.get("at", 0) + minutes * 60
    return bool(is_old) or await runtime.storage.settings.get("sync asked") != done.get("asked")
