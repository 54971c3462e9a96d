"""Each peer, from its registry, in an environment of its own under .peers."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

FOLDER = Path(__file__).parents[2] / ".peers"
DBHUB = "@bytebase/dbhub@2.1.0"
# Each item is one `pip install`. postgres-mcp pins a pglast that not every index has, so its needs are given here.
PACKAGES = {
    "deepagents": ["deepagents==0.7.32 langgraph-checkpoint-sqlite"],
    "mirage": ["mirage-ai[postgres]==0.0.7"],
    "postgres-mcp": [
        "--no-deps postgres-mcp==0.3.0",
        "mcp[cli]<2 pglast>=7.2,<8 psycopg[binary,pool] attrs humanize instructor",
    ],
}


def python_peer(name):
    """Its folder of programs."""
    with _unless_made(name) as folder:
        if folder:
            python = _program("python3", (3, 12), "python=3.12") if name == "postgres-mcp" else sys.executable
            subprocess.run([python, "-m", "venv", folder], check=True)
            for packages in PACKAGES[name]:
                subprocess.run(
                    [folder / "bin/pip", "install", "-q", "--no-warn-conflicts", *packages.split()], check=True
                )
    return FOLDER / name / "bin"


def dbhub():
    """Its command."""
    node = _program("node", (22, 5), "nodejs>=22.5")
    with _unless_made("dbhub") as folder:
        if folder:
            path = {**os.environ, "PATH": f"{node.parent}{os.pathsep}{os.environ['PATH']}"}
            subprocess.run(["npm", "install", "--silent", "--prefix", folder, DBHUB], check=True, env=path)
    return [node, FOLDER / "dbhub/node_modules/.bin/dbhub"]


def _program(name, oldest, conda_package):
    """The system's if it is new enough, or else conda-forge's."""
    if found := shutil.which(name):
        version = subprocess.check_output([found, "--version"], text=True).split()[-1].removeprefix("v")
        if tuple(map(int, version.split(".")[:2])) >= oldest:
            return Path(found)
    with _unless_made(name) as folder:
        if folder:
            if not (conda := shutil.which("micromamba") or shutil.which("conda")):
                sys.exit(f"A peer needs {name} {oldest[0]}.{oldest[1]} or later. Put that on PATH, or micromamba.")
            subprocess.run([conda, "create", "-qy", "-p", folder, "-c", "conda-forge", conda_package], check=True)
    return FOLDER / name / "bin" / name


@contextmanager
def _unless_made(name):
    """Gives the folder to fill, or None."""
    if (mark := FOLDER / name / ".installed").exists():
        yield None
        return
    print(f"Installing {name} in {mark.parent}.", file=sys.stderr)
    shutil.rmtree(mark.parent, ignore_errors=True)
    yield mark.parent
    mark.touch()
