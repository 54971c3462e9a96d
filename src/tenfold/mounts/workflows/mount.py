"""/workflows: a file for each action, which Read explains and RunWorkflow runs."""

import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from tenfold.engine import Result
from tenfold.errors import TenfoldError
from tenfold.mounts.pages import Page, Pages, Shelf
from tenfold.mounts.workflows.folder import CannotStart, Workflow
from tenfold.mounts.workflows.runner import Runner
from tenfold.mounts.workflows.runs import outcome
from tenfold.text import one_line, printable
from tenfold.tree.glob import Glob
from tenfold.tree.mount import Context, Item, Listing, Undecided
from tenfold.tree.paging import as_many_as_fit
from tenfold.tree.paths import TreePath


class Workflows(Pages):
    root: TreePath = ("workflows",)

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._folder = runner.folder

    async def summary(self, context: Context) -> Item | None:
        return Item("/workflows/", "actions") if self._folder.has_files() else None

    async def shelf(self, context: Context, path: TreePath) -> Shelf:
        workflows = (await self._folder.found()).workflows.values()
        return Shelf([Page((*self.root, each.name), _gist(each), partial(self._text, each)) for each in workflows])

    async def list(self, context: Context, path: TreePath, glob: Glob | None, after: str, limit: int) -> Listing:
        listing = await super().list(context, path, glob, after, limit)
        return replace(listing, note=(await self._folder.found()).note.strip())

    async def prompt_map(self, tokens: int) -> str:
        workflows = (await self._folder.found()).workflows.values()
        lines = [f"{each.path}({', '.join(each.schema['properties'])}): {_gist(each)}" for each in workflows]
        lines = as_many_as_fit(lines, tokens, lambda more: f"and {more:,} more: List or Grep /workflows.")
        return "\n".join(["Workflows, for RunWorkflow:", *lines]) if lines else ""

    async def run(self, context: Context, path: TreePath, arguments: Mapping[str, object]) -> Result:
        try:
            run = await self._runner.request(context, "/".join(path[1:]), arguments)
        except CannotStart as error:
            logging.getLogger("tenfold").warning("%s", error)
            raise TenfoldError("That workflow failed to load, so nothing was run. The operator must mend it.") from None
        text = printable(f"{outcome(run)} {await self._runner.unseen_by(run)}".removesuffix(" "))
        return Undecided.of(text) if run.state == "waiting" else Result.of(text, is_error=run.state != "done")

    def _text(self, workflow: Workflow) -> str:
        schema, exempt = _untitled(workflow.schema), workflow.name in self._runner.exempt
        required = schema.get("required", ())
        parameters = [_parameter(name, each, name in required) for name, each in schema["properties"].items()]
        types = [f"- {name}: {_json(each)}" for name, each in schema.get("$defs", {}).items()]
        terms = [
            f"Risk: {workflow.risk or 'not stated'}",
            f"Approval: {'none is needed, so it runs at once' if exempt else 'a person must approve each run'}",
            f"Time limit: {workflow.timeout or self._folder.seconds:g} s",
        ]
        sections = [[f"# {workflow.path}"], [workflow.about] if workflow.about else [], terms]
        sections += [["## Parameters", *(parameters or ["None."])], ["## Types", *types] if types else []]
        return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _gist(workflow: Workflow) -> str:
    return one_line(workflow.about.partition("\n\n")[0], 160)


def _parameter(name: str, schema: dict[str, Any], required: bool) -> str:
    default = f"default {_json(schema['default'])}" if "default" in schema else "optional"
    about = f": {' '.join(schema['description'].split())}" if "description" in schema else ""
    return f"- {name} ({_type(schema)}; {'required' if required else default}){about}"


def _type(schema: dict[str, Any]) -> str:
    """In words where those are plain, and the rest as JSON Schema."""
    rest = {key: value for key, value in schema.items() if key not in ("default", "description")}
    kind = rest.pop("type", "")
    if "anyOf" in rest:
        kind = " or ".join(map(_type, rest.pop("anyOf")))
    elif "enum" in rest:
        kind = "one of " + ", ".join(map(_json, rest.pop("enum")))
    elif "$ref" in rest:
        kind = rest.pop("$ref").rpartition("/")[2]
    elif rest.get("items"):
        kind = f"array of {_type(rest.pop('items'))}"
    return f"{kind} {_json(rest) if rest else ''}".strip() or "any"


def _untitled(schema: Any) -> Any:
    """Without the titles that pydantic makes of names."""
    if isinstance(schema, dict):
        return {key: _untitled(each) for key, each in schema.items() if not (key == "title" and isinstance(each, str))}
    return schema


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
