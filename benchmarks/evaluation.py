"""The ten tools, SQL alone and generated tools, on questions about the demo shop. Run it with `make eval`.

Its arguments go to `tenfold eval`. The prompts were tuned on questions/tuning.jsonl, and never on these.
"""

import subprocess
import sys
from pathlib import Path

from tenfold.demo.shop import build_demo
from tenfold.hosts.evaluation.surfaces import SURFACES

FOLDER = Path(".evaluation")
QUESTIONS = Path(__file__).with_name("questions") / "held_out.jsonl"

if __name__ == "__main__":
    if not (config := FOLDER / "tenfold.toml").exists():
        with build_demo(FOLDER).open("a") as file:
            file.write("\n[limits]\nsteps = 5\n")
    options = ["--config", config, "--output", FOLDER / "results.jsonl", *(f"--surface={each}" for each in SURFACES)]
    sys.exit(subprocess.call([sys.executable, "-m", "tenfold", "eval", QUESTIONS, *options, *sys.argv[1:]]))
