"""What Tenfold adds to the SDK's own cost, as ratios within one run. Run it with `make bench`."""

import asyncio
import sys
import tempfile
from pathlib import Path

from mcp import Client, StdioServerParameters

from benchmarks.measure import TIMES, medians, report
from tenfold.demo.shop import build_demo

BARE = """
import asyncio
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp_types import CallToolResult, ListToolsResult, TextContent

async def tools(*_):
    return ListToolsResult(tools=[])

async def call(*_):
    return CallToolResult(content=[TextContent(text="x" * 200)])

async def main():
    server = Server("bare", on_list_tools=tools, on_call_tool=call)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())

asyncio.run(main())
"""


def client(*arguments):
    return Client(StdioServerParameters(command=sys.executable, args=[*arguments]), validate_tool_results=False)


def reading(connected):
    async def read():
        assert not (await connected.call_tool("Read", {"path": "/products/3"})).is_error

    return read


def starting(arguments):
    async def start():
        async with client(*arguments) as connected:
            await reading(connected)()

    return start


async def main(folder):
    ours, bare = ("-m", "tenfold", "mcp", "--config", str(build_demo(folder))), ("-c", BARE)
    print(TIMES)
    async with client(*ours) as first, client(*bare) as second:
        report(
            "Read a row and log it, against a server that does nothing", *await medians(reading(first), reading(second))
        )
    report("Start, read a row and end", *await medians(starting(ours), starting(bare), rounds=5, calls=1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(main(Path(name)))
