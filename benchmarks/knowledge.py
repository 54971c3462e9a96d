"""Ranked search and sync on 20,000 files, as ratios within one run. Run it with `make bench`."""

import asyncio
import tempfile
import time
from pathlib import Path

from benchmarks.measure import TIMES, calling, medians, report
from benchmarks.workspace import running, write_tree
from tenfold import Tenfold
from tenfold.app.wiring import assemble


def sync(config, *, full=False):
    """Seconds, from reading the config on."""
    began = time.perf_counter()
    [outcome] = assemble(config, None).knowledge.sync((), lambda _: None, full=full)
    assert outcome.changed == (outcome.files if full else 1), outcome
    return time.perf_counter() - began


async def main(folder):
    write_tree(top := folder / "code")
    (config := folder / "tenfold.toml").write_text('[sources.code]\npath = "code"')
    print(TIMES)
    full, small = sync(config, full=True), []
    for number in range(5):
        with (top / f"package0/module0/file{number}.py").open("a") as file:
            file.write("changed = True\n")
        small.append(sync(config))
    report("A sync after one change in 20,000 files, against a full one", sorted(small)[2], full, "0.1")
    common = (top / "package3/module75/file1500.py").read_text().split()[2:10]
    async with Tenfold(config) as app:
        for what, words in {"two rare words": ["RefundError", "退款失败"], "eight common words": common}.items():
            ours = calling(app, "Grep", [{"pattern": " ".join(words), "path": "/docs", "mode": "ranked"}])
            scan = running("rg", "-il", "|".join(words), ".", folder=top)
            report(f"Ranked Grep for {what}, against ripgrep", *await medians(ours, scan, rounds=20, calls=1), "0.1")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(main(Path(name)))
