"""Run code in a process of its own, forked from one that has done the slow imports."""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tenfold.hosts.cli.main", "tenfold.models.openai_chat", "openai", "psycopg", "pytest"])


def run_forked(function, *arguments, stdin="", folder=None, pid_file=None):
    """`function` finds the arguments in sys.argv."""
    with tempfile.TemporaryDirectory() as name:
        streams = [Path(name, each) for each in ("in", "out", "err")]
        streams[0].write_text(stdin, "utf-8")
        setting = (streams, dict(os.environ), folder or Path.cwd(), [*map(str, arguments)])
        (process := _FORKS.Process(target=_enter, args=(function, *setting))).start()
        if pid_file:
            pid_file.write_text(str(process.pid))
        process.join()
        return subprocess.CompletedProcess(
            arguments, process.exitcode, *(each.read_text("utf-8") for each in streams[1:])
        )


def command_line():
    runpy.run_module("tenfold", run_name="__main__")


def _enter(function, streams, environment, folder, arguments):
    for number, (file, name) in enumerate(zip(streams, ("stdin", "stdout", "stderr"), strict=True)):
        os.dup2(os.open(file, os.O_RDWR | os.O_CREAT), number)
        setattr(sys, name, os.fdopen(number, "w" if number else "r", 1, "utf-8", closefd=False))
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = arguments
    function()
