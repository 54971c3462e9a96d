"""The one way that a workflow comes to run.

    waiting → rejected
            → approved → running → done, failed or unknown

The workflow is imported and its arguments are checked first. Then `running` is put on disk, by the one process that
wins that step, and only then is the function called. So it is never called twice, whoever is killed when.
"""

import asyncio
import hashlib
import json
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

from tenfold.engine import Progress
from tenfold.errors import TenfoldError
from tenfold.processes import to_the_end
from tenfold.proposals.ledger import Ledger, Moved, author_of, origin, undecided
from tenfold.proposals.records import Change, Run, Step
from tenfold.proposals.runs.action import Actions, Ending, Part, Ready
from tenfold.text import count
from tenfold.tree.context import Context, User
from tenfold.tree.spill import save, view
from tenfold.tree.workspace import ROOT

EXEMPT = "auto_approve"
RESULTS = (*ROOT, "results")
OUTLINE_TOKENS = 500
POLL_SECONDS = 0.1
UNDER_WAY = ("approved", "running")


class Runner:
    """`context_of` gives a user's context, for work that belongs to no session."""

    def __init__(self, actions: Actions, ledger: Ledger, context_of: Callable[[str, User], Context]) -> None:
        self._actions = actions
        self._ledger = ledger
        self._context_of = context_of

    async def request(self, context: Context, name: str, arguments: Mapping[str, Any]) -> Run:
        """The run that this call stands for, once it is waiting or has ended."""
        run = await self._ledger.made_by(Run, context) or await self._new(context, name, arguments)
        if run.state in UNDER_WAY:
            context.report(Progress(f"Run {run.id} is under way already."))
        return await self.ended(run)

    async def unless_approved(
        self,
        context: Context,
        name: str,
        arguments: Mapping[str, Any],
        seconds: float,
        is_exempt: Callable[[], Awaitable[bool]] | None = None,
    ) -> Run | None:
        """For a tool's call that is safe to repeat. None means go ahead: it was approved within `seconds`.

        Failing that, `is_exempt` may let it go ahead, unless this very call has been put to a person already.
        """
        if not await self._ledger.made_by(Run, context):
            async with self._actions.ready(name, arguments) as ready:
                subject, carried_out = _subject(context.user, ready), ("done", "failed", "unknown")
            for earlier in await self._ledger.find(Run, under=subject, states=carried_out, limit=1):
                if earlier.steps[1].at.timestamp() > time.time() - seconds:
                    return None
            if is_exempt and await is_exempt():
                return None
        run = await self.request(context, name, arguments)
        return None if run.state == "unknown" else run

    async def ended(self, run: Run) -> Run:
        while run.state in UNDER_WAY:
            await asyncio.sleep(POLL_SECONDS)
            run = await self._ledger.get(Run, run.id)
        return run

    async def approve(self, run: Run, by: str, *, later: bool = False) -> Run:
        """With `later`, it is left for `start`."""
        async with self._ready(undecided(run)) as ready:
            with nullcontext("") if later else self._ledger.holding() as holder:
                try:
                    steps = [Step("approved", by), *([] if later else [Step("running")])]
                    run = await self._ledger.advance(run, *steps, holder=holder)
                except Moved:
                    undecided(await self._ledger.get(Run, run.id))
                    raise
                return run if later else await self._carry_out(run, ready)

    async def start(self, run: Run) -> None:
        """Of any number of processes that start an approved run, one runs it."""
        async with AsyncExitStack() as stack:
            with suppress(Moved):
                try:
                    ready = await stack.enter_async_context(self._ready(run))
                except TenfoldError as error:
                    await self._ledger.advance(run, Step("failed", note="It could not be started.", detail=str(error)))
                    return
                with self._ledger.holding() as holder:
                    await self._carry_out(await self._ledger.advance(run, Step("running"), holder=holder), ready)

    @asynccontextmanager
    async def _ready(self, run: Run) -> AsyncIterator[Ready]:
        async with self._actions.ready(run.workflow, run.arguments) as ready:
            if (ready.arguments, ready.action.risk) != (run.arguments, run.risk):
                raise TenfoldError(
                    f"The parameters or the risk of {run.workflow} have changed since run {run.id} was asked for, so "
                    "it was not run. Reject it, and have it asked for again."
                )
            yield ready

    async def unseen_by(self, run: Run) -> str:
        """A warning, if it waits and its user has changes that wait too."""
        changes = await self._ledger.own(Change, author_of(run), ["waiting"], limit=4) if run.state == "waiting" else []
        named = ", ".join(each.path for each in changes[:3]) + " and more" * (len(changes) > 3)
        return named and f"Unless they are published first, it will not see this user's changes to {named}."

    async def _new(self, context: Context, name: str, arguments: Mapping[str, Any]) -> Run:
        async with self._actions.ready(name, arguments) as ready:
            workflow, subject = ready.action, _subject(context.user, ready)
            if not workflow.is_exempt:  # a model whose host gave up waiting will ask again
                for running in await self._ledger.find(Run, under=subject, states=UNDER_WAY, limit=1):
                    return running
            # If it may have taken effect already, the same key lets the far side tell.
            ended = await self._ledger.find(Run, under=subject, states=("done", "unknown"), limit=1)
            unsure = [each for each in ended if each.state == "unknown"]
            run = Run(
                workflow=workflow.name,
                arguments=ready.arguments,
                risk=workflow.risk,
                idempotency_key=unsure[0].idempotency_key if unsure else str(uuid.uuid4()),
                repeats=unsure[0].id if unsure else None,
                **origin(context),
            )
            if not workflow.is_exempt:
                return await self._ledger.add(run, subject)
            with self._ledger.holding() as holder:
                run = replace(run, steps=(Step("approved", EXEMPT), Step("running")))
                return await self._carry_out(await self._ledger.add(run, subject, holder=holder), ready)

    async def _carry_out(self, run: Run, ready: Ready) -> Run:
        try:
            ending = await ready.call(run)
        except asyncio.CancelledError:
            with suppress(TenfoldError):
                await self._ledger.advance(run, Step("unknown", note="It was interrupted while it ran."))
            raise
        return await to_the_end(self._record(run, ending))

    async def _record(self, run: Run, ending: Ending) -> Run:
        context, texts = self._context_of(run.id, author_of(run)), [ending.step.note]
        room = (context.limits.tokens - 200) // max(1, sum(not part.ending for part in ending.parts))
        for number, part in enumerate(ending.parts, 1):
            name = run.id if len(ending.parts) == 1 else f"{run.id}-{number}"
            texts.append(await asyncio.to_thread(_shown, context, part, name, room))
        try:
            return await self._ledger.advance(run, replace(ending.step, note="\n".join(filter(None, texts))))
        except TenfoldError as error:
            ran = f"Run {run.id} ran and ended as {ending.step.state}, so do not repeat it."
            raise TenfoldError(f"{ran} That could not be recorded. {error}") from None


def _subject(user: User, ready: Ready) -> str:
    chosen = {each: ready.arguments[each] for each in ready.chosen}
    request = [user.name, user.attributes, ready.action.name, ready.action.risk, chosen]
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()


def _shown(context: Context, part: Part, name: str, tokens: int) -> str:
    with part.output as output:
        if part.ending:
            path, failure = save(context, output, (*RESULTS, name), part.ending)
            return f"[A file of {count(output.size, 'byte')}: {path or failure}]"
        shown = view(context, output, tokens, (*RESULTS, name), OUTLINE_TOKENS)
    return "\n".join(filter(None, (shown.text, shown.notice)))
