"""How to reach one MCP server."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True, repr=False)
class McpSettings:
    """A server has a `command`, which starts in `folder`, or else a `url`."""

    command: Sequence[str]
    environment: Mapping[str, str]
    folder: Path
    url: str
    headers: Mapping[str, str]
    exempt: Sequence[str]
    seconds: float
