"""Show an AI agent a business as one file tree, behind a fixed set of tools."""

from tenfold.app import Tenfold
from tenfold.engine import CallFinished, CallStarted, Progress, Result, Retry, TextDelta
from tenfold.errors import ConfigError, TenfoldError
from tenfold.session import Answer, Session

__all__ = [
    "Answer",
    "CallFinished",
    "CallStarted",
    "ConfigError",
    "Progress",
    "Result",
    "Retry",
    "Session",
    "Tenfold",
    "TenfoldError",
    "TextDelta",
]
