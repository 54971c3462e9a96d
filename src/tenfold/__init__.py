"""Show an AI agent a business as one file tree, behind a fixed set of tools."""

from importlib import import_module
from typing import TYPE_CHECKING

from tenfold.engine import CallFinished, CallStarted, Progress, Result, Retry, TextDelta
from tenfold.errors import ConfigError, Conflict, TenfoldError
from tenfold.mounts.workflows.decorator import workflow
from tenfold.proposals.records import Change, Run

if TYPE_CHECKING:
    from tenfold.app.application import Tenfold
    from tenfold.app.session import Answer, Session
    from tenfold.config.schema import Config
    from tenfold.tree.context import Context
    from tenfold.tree.mount import Mount
else:
    _LAZY = {
        "Answer": "tenfold.app.session",
        "Config": "tenfold.config.schema",
        "Context": "tenfold.tree.context",
        "Mount": "tenfold.tree.mount",
        "Session": "tenfold.app.session",
        "Tenfold": "tenfold.app.application",
    }

    def __getattr__(name):
        """These bring in all the rest, which the process that runs a workflow has no use for."""
        if name not in _LAZY:
            raise AttributeError(f"module 'tenfold' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)


__all__ = [
    "Answer",
    "CallFinished",
    "CallStarted",
    "Change",
    "Config",
    "ConfigError",
    "Conflict",
    "Context",
    "Mount",
    "Progress",
    "Result",
    "Retry",
    "Run",
    "Session",
    "Tenfold",
    "TenfoldError",
    "TextDelta",
    "workflow",
]
