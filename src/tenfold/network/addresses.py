"""Decide which addresses may be connected to."""

import ipaddress
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from tenfold.errors import TenfoldError

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_GLOBAL_IPV6 = ipaddress.ip_network("2000::/3")


class UrlUnavailable(TenfoldError):
    """The page is not there, or may not be reached."""


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    if isinstance(parsed, ipaddress.IPv6Address):
        carried = ipaddress.IPv4Address(parsed.packed[-4:]) if parsed in _NAT64 else parsed.sixtofour
        if not (inner := parsed.ipv4_mapped or carried):
            return parsed in _GLOBAL_IPV6 and parsed.is_global
        parsed = inner
    return parsed.is_global and not parsed.is_multicast


def may_reach(host: str, address: str, allowed: Iterable[str]) -> bool:
    """Tell whether an address is public, or is among the private names, addresses and ranges that are `allowed`."""
    for each in allowed:
        with suppress(ValueError):
            if each.lower() == host.lower() or ipaddress.ip_address(address) in ipaddress.ip_network(each, False):
                return True
    return is_public(address)


def private(host: str) -> UrlUnavailable:
    return UrlUnavailable(
        f"{host} is a private address. Only the operator can allow it, with allow_private under [web]."
    )


def reachable(host: str, found: Iterable[tuple[Any, ...]], allowed: Sequence[str]) -> list[str]:
    """Return those of `getaddrinfo`'s addresses for a host that may be reached, or raise if there are none.

    Connect to these and never to the name, which could give another address the second time.
    """
    addresses = dict.fromkeys(str(each[4][0]) for each in found)
    if permitted := [address for address in addresses if may_reach(host, address, allowed)]:
        return permitted
    raise private(host)
