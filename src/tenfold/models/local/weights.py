"""Find the GGUF file for a `local:` name: on disk, ready on the hub, or by converting a checkpoint."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx2
import huggingface_hub as hub
from filelock import FileLock, Timeout
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils.tqdm import tqdm

from tenfold.engine import Progress
from tenfold.errors import TenfoldError
from tenfold.models.local.names import cache_file, find_on_disk, is_smollm

READY_MADE = {"HuggingFaceTB/SmolLM3-3B": "ggml-org/SmolLM3-3B-GGUF"}
PREFERRED = ("q4_0", "q4_k_m", "q8_0", "")  # fastest on a CPU first

Report = Callable[[Progress], None]


def find_weights(name: str, report: Report) -> Path:
    """Find the weights for `name`: a GGUF file's path, or OWNER/REPO or OWNER/REPO/FILE.gguf on Hugging Face."""
    if found := find_on_disk(name):
        return found
    if name.startswith(("/", ".", "~")) or "/" not in name:
        raise TenfoldError(f"There is no model file {name}. Name a .gguf file or a Hugging Face repository.")
    target = cache_file(name)
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{target}.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        report(Progress(f"Waiting for another process that is downloading {name}."))
        lock.acquire()
    try:
        if not target.exists():
            _fetch(name, target, report)
    except (HfHubHTTPError, httpx2.HTTPError) as error:
        cause = str(error).strip().splitlines()[0]
        raise TenfoldError(f"Could not download {name} from Hugging Face: {cause}") from error
    finally:
        lock.release()
    return target


def _fetch(name: str, target: Path, report: Report) -> None:
    repository, names = _choose_files(name)
    sizes = {file: hub.get_hf_file_metadata(hub.hf_hub_url(repository, file)).size or 0 for file in names}
    ready = names[0].endswith(".gguf")
    plan = f"Downloading {repository} ({sum(sizes.values()) / 1e9:.1f} GB) from huggingface.co"
    plan += "" if ready else " and converting it to a third of that size"
    report(Progress(f"{plan}. This happens once; the model is kept in {target.parent}."))

    # The folder outlives a kill, so that the next attempt keeps the files that were finished.
    scratch = target.with_suffix(".partial")
    files = {file: _download(repository, file, scratch, sizes[file], report) for file in names}
    built = scratch / "model.gguf"
    scratch.mkdir(exist_ok=True)
    if not ready:
        from tenfold.models.local.convert import convert

        convert(files, built, lambda done, total: report(Progress("Converting", done, total)))
    elif files[names[0]].is_relative_to(scratch):
        files[names[0]].replace(built)
    else:
        shutil.copyfile(files[names[0]], built)
    built.replace(target)
    shutil.rmtree(scratch)


def _choose_files(name: str) -> tuple[str, list[str]]:
    owner, project, *file = name.split("/", 2)
    repository = f"{owner}/{project}"
    if file:
        return repository, file
    if repository in READY_MADE:
        try:
            return _choose_files(READY_MADE[repository])
        except HfHubHTTPError:
            pass  # A mirror of the hub may carry the checkpoint alone.
    names = [sibling.rfilename for sibling in hub.model_info(repository).siblings or ()]
    whole = [file for file in names if file.endswith(".gguf") and "-of-" not in file and "mmproj" not in file]
    for quantisation in PREFERRED:
        for candidate in whole:
            if quantisation in candidate.lower():
                return repository, [candidate]
    shards = [file for file in names if file.endswith(".safetensors") and "/" not in file]
    if not shards or not is_smollm(repository):
        raise TenfoldError(
            f"{repository} has no GGUF file, and only SmolLM checkpoints can be converted. "
            "Name a repository that has one; its name usually ends in -GGUF."
        )
    return repository, ["config.json", "tokenizer.json", *shards]


def _download(repository: str, file: str, folder: Path, size: int, report: Report) -> Path:
    cached = hub.try_to_load_from_cache(repository, file)
    if isinstance(cached, str):
        return Path(cached)

    class Bar(tqdm):
        def __init__(self, *_: Any, initial: int = 0, **__: Any) -> None:
            super().__init__(disable=True)  # type: ignore[no-untyped-call]
            self.received = initial

        def update(self, n: float | None = 1) -> None:
            self.received += int(n or 0)
            report(Progress(f"Downloading {file}", self.received, max(size, self.received)))

    return Path(hub.hf_hub_download(repository, file, local_dir=folder, tqdm_class=Bar))
