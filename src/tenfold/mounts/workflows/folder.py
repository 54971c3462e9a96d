"""The workflows in the operator's folder: what there is, and the calling of one."""

import asyncio
import logging
import math
import os
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from tenfold.errors import TenfoldError, did_you_mean
from tenfold.mounts.workflows.process import Child, Ended, Launcher
from tenfold.records import Run, Step
from tenfold.store import codec
from tenfold.tree.folder import version
from tenfold.tree.spill import Output

IMPORT_SECONDS = 30
RETRY_SECONDS = 60  # a file that failed may have lacked only a package or a server
MOST_FOLDERS = 100
LARGEST_RESULT = 1 << 30


@dataclass(frozen=True, slots=True)
class Workflow:
    file: str
    function: str
    about: str
    risk: str
    timeout: float | None
    schema: dict[str, Any]

    @property
    def name(self) -> str:
        return self.function.strip("_").replace("_", "-")

    @property
    def path(self) -> str:
        return f"/workflows/{self.name}"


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


class CannotStart(TenfoldError):
    pass


@dataclass(frozen=True, slots=True)
class Ready:
    """A workflow that is imported, with arguments that fit it. Nothing has been called yet."""

    workflow: Workflow
    arguments: dict[str, Any]
    chosen: list[str]  # those that are not defaults
    seconds: float
    _child: Child

    async def call(self, run: Run, output: Output) -> Step:
        """The step that ends the run. What it returned is in `output`."""
        try:
            async with asyncio.timeout(self.seconds):
                await self._child.send([codec.dump(run), [*map(codec.dump, run.steps)]])
                answer = await self._child.answer()
            await self._child.take(min(answer["size"], LARGEST_RESULT), output)
        except TimeoutError:
            return Step("unknown", note=f"It was stopped at its time limit of {self.seconds:g} s.")
        except Ended as ended:
            return Step("unknown", note=f"Its process {ended} before it gave a result.")
        self._child.finished = True
        if "error" in answer:
            return Step("failed", note=answer["error"], detail=answer["trace"])
        return Step("done", note="[Only the first GB of its result was kept.]" * (answer["size"] > LARGEST_RESULT))


class WorkflowFolder:
    def __init__(self, launcher: Launcher | None, seconds: float) -> None:
        self.seconds = seconds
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
    async def ready(self, workflow: Workflow, arguments: Mapping[str, Any]) -> AsyncIterator[Ready]:
        assert self._launcher
        request = {"file": workflow.file, "function": workflow.function, "arguments": arguments}
        async with self._launcher.child(request, quiet=False) as child:
            answer = await _imported(child)
            if problem := answer.get("problem"):
                raise CannotStart(f"{workflow.file} failed to load, so nothing was run: {problem}")
            if refusal := answer.get("refusal"):
                raise TenfoldError(f"The arguments do not fit {workflow.path}. {refusal}")
            yield Ready(workflow, answer["arguments"], answer["chosen"], workflow.timeout or self.seconds, child)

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
            for workflow in (Workflow(file, **each) for each in answer.get("workflows", ())):
                by_name.setdefault(workflow.name, []).append(workflow)
        for name, (first, *others) in sorted(by_name.items()):
            for other in others:  # an approval names a workflow, so neither may stand in for the other
                found.problems.setdefault(other.file, []).append(
                    f"{first.file} has a {name} too, so both are left out."
                )
            if not others:
                found.workflows[name] = first
        return found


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
