"""A session whose model is the host's. Each call is logged, and has its user's rights as they are then."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from tenfold import Tenfold
from tenfold.app.internals import Internals
from tenfold.app.session_log import SessionLog
from tenfold.engine import Call, Progress, Result
from tenfold.engine.entries import HostCall
from tenfold.errors import TenfoldError
from tenfold.mounts.runs import result_of
from tenfold.processes import to_the_end
from tenfold.proposals.records import OPERATOR, Run, new_id
from tenfold.proposals.runs.action import CannotStart
from tenfold.tree.context import Context

CANCELLED = Result.of("The host cancelled this call.", is_error=True)
DECISION = "(a person's decision)"
NO_DECISION = "(the host gave no decision)"


class HostedSession:
    def __init__(self, app: Tenfold, id: str | None, user: str | None, title: str) -> None:
        self._app, self._internals, self._title = app, Internals(app), title
        self._log = SessionLog(self._internals.store, id, user)
        self._session = self._internals.session_on(self._log)

    async def logged_call(
        self, name: str, arguments: Mapping[str, object], report: Callable[[Progress], None]
    ) -> Result:
        tools, context = self._internals.toolbox, replace(await self._context(), report=report)
        has_effects = tools.effect(context, name, {**arguments}) != "none"
        return await self._logged(
            context, name, arguments, has_effects, lambda keyed: tools.call(keyed, name, arguments)
        )

    async def own_run(self, id: str) -> Run:
        context, run = await self._context(), await self._app.runs.get(id)
        if not self._internals.ledger.is_own(run, context.user):
            raise TenfoldError(f"No run {run.id}.")
        return run

    async def decide(self, id: str, approves: bool | None, reason: str) -> Result:
        """Record what the person at the host decided, and give the run's result. With None, only say how it stands."""
        runs, by = self._app.runs, self._log.owner.name or OPERATOR

        async def decide() -> Result:
            if (run := await self.own_run(id)).state == "waiting" and approves is not None:
                try:
                    run = await (runs.approve(id, by=by) if approves else runs.reject(id, reason, by=by))
                except CannotStart as error:
                    raise error.for_the_model() from None
                except TenfoldError:
                    if (run := await runs.get(id)).state in ("waiting", "unknown"):
                        raise  # else someone else decided first
            return result_of(await self._internals.runner.ended(run))

        context, decision = await self._context(), dict(run=id, approves=approves, reason=reason)
        name, fitted = NO_DECISION if approves is None else DECISION, self._internals.toolbox.fitted
        return await self._logged(context, name, decision, True, lambda _: fitted(context, "RunWorkflow", decide()))

    async def _context(self) -> Context:
        return await self._internals.context_of(self._session)

    async def _logged(
        self,
        context: Context,
        name: str,
        arguments: Mapping[str, object],
        has_effects: bool,
        work: Callable[[Context], Awaitable[Result]],
    ) -> Result:
        """Do the work, and log it as a call. A call that cannot be logged has no effect and gives no data."""
        call, internals = Call(new_id(), name, json.dumps(arguments, ensure_ascii=False)), self._internals

        async def log(result: Result | None) -> None:
            await self._log.append(None, HostCall(call, result), self._title)

        internals.home.create()
        await internals.retention.apply()
        try:
            if has_effects:
                await log(None)
            result = await work(replace(context, call=call.id if has_effects else None))
        except asyncio.CancelledError:
            await to_the_end(log(CANCELLED))
            raise
        try:
            await log(Result(result.content, result.is_error))
        except TenfoldError as error:
            if not has_effects:
                raise
            logging.getLogger("tenfold").error("%s The result of a call is missing from the log.", error)
        return result
