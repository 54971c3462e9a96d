"""What the operator allows a command."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

MEGABYTE = 1 << 20


@dataclass(frozen=True, slots=True, eq=False)
class SandboxSettings:
    kind: Literal["bubblewrap", "none"]
    read_only: Mapping[Path, Path]  # where each shows, and where it really is
    workflows: Path | None
    env: Mapping[str, str]
    network: bool
    may_write: bool
    seconds: float
    longest_seconds: float
    memory_mb: int
    processes: int
    output_mb: int
