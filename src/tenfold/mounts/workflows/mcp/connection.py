"""A connection to an MCP server, from its start to its end.

A task of its own holds the SDK's client, because the task that enters a client must also leave it.
"""

import asyncio
import math
import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import httpx2
import mcp_types as types
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError

from tenfold.config.schema import McpConfig
from tenfold.mounts.workflows.mcp.mending import mend
from tenfold.mounts.workflows.mcp.results import parts_of
from tenfold.proposals.records import Step
from tenfold.proposals.runs.action import Ending
from tenfold.text import one_line

START_SECONDS = 45
PROBE_SECONDS = 10
CLOSE_SECONDS = 10
REST_SECONDS = 10  # A server that failed to start is left this long, so that not every search tries it again.
FRESH_SECONDS = 10  # A list of tools is reused for this long.
MOST_TOOLS = 20_000
LARGEST_MESSAGE = 256 << 20
LONGEST_LOG = 1 << 20
_NOT_BEGUN = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


class McpConnection:
    def __init__(self, config: McpConfig, folder: Path) -> None:
        self.tools: list[dict[str, Any]] = []
        self.cause = ""
        self._config, self._folder = config, folder
        self._client: Client | None = None
        self._listed_at = -math.inf
        self._failed_at: float | None = None
        self._users = 0
        self._status = 200
        self._log = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115 (closed with the connection)
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self._task = asyncio.create_task(self._live())

    async def started(self) -> bool:
        await self._settled.wait()
        return self._client is not None

    async def refresh(self, *, always: bool) -> bool:
        """List the tools again, and say whether the connection is usable. A server that is at work is not asked."""
        if not self._client:
            return self._failed_at is None or time.monotonic() < self._failed_at + REST_SECONDS
        if self._task.done() or self._users or not (always or time.monotonic() > self._listed_at + FRESH_SECONDS):
            return not self._task.done()
        if os.fstat(self._log.fileno()).st_size > LONGEST_LOG:
            self._log.truncate(0)
        try:
            await self._list(self._client, PROBE_SECONDS)
        except Exception:
            return False
        return True

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1

    async def call(self, name: str, arguments: Mapping[str, Any]) -> Ending:
        assert self._client
        try:
            result = await self._client.call_tool(name, {**arguments})
        except Exception as error:
            cause = self._describe(error)
            if isinstance(error, MCPError) and not _is_transports(error):
                detail = "" if error.code in _NOT_BEGUN else cause
                return Ending(Step("failed", note=one_line(error.message, 4000), detail=detail))
            return Ending(Step("unknown", note="Its server gave no answer that could be read.", detail=cause))
        step = Step("failed", detail="Its server reported an error.") if result.is_error else Step("done")
        return Ending(step, await asyncio.to_thread(parts_of, result))

    async def close(self) -> None:
        self._closing.set()
        if not self._client:
            self._task.cancel()
        if (await asyncio.wait([self._task], timeout=CLOSE_SECONDS))[1]:
            self._task.cancel()
        self._settled.set()
        self._log.close()

    async def _live(self) -> None:
        try:
            async with asyncio.timeout(START_SECONDS) as limit, AsyncExitStack() as stack:
                client = Client(
                    await self._transport(stack),
                    client_info=types.Implementation(name="tenfold", version=version("tenfold")),
                    message_handler=self._hear,
                    middleware=[mend],
                    validate_tool_results=False,  # By then the work is done, and its result must not be lost.
                    cache=None,
                )
                await self._list(await stack.enter_async_context(client), START_SECONDS)
                limit.reschedule(None)
                self._client = client
                self._settled.set()
                await self._closing.wait()
        except Exception as error:
            self.cause, self._failed_at = self._describe(error), time.monotonic()
        finally:
            self._settled.set()

    async def _list(self, client: Client, seconds: float) -> None:
        self._listed_at = time.monotonic()
        tools: dict[str, dict[str, Any]] = {}
        cursors: list[str | None] = [None]
        while len(tools) < MOST_TOOLS:
            page = await asyncio.wait_for(client.list_tools(cursor=cursors[-1]), seconds)
            tools |= {tool.name: tool.model_dump(by_alias=True, exclude_none=True) for tool in page.tools if tool.name}
            if not page.next_cursor or page.next_cursor in cursors:
                break
            cursors.append(page.next_cursor)
        else:
            raise ValueError(f"It has {MOST_TOOLS:,} tools or more.")
        self.tools = [*tools.values()]

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._listed_at = -math.inf

    def _describe(self, error: BaseException) -> str:
        """Describe an error for the operator. The URL is left out, since it may hold a key."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = "No answer came in time" if isinstance(error, TimeoutError) else f"{type(error).__name__}: {error}"
        cause = one_line(cause.replace(self._config.url or "\0", "its URL"), 500).rstrip(".") + "."
        cause += f" The last response was HTTP {self._status}." if self._status >= 300 else ""
        with suppress(OSError, ValueError):
            size = os.fstat(self._log.fileno()).st_size
            if said := os.pread(self._log.fileno(), 600, max(0, size - 600)).decode(errors="replace").strip():
                cause += f" Its last words: {one_line(said, 600)}"
        return cause

    async def _transport(self, stack: AsyncExitStack) -> Any:
        async def note(response: httpx2.Response) -> None:
            self._status = response.status_code if response.request.method == "POST" else self._status

        config = self._config
        if not config.url:
            program, arguments = os.path.expanduser(config.command[0]), [*config.command[1:], *config.args]
            server = StdioServerParameters(command=program, args=arguments, env={**config.env}, cwd=self._folder)
            return stdio_client(server, self._log)
        http = httpx2.AsyncClient(
            headers=config.headers, timeout=httpx2.Timeout(30, read=None), event_hooks={"response": [note]}
        )
        http = await stack.enter_async_context(http)
        return streamable_http_client(config.url, http_client=http, max_sse_event_size=LARGEST_MESSAGE)


def _is_transports(error: MCPError) -> bool:
    """Spot a garbled answer, a redirect or a proxy's 502, which the SDK reports as the server's own errors."""
    return (
        isinstance(error, ConnectionClosedError | RequestTimeoutError)
        or error.code in (types.INVALID_REQUEST, types.PARSE_ERROR)
        or error.message.startswith(("Server returned an error response", "SSE stream failed"))
    )
