"""Check every connection that a blocking client makes, whichever redirect or link has led to it.

httpx is given a transport that checks. git and yt-dlp look names up for themselves, so they are given a SOCKS5 proxy
(RFC 1928) on loopback, which looks each name up in their place.
"""

import selectors
import socket
import socketserver
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tenfold.errors import TenfoldError
from tenfold.network.addresses import reachable

if TYPE_CHECKING:
    import httpx2

CONNECT_SECONDS = 10  # for each of a name's addresses
STALL_SECONDS = 120  # for a handshake, or for one side to take what the other has sent
_VERSION, _NO_LOGIN, _CONNECT = 5, 0, 1
_IPV4, _NAME, _IPV6 = 1, 3, 4
_SUCCEEDED, _FAILED = 0, 1


@dataclass(frozen=True, slots=True)
class NetworkGuard:
    """Connects only to public addresses, and to the private names, addresses and ranges that are `allowed`."""

    allowed: Sequence[str]

    def connect(self, host: str, port: int) -> socket.socket:
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError, OverflowError):
            raise TenfoldError(f"There is no host {host}, or no network.") from None
        for address in reachable(host, found, self.allowed):
            try:
                connection = socket.create_connection((address, port), CONNECT_SECONDS)
            except OSError as error:
                cause = error.strerror or str(error)
            else:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                return connection
        raise TenfoldError(f"Cannot connect to {host}: {cause}.")

    def transport(self) -> "httpx2.HTTPTransport":
        import httpcore2
        import httpx2
        from httpcore2._backends.sync import SyncStream

        connect = self.connect

        class CheckedNetwork(httpcore2.SyncBackend):
            def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> SyncStream:
                return SyncStream(connect(host, port))

        transport = httpx2.HTTPTransport()
        transport._pool = httpcore2.ConnectionPool(
            httpx2.create_ssl_context(), keepalive_expiry=5, network_backend=CheckedNetwork()
        )
        return transport

    @contextmanager
    def proxy(self) -> Iterator[str]:
        """Run a proxy and yield its URL.

        SOCKS cannot carry a message, so if the block fails after a connection was refused, that refusal is raised.
        """
        with _Proxy(self) as proxy:
            threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield f"socks5h://127.0.0.1:{proxy.server_address[1]}"
            except TenfoldError:
                if proxy.refusal:
                    raise proxy.refusal from None
                raise
            finally:
                proxy.shutdown()


class _Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, guard: NetworkGuard) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.refusal: TenfoldError | None = None
        self._guard = guard

    def finish_request(self, request: Any, client_address: Any) -> None:
        """Serve one connection, in a thread of its own."""
        with suppress(OSError, ValueError):  # a side has hung up, or does not speak SOCKS5
            request.settimeout(STALL_SECONDS)
            host, port = _destination(request)
            try:
                far_side = self._guard.connect(host, port)
            except TenfoldError as error:
                self.refusal = error
                _answer(request, _FAILED)
                return
            with far_side:
                far_side.settimeout(STALL_SECONDS)
                _answer(request, _SUCCEEDED)
                _relay(request, far_side)


def _destination(client: socket.socket) -> tuple[str, int]:
    """Take the client's greeting, and read which host and port it asks for."""
    version, methods = _receive(client, 2)
    if version != _VERSION or _NO_LOGIN not in _receive(client, methods):
        raise ValueError("This is not SOCKS5 without a login.")
    client.sendall(bytes([_VERSION, _NO_LOGIN]))
    _, command, _, kind = _receive(client, 4)
    if command != _CONNECT or kind not in (_IPV4, _NAME, _IPV6):
        raise ValueError("This is not a request to connect.")
    if kind == _NAME:
        host = _receive(client, _receive(client, 1)[0]).decode()
    elif kind == _IPV4:
        host = socket.inet_ntop(socket.AF_INET, _receive(client, 4))
    else:
        host = socket.inet_ntop(socket.AF_INET6, _receive(client, 16))
    return host, int.from_bytes(_receive(client, 2))


def _receive(client: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := client.recv(size - len(data))):
            raise ConnectionError("The client hung up.")
        data += more
    return data


def _answer(client: socket.socket, outcome: int) -> None:
    client.sendall(bytes([_VERSION, outcome, 0, _IPV4]) + bytes(6))  # no client needs the proxy's address and port


def _relay(one: socket.socket, other: socket.socket) -> None:
    """Pass bytes both ways, until either side hangs up."""
    with selectors.DefaultSelector() as selector:
        selector.register(one, selectors.EVENT_READ, (one, other))
        selector.register(other, selectors.EVENT_READ, (other, one))
        while True:
            for ready, _ in selector.select():
                sender, receiver = ready.data
                if not (data := sender.recv(1 << 16)):
                    return
                receiver.sendall(data)
