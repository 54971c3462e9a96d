"""Turn the config's workflows folder and MCP servers into /workflows."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tenfold.app.contexts import Contexts
from tenfold.app.import_guard import ImportGuard
from tenfold.config.loading import LoadedConfig
from tenfold.config.profiles import WEB_TOOLS
from tenfold.config.schema import McpConfig
from tenfold.mounts.workflows import subagent
from tenfold.mounts.workflows.folder import WorkflowFolder
from tenfold.mounts.workflows.mcp.server import Server
from tenfold.mounts.workflows.mcp.settings import Settings
from tenfold.mounts.workflows.mount import Workflows
from tenfold.mounts.workflows.process import Launcher
from tenfold.proposals.runs.action import Actions, Ready


def workflows_mount(
    loaded: LoadedConfig, contexts: Contexts, imports: ImportGuard, functions: Sequence[Callable[..., object]]
) -> Workflows:
    """`functions` are the workflows that the program gave in code."""
    config, folder, start, models = loaded.config, contexts.paths.workflows, contexts.paths.start, contexts.models
    launcher = Launcher(folder.resolve(), start, imports.safe_path, loaded.environment) if folder else None
    in_files = WorkflowFolder(launcher, config.limits.run_seconds, config.auto_approve)
    servers = (Server(name, _server(each, start, config.limits.run_seconds)) for name, each in config.mcp.items())
    # The local model is a download of gigabytes, which a host with a model of its own must not set off.
    delegates = config.limits.subagent_depth and (models.is_named or not models.main.name.startswith("local:"))
    delegation = subagent.action(config.limits.question_seconds) if delegates else None
    return Workflows(in_files, servers, contexts.storage.ledger, contexts.as_recorded, delegation)


@dataclass(frozen=True, slots=True)
class AllActions:
    """Everything that a person may be asked to approve: the workflows, and some calls of the web's tools."""

    workflows: Actions
    web: Actions

    def ready(self, name: str, arguments: Mapping[str, Any]) -> AbstractAsyncContextManager[Ready]:
        return (self.web if name in WEB_TOOLS else self.workflows).ready(name, arguments)


def _server(config: McpConfig, folder: Path, seconds: float) -> Settings:
    command = [*map(os.path.expanduser, config.command[:1]), *config.command[1:], *config.args]
    return Settings(
        command, config.env, folder, config.url or "", config.headers, config.auto_approve, config.timeout or seconds
    )
