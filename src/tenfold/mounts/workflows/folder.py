"""The workflows in the operator's folder: what there is, and the calling of one."""

import asyncio
import logging
import math
import os
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from tenfold.errors import TenfoldError, did_you_mean
from tenfold.mounts.workflows.process import Child, Ended, Launcher
from tenfold.proposals import codec
from tenfold.proposals.records import Run, Step
from tenfold.proposals.runs.action import Action, CannotStart, Ending, Part, Ready, out_of_time
from tenfold.tree.folder import version
from tenfold.tree.spill import Output

IMPORT_SECONDS = 30
RETRY_SECONDS = 60  # a file that failed may have lacked only a package or a server
MOST_FOLDERS = 100
LARGEST_RESULT = 1 << 30


@dataclass(frozen=True, slots=True)
class Workflow(Action):
    file: str
    function: str


@dataclass(frozen=True, slots=True)
class Found:
    """`problems` are by file. They may quote the operator's code, so the model is given only the files' names."""

    workflows: dict[str, Workflow] = field(default_factory=dict)
    problems: dict[str, list[str]] = field(default_factory=dict)

    def named(self, name: str) -> Workflow:
        if workflow := self.workflows.get(name) or self.workflows.get(name.replace("_", "-")):
            return workflow
        hint = did_you_mean(name, self.workflows, "/workflows/") or " List /workflows to see them."
        raise TenfoldError(f"No workflow /workflows/{name}.{hint if self.workflows else ' There are none.'}{self.note}")

    @property
    def note(self) -> str:
        files = ", ".join(self.problems)
        return files and f" Workflows in {files} failed to load. The operator can see why with `tenfold doctor`."


class WorkflowFolder:
    def __init__(self, launcher: Launcher | None, seconds: float, exempt: Iterable[str]) -> None:
        self.exempt = {name.removeprefix("/workflows/").replace("_", "-") for name in exempt}
        self._seconds = seconds
        self._launcher = launcher
        self._found = Found()
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._expires = math.inf
        self._loading = asyncio.Lock()

    def has_files(self) -> bool:
        return any(map(_is_offered, self._look()))

    async def found(self, *, quietly: bool = False) -> Found:
        """The files are imported again whenever one of them changes."""
        async with self._loading:
            if (stamps := self._look()) != self._stamps or time.monotonic() > self._expires:
                found = await self._describe(sorted(filter(_is_offered, stamps)))
                for file, problems in found.problems.items():
                    if problems != self._found.problems.get(file) and not quietly:
                        logging.getLogger("tenfold").warning("In the workflow file %s: %s", file, " ".join(problems))
                self._found, self._stamps = found, stamps
                self._expires = time.monotonic() + RETRY_SECONDS if found.problems else math.inf
            return self._found

    @asynccontextmanager
    async def ready(self, name: str, arguments: Mapping[str, Any]) -> AsyncIterator[Ready]:
        workflow = (await self.found()).named(name)
        assert self._launcher
        request = {"file": workflow.file, "function": workflow.function, "arguments": arguments}
        async with self._launcher.child(request, quiet=False) as child:
            answer = await _imported(child)
            if problem := answer.get("problem"):
                raise CannotStart(f"{workflow.file} failed to load, so nothing was run.", problem)
            if refusal := answer.get("refusal"):
                raise TenfoldError(f"The arguments do not fit {workflow.path}. {refusal}")
            yield Ready(workflow, answer["arguments"], answer["chosen"], partial(_call, child, workflow))

    def _workflow(self, file: str, described: Mapping[str, Any]) -> Workflow:
        function, about, risk, schema = (described[key] for key in ("function", "about", "risk", "schema"))
        name, seconds = function.strip("_").replace("_", "-"), described["timeout"] or self._seconds
        return Workflow(name, about, risk, schema, seconds, name in self.exempt, file, function)

    def _look(self) -> dict[str, tuple[int, ...]]:
        stamps: dict[str, tuple[int, ...]] = {}
        if not self._launcher:
            return stamps
        for folder, inside, names in islice(os.walk(self._launcher.folder), MOST_FOLDERS):
            inside[:] = (name for name in inside if name.isidentifier() and name != "__pycache__")
            for file in (Path(folder, name) for name in names if name.endswith(".py") and not name.startswith(".")):
                with suppress(OSError):
                    stamps[str(file.relative_to(self._launcher.folder))] = version(file.stat())
        return stamps

    async def _describe(self, files: list[str]) -> Found:
        answers: dict[str, dict[str, Any]] = {}
        while self._launcher and (left := files[len(answers) :]):  # after a file that ends a process, start another
            async with self._launcher.child({"files": left}, quiet=True) as child:
                for file in left:
                    answers[file] = await _imported(child)
                    if "problem" in answers[file]:
                        break
        found, by_name = Found(), dict[str, list[Workflow]]()
        for file, answer in answers.items():
            if problems := [answer["problem"]] if "problem" in answer else answer["problems"]:
                found.problems[file] = problems
            for workflow in (self._workflow(file, each) for each in answer.get("workflows", ())):
                by_name.setdefault(workflow.name, []).append(workflow)
        for name, (first, *others) in sorted(by_name.items()):
            for other in others:  # an approval names a workflow, so neither may stand in for the other
                found.problems.setdefault(other.file, []).append(
                    f"{first.file} has a {name} too, so both are left out."
                )
            if not others:
                found.workflows[name] = first
        return found


async def _call(child: Child, workflow: Workflow, run: Run) -> Ending:
    result = Output()
    try:
        async with asyncio.timeout(workflow.seconds):
            await child.send([codec.dump(run), [*map(codec.dump, run.steps)]])
            answer = await child.answer()
        await child.take(min(answer["size"], LARGEST_RESULT), result)
    except TimeoutError:
        return out_of_time(workflow)
    except Ended as ended:
        return Ending(Step("unknown", note=f"Its process {ended} before it gave a result."))
    child.finished = True
    if "error" in answer:
        return Ending(Step("failed", note=answer["error"], detail=answer["trace"]))
    cut = "[Only the first GB of its result was kept.]" if answer["size"] > LARGEST_RESULT else ""
    return Ending(Step("done", note=cut), [Part(result)])


def _is_offered(file: str) -> bool:
    return "/" not in file and not file.startswith("_")


async def _imported(child: Child) -> dict[str, Any]:
    try:
        async with asyncio.timeout(IMPORT_SECONDS):
            return await child.answer()
    except TimeoutError:
        return {"problem": f"Importing it took more than {IMPORT_SECONDS:g} s."}
    except Ended as ended:
        return {"problem": f"The process that was importing it {ended}."}
