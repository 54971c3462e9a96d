"""Serve over standard input and output, or over HTTP to users who have a token."""

import asyncio
import hashlib
import logging
import os
import socket
import sys
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any, cast

from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.provider import AccessToken
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings

from tenfold.errors import TenfoldError
from tenfold.hosts.mcp.server import Host
from tenfold.runtime import Runtime

LARGEST_MESSAGE = 32 << 20
CLOSING_SECONDS = 3


async def serve_stdio(runtime: Runtime, user: str | None, session: str | None, *, elicits: bool) -> None:
    host = Host(runtime, lambda _: user, session, elicits=elicits)
    server = await host.server()
    try:
        # From here on, all else that is printed goes to standard error.
        async with stdio_server(cast(Any, _input_lines())) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
    finally:
        await host.finish()


async def _input_lines() -> AsyncIterator[str]:
    """The SDK's own reader cannot be stopped while it waits, so no signal would end the process."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

    def read() -> None:
        with os.fdopen(os.dup(0), "rb") as source, suppress(RuntimeError):  # the loop has closed
            with suppress(OSError):
                while line := source.readline(LARGEST_MESSAGE):
                    loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line.decode(errors="replace")


class _Tokens:
    """By digest, so that the time of a look-up tells nothing of a token."""

    def __init__(self, tokens: Mapping[str, str]) -> None:
        self._users = {_digest(token): user for user, token in tokens.items()}

    async def verify_token(self, token: str) -> AccessToken | None:
        user = self._users.get(_digest(token))
        return AccessToken(token="", client_id=user, scopes=[]) if user else None


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _is_news(record: logging.LogRecord) -> bool:
    """A request that is cut off at the end is no fault."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


async def serve_http(runtime: Runtime, address: str, port: int, *, elicits: bool) -> None:
    import uvicorn
    from starlette.middleware.authentication import AuthenticationMiddleware

    host = Host(runtime, lambda request: request.request.user.username, None, elicits=elicits)  # type: ignore[union-attr]
    server = await host.server()
    # The token is the guard, so a proxy may pass any Host. No browser's page has any business here.
    security = TransportSecuritySettings(validate_host=False)
    app = server.streamable_http_app(transport_security=security, max_request_body_size=LARGEST_MESSAGE)
    guarded = AuthenticationMiddleware(
        RequireAuthMiddleware(app, []), BearerAuthBackend(_Tokens(runtime.config.tokens))
    )
    settings = uvicorn.Config(guarded, lifespan="off", log_level="warning", timeout_graceful_shutdown=CLOSING_SECONDS)
    logging.getLogger("uvicorn.error").addFilter(_is_news)
    try:
        listener = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as error:
        raise TenfoldError(f"Cannot listen on {address}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    name = f"[{address}]" if ":" in address else address
    print(f"Serving MCP at http://{name}:{listener.getsockname()[1]}/mcp", file=sys.stderr, flush=True)
    try:
        async with server.session_manager.run():
            await uvicorn.Server(settings).serve([listener])
    finally:
        await host.finish()
