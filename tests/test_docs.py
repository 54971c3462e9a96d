"""The manual's examples run, and print what it says they print."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tenfold import Tenfold
from tenfold.config import DatabaseConfig, LimitsConfig, SandboxConfig
from tenfold.demo.shop import build_demo
from tests.support.provider import chat

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [
        pytest.param(page, code, id=page.name) for page in PAGES for code in pattern.findall(page.read_text("utf-8"))
    ]


@pytest.fixture
def at_the_demo(page, tmp_path, monkeypatch):
    folder = build_demo(tmp_path / "tenfold-demo").parent
    monkeypatch.chdir(tmp_path if page.name == "README.md" else folder)


@pytest.mark.usefixtures("at_the_demo")
@pytest.mark.parametrize(("page", "transcript"), examples("console"))
def test_commands_print_what_is_shown(tenfold, page, transcript):
    for step in re.split(r"^\$ (?=tenfold )", transcript, flags=re.MULTILINE)[1:]:
        command, _, output = step.partition("\n")
        assert tenfold(*shlex.split(command)[1:], code=int(output.startswith("no such"))).stdout == output


@pytest.mark.usefixtures("at_the_demo")
@pytest.mark.parametrize(("page", "program"), examples("python"))
def test_programs_run(provider, page, program):
    provider.respond = lambda _: chat("An answer.")
    output = subprocess.check_output([sys.executable, "-X", "utf8", "-c", program], encoding="utf-8")
    assert ("An answer." if "ask(" in program else "False /customers/17") in output


@pytest.mark.usefixtures("at_the_demo")
@pytest.mark.parametrize(("page", "config"), examples("toml"))
async def test_configs_load(monkeypatch, page, config):
    monkeypatch.setenv("DATABASE_URL", "shop.db")
    Path("tenfold.toml").write_text(config, "utf-8")
    async with Tenfold() as app:
        assert not (await app.call("List")).is_error


def test_every_setting_is_documented_with_its_default():
    text = (ROOT / "docs/configuration.md").read_text("utf-8")
    assert all(f"| `{name}` |" in text for name in DatabaseConfig.model_fields)
    for name, default in LimitsConfig():
        assert f"| `{name}` | {default or ''}" in text
    for name, default in SandboxConfig():
        written = "" if default in ([], {}) else str(default).lower()
        assert f"| `{name}` | {written}" in (ROOT / "docs/sandbox.md").read_text("utf-8")


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            headings = re.findall(r"^#+ (.*)", (page.parent / file if file else page).read_text("utf-8"), re.MULTILINE)
            assert not anchor or anchor in (heading.lower().replace(" ", "-") for heading in headings), (page, anchor)
