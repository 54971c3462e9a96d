"""Fetch a URL. Each connection is made to an address that has just been checked, so a name cannot change under it."""

import asyncio
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpcore2
import httpx2

from tenfold.errors import TenfoldError
from tenfold.network.addresses import UrlUnavailable, reachable
from tenfold.text import one_line
from tenfold.web.addresses import parse_url

LARGEST_BYTES = 30 << 20
MOST_REDIRECTS = 10
CONNECT_SECONDS = 5  # for each of a name's addresses
_HEADERS = {
    "user-agent": "Mozilla/5.0 (compatible; Tenfold)",
    "accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "accept-encoding": "gzip, deflate",
}


class TemporaryFailure(TenfoldError):
    """The site is busy, down or out of reach, so a later try may get the page."""


@dataclass(frozen=True, slots=True)
class Download:
    """A response's body and type. `url` is where the redirects ended."""

    url: str
    media_type: str
    charset: str | None
    body: bytes


class _CheckedNetwork(httpcore2.AnyIOBackend):
    def __init__(self, allowed: Sequence[str]) -> None:
        self._allowed = allowed

    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> Any:
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            kind = TemporaryFailure if getattr(error, "errno", None) == socket.EAI_AGAIN else TenfoldError
            raise kind(f"There is no host {host}, or no network.") from None
        *others, last = reachable(host, found, self._allowed)
        for address in others:
            with suppress(httpcore2.ConnectError, httpcore2.ConnectTimeout):
                return await super().connect_tcp(address, port, CONNECT_SECONDS)
        return await super().connect_tcp(last, port, CONNECT_SECONDS)


class Downloader:
    """Fetches pages. It keeps no cookies, and uses no proxy, since a proxy would look names up for itself."""

    def __init__(self, allowed: Sequence[str], seconds: float) -> None:
        self._seconds = seconds
        self._transport = httpx2.AsyncHTTPTransport()
        self._transport._pool = httpcore2.AsyncConnectionPool(
            httpx2.create_ssl_context(),
            max_connections=None,
            max_keepalive_connections=32,
            keepalive_expiry=2,
            network_backend=_CheckedNetwork(allowed),
        )

    async def get(self, url: httpx2.URL, may_follow: Callable[[httpx2.URL], bool] = lambda _: True) -> Download:
        try:
            async with asyncio.timeout(self._seconds):
                for _ in range(MOST_REDIRECTS + 1):
                    if isinstance(found := await self._once(url), Download):
                        return found
                    if not may_follow(url := found):
                        raise UrlUnavailable(
                            f"It redirects to {url}, which is not an allowed domain. WebFetch that to ask."
                        )
        except TimeoutError:
            raise TemporaryFailure(f"{url.host} did not give the page within {self._seconds:g} s.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            kind = TemporaryFailure if isinstance(error, httpx2.TransportError) else TenfoldError
            raise kind(f"Cannot fetch from {url.host}: {one_line(str(error) or repr(error), 200)}") from None
        raise TenfoldError(f"It redirects more than {MOST_REDIRECTS} times.")

    async def _once(self, url: httpx2.URL) -> Download | httpx2.URL:
        response = await self._transport.handle_async_request(request := httpx2.Request("GET", url, headers=_HEADERS))
        response.request, body = request, bytearray()
        try:
            if response.has_redirect_location:
                return parse_url(str(url.join(response.headers["location"])))
            if not response.is_success:
                raise _refusal(url.host, response.status_code)
            async for chunk in response.aiter_bytes():
                if len(body) + len(chunk) > LARGEST_BYTES:
                    raise TenfoldError(f"It is over {LARGEST_BYTES >> 20} MB, which is the limit.")
                body += chunk
        finally:
            await response.aclose()
        media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        return Download(str(url), media_type, response.charset_encoding, bytes(body))

    async def close(self) -> None:
        await self._transport.aclose()


def _refusal(host: str, status: int) -> TenfoldError:
    message = f"{host} answered HTTP {status}."
    if status in (404, 410):
        return UrlUnavailable(message)
    return TemporaryFailure(message) if status in (408, 429) or 500 <= status < 600 else TenfoldError(message)
