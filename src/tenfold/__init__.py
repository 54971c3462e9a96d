"""Show an AI agent a business as one file tree, behind a fixed set of tools."""

from importlib import import_module
from typing import TYPE_CHECKING

from tenfold.actions import workflow
from tenfold.engine import CallFinished, CallStarted, Progress, Result, Retry, TextDelta
from tenfold.errors import ConfigError, Conflict, TenfoldError
from tenfold.records import Change, Run

if TYPE_CHECKING:
    from tenfold.app import Tenfold
    from tenfold.session import Answer, Session
else:

    def __getattr__(name):
        """These bring in all the rest, which the process that runs a workflow has no use for."""
        if name not in ("Answer", "Session", "Tenfold"):
            raise AttributeError(f"module 'tenfold' has no attribute {name!r}")
        return getattr(import_module("tenfold.app"), name)


__all__ = [
    "Answer",
    "CallFinished",
    "CallStarted",
    "Change",
    "ConfigError",
    "Conflict",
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
