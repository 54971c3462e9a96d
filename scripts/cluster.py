"""Postgres, a server and two workers on the demo shop, in a folder that goes when this ends. Run by `make cluster`."""

import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tenfold.demo.shop import build_demo
from tests.support.postgres import running_postgres

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder, running_postgres(durable=True) as postgres:
        config = build_demo(Path(folder, "shop"))
        config.write_text(f'store = "{postgres.create()}"\nworkers = true\n{config.read_text("utf-8")}', "utf-8")
        print(f"The config is {config}", flush=True)
        commands = (
            [sys.executable, "-m", "tenfold", name, "--config", config] for name in ("serve", "worker", "worker")
        )
        processes = [subprocess.Popen(command, start_new_session=True) for command in commands]
        with suppress(KeyboardInterrupt):
            processes[0].wait()
        for process in processes:
            process.terminate()
        for process in processes:
            process.wait()
