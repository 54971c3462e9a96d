"""Serve an ASGI app on a port."""

import asyncio
import logging
import socket
from typing import Any

from tenfold.errors import TenfoldError

CLOSING_SECONDS = 3


def listen(address: str, port: int) -> tuple[socket.socket, str]:
    """Open a listening socket, and give it with its URL."""
    try:
        listener = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as error:
        raise TenfoldError(f"Cannot listen on {address}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{f'[{address}]' if ':' in address else address}:{listener.getsockname()[1]}"


async def serve_until_ended(app: Any, listener: socket.socket) -> None:
    import uvicorn

    logging.getLogger("uvicorn.error").addFilter(_is_worth_logging)
    quiet: dict[str, Any] = dict(log_config=None, log_level="warning", access_log=False, server_header=False)
    settings = uvicorn.Config(app, lifespan="off", ws="none", timeout_graceful_shutdown=CLOSING_SECONDS, **quiet)
    await uvicorn.Server(settings).serve([listener])


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Leave out the errors of requests that were cancelled because the server is stopping."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))
