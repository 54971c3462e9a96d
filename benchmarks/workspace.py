"""The cost of Bash and of the file tools, as ratios within one run. Run it with `make bench`."""

import asyncio
import os
import random
import subprocess
import tempfile
from pathlib import Path

from benchmarks.measure import TIMES, calling, medians, peak_megabytes, report
from tenfold import Tenfold

FILES = 20_000
BARE = "bwrap --unshare-all --die-with-parent --new-session --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp".split()
LINE = "0123456789 abcdefghijklmnopqrstuvwxyz ABCDEFGHIJKLMNOPQRSTUVWXYZ 0123456789 abcdefghijklmnopqrstuvw"


def running(*command, folder=None):
    async def call():
        assert subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True).returncode in (0, 1)

    return call


async def bash(folder):
    (project := folder / "project").mkdir()
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    os.chdir(project)
    bare = running(*BARE, "bash", "-c", "true")
    for what, app in (
        ("Bash", Tenfold(folder / "tenfold.toml")),
        ("Bash in a git project, with its guards", Tenfold(profile="coding")),
    ):
        async with app:
            times = await medians(calling(app, "Bash", [{"command": "true"}]), bare, calls=10)
            report(f"{what}, against bare bubblewrap", *times, "2")


def write_tree(top):
    """Files of about 8 KB, 20 to a folder, two folders deep."""
    seeded = random.Random(1)
    words = ["".join(seeded.choices("abcdefghijklmnopqrstuvwxyz_", k=seeded.randint(2, 10))) for _ in range(5000)]
    lines = [" ".join(seeded.choices(words, k=6)) + "\n" for _ in range(20_000)]
    for number in range(FILES):
        file = top / f"package{number // 500}/module{number // 20}/file{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        rare = ["raise RefundError(2041)  # 退款失败\n"] * (number % 1000 == 7)
        file.write_text("".join(["import os\n", *seeded.choices(lines, k=200), *rare]), "utf-8")
    (top / ".gitignore").write_text("*.pyc\nbuild/\n/dist\n")
    subprocess.run(["git", "init", "-q"], cwd=top, check=True)


async def grep(folder):
    write_tree(top := folder / "files")
    async with Tenfold(folder / "tenfold.toml") as app:
        for what, pattern in {
            "a name in 20 of them": "RefundError",
            "a regex in 20": r"raise \w+Error\(\d+",
            "Chinese in 20": "退款失败",
            "a line in all, first page": "import os",
        }.items():
            ours = calling(app, "Grep", [{"pattern": pattern, "path": "/workspace"}])
            times = await medians(ours, running("rg", "-in", pattern, ".", folder=top), rounds=20, calls=1)
            report(f"Grep in 20,000 files for {what}, against ripgrep", *times, "1.2")


def memory(folder):
    def peaks(size):
        with (folder / "files/big.txt").open("w") as file:
            file.writelines(f"{LINE}\n" * 1000 for _ in range(size // 100_000))
        calls = {
            "Bash, whose output is": ("Bash", {"command": "cat big.txt"}),
            "Read of the last lines in a file of": ("Read", {"path": "/workspace/big.txt", "offset": size // 100 - 5}),
            "Grep in a file of": ("Grep", {"path": "/workspace/big.txt", "pattern": "absent"}),
        }
        return {what: peak_megabytes(*call, "--config", folder / "tenfold.toml") for what, call in calls.items()}

    print("\n| Peak memory of `tenfold tool` | 1 GB | 10 MB | Ratio |\n|---|---|---|---|")
    small = peaks(10**7)
    for what, large in peaks(10**9).items():
        print(f"| {what} | {large:.0f} MB | {small[what]:.0f} MB | {large / small[what]:.2f} |")


async def main(folder):
    (folder / "tenfold.toml").write_text('profile = "analyst"\nworkspace = "files"\n[sandbox]\noutput_mb = 2000')
    versions = (subprocess.check_output([name, "--version"], text=True).split("\n")[0] for name in ("bwrap", "rg"))
    print(f"\n{', '.join(versions)}\n{TIMES}")
    await bash(folder)
    await grep(folder)
    memory(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        os.environ["XDG_DATA_HOME"] = name
        asyncio.run(main(Path(name)))
