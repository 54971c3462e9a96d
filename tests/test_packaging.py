import os
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support.provider import chat

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_and_runs_the_demo_outside_the_checkout(provider, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
        sources = (file for file in (ROOT / "src").rglob("*") if file.is_file() and file.suffix != ".pyc")
        assert {file.relative_to(ROOT / "src").as_posix() for file in sources} <= set(wheel.namelist())

    provider.queue += [chat(calls=[("Read", {"path": "/tenants/1/name"})]), chat("Done.")]
    program = "import runpy, tenfold; print(tenfold.__file__); runpy.run_module('tenfold', run_name='__main__')"
    output = subprocess.check_output(
        [sys.executable, "-c", program, "demo"], env=os.environ | {"PYTHONPATH": str(site)}
    )
    assert output.decode().startswith(str(site))
    assert "Tenfold Tea, West" in output.decode()
