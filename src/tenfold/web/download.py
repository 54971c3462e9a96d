"""Fetch a URL. Each connection is made to an address that has just been checked, so a name cannot change under it."""

import asyncio
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import httpcore2
import httpx2

from tenfold.errors import TenfoldError
from tenfold.text import one_line
from tenfold.web.addresses import Barred, may_reach, parse_url, private

LARGEST_BYTES = 30 << 20
MOST_REDIRECTS = 10
CONNECT_SECONDS = 5  # for each of a name's addresses
_HEADERS = {
    "user-agent": "Mozilla/5.0 (compatible; Tenfold)",
    "accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "accept-encoding": "gzip, deflate",
}


@dataclass(frozen=True, slots=True)
class Download:
    """`url` is where the redirects ended."""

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
        except (OSError, UnicodeError):
            raise TenfoldError(f"There is no host {host}, or no network.") from None
        failure: Exception = private(host)
        for address in dict.fromkeys(str(each[4][0]) for each in found):
            if may_reach(host, address, self._allowed):
                try:
                    return await super().connect_tcp(address, port, CONNECT_SECONDS)
                except (httpcore2.ConnectError, httpcore2.ConnectTimeout) as error:
                    failure = error
        raise failure


class Downloader:
    """It keeps no cookies, and uses no proxy, which would look names up for itself."""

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
                        raise Barred(f"It redirects to {url}, which is not an allowed domain. WebFetch that to ask.")
        except TimeoutError:
            raise TenfoldError(f"{url.host} did not give the page within {self._seconds:g} s.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            raise TenfoldError(f"Cannot fetch from {url.host}: {one_line(str(error) or repr(error), 200)}") from None
        raise TenfoldError(f"It redirects more than {MOST_REDIRECTS} times.")

    async def _once(self, url: httpx2.URL) -> Download | httpx2.URL:
        response = await self._transport.handle_async_request(request := httpx2.Request("GET", url, headers=_HEADERS))
        response.request, body = request, bytearray()
        try:
            if response.has_redirect_location:
                return parse_url(str(url.join(response.headers["location"])))
            if not response.is_success:
                kind = Barred if response.status_code in (404, 410) else TenfoldError
                raise kind(f"{url.host} answered HTTP {response.status_code}.")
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
