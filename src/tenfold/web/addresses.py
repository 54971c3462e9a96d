"""Read, compare and find the URLs that a fetch is given."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from tenfold.network.addresses import UrlUnavailable
from tenfold.text import one_line

if TYPE_CHECKING:
    import httpx2

LONGEST_URL = 4000
_WRITTEN = re.compile(
    r"(?:https?://|(?<![\w@./-])(?=[a-z0-9-]+\.[a-z]))[^\s<>\"`，。；！？、（）“”【】「」《》]+", re.IGNORECASE
)


def parse_url(text: str) -> "httpx2.URL":
    """Parse a URL and drop its fragment. One with no scheme is taken to be https."""
    import httpx2

    text = text.strip()
    with suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(text if re.match(r"[A-Za-z][\w+.-]*:(?!\d)", text) else f"https://{text}")
        if url.userinfo:
            raise UrlUnavailable("A URL cannot hold a user's name or a password.")
        has_address = url.host and "%" not in url.host and (url.port or 0) < 65_536
        if url.scheme in ("http", "https") and has_address and len(text) <= LONGEST_URL:
            return url.copy_with(fragment=None)
    raise UrlUnavailable(f"{one_line(text, 100)} is not an http or https URL of at most {LONGEST_URL:,} characters.")


def identity(url: "httpx2.URL") -> str:
    """Return a key that is the same for the different ways to write one page's URL."""
    written = (url.netloc + url.raw_path).decode().removesuffix("/")
    return re.sub("%[0-9a-f]{2}", lambda escape: escape[0].upper(), written, flags=re.IGNORECASE)


def urls_in(text: str) -> Iterator["httpx2.URL"]:
    """Yield the URLs in a text, each also without any punctuation that may only end its sentence."""
    for written in _WRITTEN.findall(re.sub(r"[,;(]https?://", r" \g<0>", text)):
        plain = re.split(r"[^!-~]", written)[0]  # Chinese goes on with no space
        for each in {written, plain, written.rstrip(".,;:!?'*"), written.rstrip(".,;:!?'*)]")}:
            with suppress(UrlUnavailable):
                yield parse_url(each)


def is_under(host: str, domains: Iterable[str]) -> bool:
    host = "." + host.lower().removesuffix(".")
    return any(each == "*" or host.endswith("." + each.lower().removeprefix("*.")) for each in domains)
