"""What a local model's name tells: where it is kept, and its family."""

import os
from pathlib import Path


def cache_file(name: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "tenfold" / "models" / (name.replace("/", "--").removesuffix(".gguf") + ".gguf")


def find_on_disk(name: str) -> Path | None:
    return next((file for file in (Path(os.path.expanduser(name)), cache_file(name)) if file.is_file()), None)


def is_smollm(name: str) -> bool:
    """Tell whether a model is a SmolLM, the family that Tenfold can convert and has its own chat template for."""
    return "smollm" in name.lower()
