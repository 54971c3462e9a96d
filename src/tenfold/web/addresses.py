"""Which URLs and addresses a fetch may reach."""

import ipaddress
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from tenfold.errors import TenfoldError
from tenfold.text import one_line

if TYPE_CHECKING:
    import httpx2

LONGEST_URL = 4000
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_GLOBAL_IPV6 = ipaddress.ip_network("2000::/3")
_WRITTEN = re.compile(
    r"(?:https?://|(?<![\w@./-])(?=[a-z0-9-]+\.[a-z]))[^\s<>\"`，。；！？、（）“”【】「」《》]+", re.IGNORECASE
)


class Barred(TenfoldError):
    """The page is not there, or may not be reached."""


def parse_url(text: str) -> "httpx2.URL":
    """Without its fragment. One with no scheme is taken to be https."""
    import httpx2

    text = text.strip()
    with suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(text if re.match(r"[A-Za-z][\w+.-]*:(?!\d)", text) else f"https://{text}")
        if url.userinfo:
            raise Barred("A URL cannot hold a user's name or a password.")
        if (
            url.scheme in ("http", "https")
            and url.host
            and "%" not in url.host
            and (url.port or 0) < 65_536
            and len(text) <= LONGEST_URL
        ):
            return url.copy_with(fragment=None)
    raise Barred(f"{one_line(text, 100)} is not an http or https URL of at most {LONGEST_URL:,} characters.")


def identity(url: "httpx2.URL") -> str:
    """The same for the ways in which one page is written."""
    written = (url.netloc + url.raw_path).decode().removesuffix("/")
    return re.sub("%[0-9a-f]{2}", lambda escape: escape[0].upper(), written, flags=re.IGNORECASE)


def urls_in(text: str) -> Iterator["httpx2.URL"]:
    """Each also without the punctuation that may only end its sentence."""
    for written in _WRITTEN.findall(
        re.sub(r"[,;(]https?://", r" \g<0>", text),
    ):
        plain = re.split(r"[^!-~]", written)[0]  # Chinese goes on with no space
        for each in {written, plain, written.rstrip(".,;:!?'*"), written.rstrip(".,;:!?'*)]")}:
            with suppress(Barred):
                yield parse_url(each)


def is_under(host: str, domains: Iterable[str]) -> bool:
    host = "." + host.lower().removesuffix(".")
    return any(each == "*" or host.endswith("." + each.lower().removeprefix("*.")) for each in domains)


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    if isinstance(parsed, ipaddress.IPv6Address):
        carried = ipaddress.IPv4Address(parsed.packed[-4:]) if parsed in _NAT64 else parsed.sixtofour
        if not (inner := parsed.ipv4_mapped or carried):
            return parsed in _GLOBAL_IPV6 and parsed.is_global
        parsed = inner
    return parsed.is_global and not parsed.is_multicast


def may_reach(host: str, address: str, allowed: Iterable[str]) -> bool:
    """`allowed` has the names, addresses and ranges that are private and may be reached all the same."""
    for each in allowed:
        with suppress(ValueError):
            if each.lower() == host.lower() or ipaddress.ip_address(address) in ipaddress.ip_network(each, False):
                return True
    return is_public(address)


def private(host: str) -> Barred:
    return Barred(f"{host} is a private address. Only the operator can allow it, with allow_private under [web].")
