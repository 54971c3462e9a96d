"""The child process that fetches a local model and serves it on loopback.

It reads a line of settings from standard input, writes a line of JSON for each event, and ends when
standard input closes. So it cannot outlive its parent, and a download stops on Ctrl-C.
"""

import json
import os
import sys
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any, TextIO

from tenfold.errors import TenfoldError
from tenfold.models.local.names import is_smollm


def main() -> None:
    # llama.cpp prints to standard output, so the events get a descriptor of their own.
    events = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    settings = json.loads(sys.stdin.readline())
    threading.Thread(target=_run, args=(settings, events), daemon=True).start()
    sys.stdin.read()
    os._exit(0)


def _run(settings: dict[str, Any], events: TextIO) -> None:
    from tenfold.models.local.weights import find_weights

    def send(**event: object) -> None:
        print(json.dumps(event), file=events, flush=True)

    try:
        weights = find_weights(settings["name"], lambda progress: send(progress=asdict(progress)))
        server = _serve(weights, **settings)
    except Exception as error:
        send(error=str(error) if isinstance(error, TenfoldError) else f"The local model failed: {error}")
    else:
        send(address=server.listening_address)
        threading.Event().wait()


def _serve(weights: Path, name: str, key: str, context_window: int) -> Any:
    import xllamacpp

    with weights.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise TenfoldError(f"{weights} is not a GGUF model file.")
    parameters = xllamacpp.CommonParams()
    parameters.model.path = str(weights)
    parameters.n_ctx = context_window
    parameters.n_parallel = 1
    parameters.n_batch = 256  # progress is reported once a batch
    parameters.warmup = False
    # Left alone, the server takes requests from any web page, with no key.
    parameters.hostnames = ["127.0.0.1"]
    parameters.api_keys = [key]
    parameters.ui = False
    parameters.use_jinja = True
    if is_smollm(name):
        parameters.chat_template = Path(__file__).with_name("smollm.jinja").read_text(encoding="utf-8")
    if hasattr(os, "sched_getaffinity") and (cores := len(os.sched_getaffinity(0))) <= 4:
        # llama.cpp takes one thread for two virtual cores, which halves a small machine.
        parameters.cpuparams.n_threads = parameters.cpuparams_batch.n_threads = cores
    return xllamacpp.Server(parameters)


if __name__ == "__main__":
    main()
