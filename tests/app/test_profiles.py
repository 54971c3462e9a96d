"""Whole jobs, through the engine. A scripted model drives them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from tenfold import ConfigError, Tenfold
from tenfold.engine import Call, Reply
from tenfold.engine import Image as ImageBlock
from tests.support.provider import chat
from tests.support.results import ok, refused
from tests.support.scripted import Script
from tests.support.shell import needs_sandbox


def call(name, **arguments):
    return Reply("", (Call("id", name, json.dumps(arguments)),))


def results(model):
    return [message.results[0] for message in model.requests[-1].messages[1:]]


@pytest.mark.parametrize(
    ("profile", "tools"),
    [
        ("business", "List Read Grep Edit Write Skill QueryData WebSearch WebFetch RunWorkflow"),
        ("analyst", "List Read Grep Edit Write Skill QueryData WebSearch WebFetch RunWorkflow Bash"),
        ("knowledge", "List Read Grep Skill WebSearch WebFetch Bash"),
        ("coding", "List Read Grep Edit Write Skill Bash"),
    ],
)
async def test_a_profile_has_its_tools_and_names_no_other(open_app, shop, profile, tools):
    app = await open_app(shop, profile=profile, model=(model := Script("Done.")))
    assert [tool["name"] for tool in app.tools()] == tools.split()
    await app.ask("Hello")
    said = model.requests[0].system + json.dumps(app.tools()) + await ok(app, "Read", path="/README.md")
    for name in {"Edit", "Write", "QueryData", "WebSearch", "Bash"} - set(tools.split()):
        assert name not in said
        assert f"No tool '{name}'" in await refused(app, name)


@needs_sandbox
async def test_an_agent_mends_a_failing_test_in_a_project_with_its_own_venv(tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    [site] = project.glob(".venv/lib/*/site-packages")
    (site / "rates.py").write_text("VAT = 20")
    (site / "project.pth").write_text(str(project / "src"))  # as an editable install does
    (project / "src").mkdir()
    (project / "src/price.py").write_text("import rates\n\ndef gross(net):\n    return net - net * rates.VAT // 100\n")
    (project / "test_price.py").write_text(
        "import unittest, price\n\nclass Test(unittest.TestCase):\n"
        "    def test_gross(self):\n        self.assertEqual(price.gross(100), 120)\n"
    )
    model = Script(
        call("Bash", command="python -B -m unittest"),
        call("Read", path="test_price.py"),
        call("Grep", pattern="def gross"),
        call("Read", path=str(project / "src/price.py")),
        call("Edit", path="src/price.py", old_string="net - net", new_string="net + net"),
        call("Bash", command="python -m unittest"),
        "Mended.",
    )
    async with Tenfold(profile="coding", model=model) as app:
        answer = await app.ask("Make the test pass.")
    failing, _, found, *_, passing = results(model)
    assert [result.is_error for result in results(model)] == [True] + [False] * 5
    assert "80 != 120" in failing.text
    assert found.text == "/workspace/src/price.py:3: def gross(net):"
    assert passing.text.endswith("OK")
    assert answer.files == ("/workspace/src/price.py",)
    assert sorted(file.name for file in project.iterdir()) == [".venv", "__pycache__", "src", "test_price.py"]


CHART = """python3 - <<'END'
import pandas
orders = pandas.read_csv("orders.csv")
orders.groupby("status").total.sum().plot.bar().figure.savefig("chart.png")
print(len(orders), "orders")
END"""


@needs_sandbox
async def test_an_agent_charts_an_export_with_no_rows_in_the_conversation(open_app, shop):
    model = Script(
        call("QueryData", sql="SELECT placed_on, status, total FROM orders", save_to="/workspace/orders.csv"),
        call("Bash", command=CHART),
        call("Read", path="/workspace/chart.png"),
        "See /workspace/chart.png.",
    )
    session = (await open_app(shop, profile="analyst", model=model)).session(user="ann")
    answer = await session.ask("Chart the revenue by status.")
    assert answer.files == ("/workspace/chart.png", "/workspace/orders.csv")
    assert Image.open(session.workspace / "chart.png").size == (640, 480)
    _, drawn, seen = results(model)
    assert drawn.text.endswith("2000 orders")
    assert isinstance(seen.content[1], ImageBlock)
    assert "delivered" in (session.workspace / "orders.csv").read_text()
    assert not any("delivered" in result.text for result in results(model))


async def test_an_attached_file_overwrites_nothing(agent, files, tmp_path):
    app = await agent(model=(model := Script(*["Seen."] * 4)))
    for content in ("one", "one", "two"):
        (tmp_path / "a.csv").write_text(content)
        assert (await app.ask("Look", files=["a.csv"])).files == ()
    await app.ask("Look", files=[files / "a.csv"])
    named = [request.messages[-1].split("/")[-1] for request in model.requests]
    assert named == ["a.csv]", "a.csv]", "a-2.csv]", "a.csv]"]
    assert {file.name: file.read_text() for file in files.iterdir()} == {"a.csv": "one", "a-2.csv": "two"}
    for name, why in {"absent": "No such file", ".": "not a file", "tenfold.toml": "kept from the agent"}.items():
        with pytest.raises(ConfigError, match=why):
            await app.ask("Look", files=[name])


def test_ask_takes_a_file_and_lists_those_that_it_made(tenfold, provider, shop, tmp_path):
    (tmp_path / "in.csv").write_text("a,b")
    provider.queue += [chat(calls=[("Write", {"path": "/workspace/out/b.txt", "content": "made"})]), chat("Done.")]
    answer, _, heading, file = tenfold("ask", "Go", "--file", "in.csv", "--db", shop).stdout.splitlines()
    assert (answer, heading, Path(file.strip()).read_text()) == ("Done.", "Files:", "made")
    assert provider.requests[0]["messages"][-1]["content"] == "Go\n[Attached: /workspace/in.csv]"
    assert Path(file.strip()).parents[1].joinpath("in.csv").read_text() == "a,b"


@needs_sandbox
def test_chat_works_on_the_current_folder_with_no_config(tenfold, provider, tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    (project / "ijson.py").write_text("raise SystemExit('a module was taken from the workspace')")
    command = "echo made > a.txt; seq 20000 | jq -c '[.]'"
    provider.queue += [chat(calls=[("Bash", {"command": command})]), chat("Done.")]
    done = tenfold("chat", "--profile", "coding", "--session", "s", stdin="Go\n")
    assert "Bash: in bubblewrap, with no network" in done.stderr
    assert "Shape: [number] (1 item) (20000 items, as JSONL)" in done.stderr
    assert (project / "a.txt").read_text() == "made\n"
    assert "ok    sandbox" in tenfold("doctor", "--profile", "coding").stdout
    tenfold("sessions", "delete", "s", "--profile", "coding")
    assert sorted(file.name for file in project.rglob("*")) == [".gitignore", ".spills", "a.txt", "ijson.py"]
