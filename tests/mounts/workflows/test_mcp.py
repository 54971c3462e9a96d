"""Other servers as files."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tenfold import ConfigError, Tenfold
from tests.support import mcp_server
from tests.support.postgres import free_port
from tests.support.results import all_lines, listed, ok, refused
from tests.support.review import request
from tests.support.scripted import Script
from tests.support.shell import needs_sandbox, sh

EVERYTHING = Path(__file__).parents[2] / "node/node_modules/@modelcontextprotocol/server-everything/dist/index.js"
CRM = f"""
[mcp.crm]
command = {json.dumps([sys.executable, mcp_server.__file__])}
auto_approve = ["give", "contacts", "die", "hang", "grow", "who"]
"""


async def run(app, tool, /, server="crm", **arguments):
    return await app.call("RunWorkflow", {"path": f"/workflows/mcp/{server}/{tool}", "args": arguments})


async def test_five_hundred_tools_change_no_definition_and_start_on_first_use(agent):
    without = json.dumps((await agent()).tools())
    app = await agent(CRM, model=(model := Script("Hello.")))
    await app.ask("Hello.")
    assert "/workflows/mcp/crm/" in model.requests[0].system
    assert await listed(app, "/workflows") == ["/workflows/mcp/crm/", "/workflows/subagent"]
    assert not Path("started").exists()
    assert await ok(app, "Grep", pattern=r"case 491\b") == "/workflows/mcp/crm/tool_491:3: Handles case 491."
    assert len(await listed(app, "/workflows/mcp/crm")) == 500
    assert json.dumps(app.tools()) == without

    await run(app, "grow")
    assert "grown" in await ok(app, "Read", path="/workflows/mcp/crm/grown")


async def test_a_tool_needs_approval_whatever_its_server_says(agent, tenfold):
    app = await agent(CRM)
    text = await ok(app, "Read", path="/workflows/mcp/crm/note")
    assert "Risk: Its server calls it read-only. That is not checked.\nApproval: a person must" in text
    assert "- text (string or null; optional)" in text
    assert "text: 5 is not of type" in (await run(app, "note", text=5)).text
    assert "Did you mean text" in (await run(app, "note", txt="a")).text
    assert "Did you mean /workflows/mcp/crm/note" in (await run(app, "notes")).text
    id = await request(app, "mcp/crm/note", text="Call Bo")
    assert not Path("notes").exists()
    tenfold("runs", "approve", id)
    assert Path("notes").read_text() == "Call Bo\n"


async def test_a_long_odd_name_and_a_schema_of_alternatives_are_usable(agent):
    app = await agent(CRM)
    path = (await ok(app, "List", path="/workflows/mcp/crm", limit=1)).split("\n")[0]
    assert '"anyOf"' in await ok(app, "Read", path=path)
    assert "not valid under any" in await refused(app, "RunWorkflow", path=path, args={"c": 1})
    done = await app.runs.approve(await request(app, path.removeprefix("/workflows/"), b=2))
    assert done.result == f"{mcp_server.LONG} {{'b': 2}}"


async def test_all_of_a_result_reaches_the_model_once(agent):
    app = await agent(CRM)

    async def given(*blocks, **fields):
        content = [{"type": "text", "text": each} if isinstance(each, str) else each for each in blocks]
        return (await run(app, "give", x=1, content=content, **fields)).text.partition(" ")[2]

    assert await given(structuredContent={"a": 1}) == 'is done.\n{"a": 1}'
    assert await given("OK", structuredContent={"a": "茶"}) == 'is done.\nOK\n{"a": "茶"}'
    assert await given('{"a":1.10}', structuredContent={"a": 1.1}) == 'is done.\n{"a":1.10}'
    assert await given("Hi", structuredContent={"result": "Hi"}) == "is done.\nHi"
    assert "failed, perhaps after doing part of its work. No such deal" in await given("No such deal", isError=True)
    link, audio = (
        {"type": "resource_link", "name": "Deal", "uri": "crm://1"},
        {"type": "audio", "data": "AAEC", "mimeType": "x/y"},
    )
    assert re.search(r"crm://1.*\n.*3 bytes: /workspace/results/\w+-2.bin", await given(link, audio))
    assert (
        "refused by the workflow. Bad id" in (await run(app, "give", error={"code": -32602, "message": "Bad id"})).text
    )
    assert "work. No deal 7" in (await run(app, "give", error={"code": -32000, "message": "No deal 7"})).text
    assert "is unknown" in (await run(app, "give", error={"code": -32700, "message": "Garbled"})).text
    assert (await run(app, "give", structuredContent=[1])).text.endswith("done.\n[1]")
    assert await given("Hi", {"type": "novel"}) == 'is done.\nHi\n{"type": "novel"}'


@needs_sandbox
@pytest.mark.parametrize(("text", "structure"), [(True, True), (True, False), (False, True)])
async def test_a_result_of_two_megabytes_costs_little_and_any_record_is_found(agent, files, text, structure):
    app = await agent(CRM)
    result = (await run(app, "contacts", text=text, structure=structure)).text
    path = re.search(r'"(/workspace/[^"]+)', result)[1]
    assert len(result) < 2000 < 2_000_000 < (files / path.removeprefix("/workspace/")).stat().st_size
    assert '{"contacts": [{"id": string, "name": string, "note": string}] (4182 items)}' in result
    [line] = await all_lines(app, "Grep", pattern='"c4100"', path="/workspace")
    assert "Person 4100" in line
    assert json.loads(await sh(app, f"jq -c '.contacts[4100]' {path}")) == mcp_server.CONTACTS[4100]


async def test_a_server_that_dies_or_hangs_is_started_again(agent, monkeypatch):
    monkeypatch.setattr("tenfold.mounts.workflows.mcp.connection.PROBE_SECONDS", 0.5)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-ours")
    app = await agent(f'{CRM}timeout = 1\nenv = {{ CRM_KEY = "theirs" }}')

    async def process():
        found = json.loads((await run(app, "who")).text.partition("\n")[2])
        assert (found["CRM_KEY"], "OPENAI_API_KEY" in found) == ("theirs", False)
        return found["pid"]

    pids = [await process()]
    assert await process() == pids[0]
    os.kill(pids[0], signal.SIGKILL)
    pids.append(await process())
    for tool in ("die", "hang"):
        assert "is unknown" in (await run(app, tool)).text
        pids.append(await process())
    await app.__aexit__()
    assert (len({*pids}), [pid for pid in pids if Path(f"/proc/{pid}").exists()]) == (4, [])


async def test_a_server_that_never_starts_is_an_error_on_its_path_only(agent, monkeypatch, caplog):
    monkeypatch.setattr("tenfold.mounts.workflows.mount.PASSING_SECONDS", 1)
    monkeypatch.setattr("tenfold.mounts.workflows.mcp.connection.START_SECONDS", 2)
    broken = {
        "missing": 'command = "no-such-program --stdio"',
        "crashing": 'command = ["sh", "-c", "echo bad key sk-1 >&2"]',
        "silent": 'command = ["sleep", "600"]',
        "closed": f'url = "http://127.0.0.1:{free_port()}/key-in-path"',
    }
    app = await agent(CRM + "".join(f"[mcp.{name}]\n{setting}\n" for name, setting in broken.items()))
    await ok(app, "List", path="/workflows/mcp/crm")
    found, note = (await ok(app, "Grep", pattern="Keep a note")).split("\n")
    assert (found[:23], re.findall(r"mcp/(\w+)", note)) == ("/workflows/mcp/crm/note", [*broken])
    for name in broken:
        texts = [await refused(app, "List", path=f"/workflows/mcp/{name}"), (await run(app, "a", server=name)).text]
        assert all(f"/workflows/mcp/{name} did not start" in text and "key" not in text for text in texts)
    assert ("bad key sk-1" in caplog.text, "key-in-path" in caplog.text) == (True, False)
    assert not await app.runs.list()


@pytest.mark.parametrize(
    "setting",
    ["", 'command = "a"\nurl = "http://a"', 'command = "a \'b"', 'url = "http://a"\nenv = { A = "b" }', 'cmd = "a"'],
)
def test_a_bad_setting_is_refused(setting):
    Path("tenfold.toml").write_text(f"[mcp.crm]\n{setting}")
    with pytest.raises(ConfigError, match=r"mcp\.crm"):
        Tenfold()


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_the_reference_server_works_as_files(agent, files, transport):
    port, servers = free_port(), []

    def start():
        command, environment = ["node", EVERYTHING, "streamableHttp"], {**os.environ, "PORT": str(port)}
        servers.append(subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE))
        next(line for line in servers[-1].stderr if b"listening" in line)

    where = (
        f'command = "node"\nargs = ["{EVERYTHING}"]' if transport == "stdio" else f'url = "http://127.0.0.1:{port}/mcp"'
    )
    app = await agent(f'[mcp.all]\n{where}\nauto_approve = ["get-sum", "get-tiny-image", "get-structured-content"]')
    try:
        if transport == "http":
            await asyncio.to_thread(start)
        assert "/workflows/mcp/all/get-sum" in await ok(app, "Grep", pattern="sum of two", path="/workflows")
        assert "- a (number; required): First number" in await ok(app, "Read", path="/workflows/mcp/all/get-sum")
        assert "is 5." in (await run(app, "get-sum", server="all", a=2, b=3)).text
        assert (await run(app, "get-structured-content", server="all", location="Chicago")).text.count("humidity") == 1
        image = re.search(r"/workspace/(\S+png)", (await run(app, "get-tiny-image", server="all")).text)[1]
        assert (files / image).read_bytes().startswith(b"\x89PNG")
        id = await request(app, "mcp/all/echo", message="Hello")
        if transport == "http":
            servers[0].kill(), servers[0].wait()
            await asyncio.to_thread(start)
        assert (await app.runs.approve(id)).result == "Echo: Hello"
    finally:
        await app.__aexit__()
        for server in servers:
            with server:
                server.kill()
