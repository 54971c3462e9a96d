"""A documentation site: the pages in its llms.txt or its sitemap."""

import hashlib
import html
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NoReturn
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

import httpx2

from tenfold.decoding import decode
from tenfold.errors import TenfoldError
from tenfold.mounts.knowledge.markup import from_html
from tenfold.mounts.knowledge.sources.fetching import LARGEST_PAGE, FetchedPage, SiteClient
from tenfold.mounts.knowledge.sources.item import FileSelection, SourceItem, slug
from tenfold.network.guard import NetworkGuard
from tenfold.tree.folder import Names

MOST_PAGES = 50_000
MOST_LISTS = 200
AT_ONCE = 4
_LINK = re.compile(r"\]\(\s*<?((?:[^\s()<>]|\([^\s()]*\))+)|^\s*(?:[-*]\s*)?(https?://\S+)", re.MULTILINE)
_LOCATION = re.compile(r"<(?:(?!image:|video:)\w+:)?loc>\s*(?:<!\[CDATA\[)?([^<\]]+)")
_LOGIN = re.compile(r"/(log-?in|sign[-_]?in|sso|o?auth)\b", re.IGNORECASE)
_MOVED = re.compile(rb"(?i)http-equiv=.?refresh[^>]*url=")
_CONDITIONS = {"etag": "if-none-match", "last-modified": "if-modified-since"}


class SiteSource:
    def __init__(self, url: str, choice: FileSelection, guard: NetworkGuard | None = None) -> None:
        """Take any name and password out of the URL. They are for logging in, and must not reach a citation."""
        parts = urlsplit(url)
        self.login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
        self.url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self.choice, self.guard = choice, guard

    def items(self, stamps: Mapping[str, str]) -> Iterator[SourceItem]:
        transport = self.guard.transport() if self.guard else None  # with one, the client uses no proxy
        with (
            httpx2.Client(timeout=30, auth=self.login, transport=transport) as client,
            ThreadPoolExecutor(AT_ONCE) as pool,
        ):
            site = SiteClient(self.url, client)
            named = _named(self._listed(site), self._top)
            wanted = [names for names, url in named.items() if self.choice.takes(names, *self._spellings(url))]
            for start in range(0, len(wanted), 8 * AT_ONCE):
                some = wanted[start : start + 8 * AT_ONCE]
                yield from filter(None, pool.map(lambda names: _item(site, names, named[names], stamps), some))

    @property
    def _top(self) -> str:
        """Return the path under which the site's pages lie."""
        return re.sub(r"/?([^/]*\.(txt|xml|xml\.gz|html?))?$", "", urlsplit(self.url).path, count=1) + "/"

    def _spellings(self, url: str) -> list[Names]:
        """Return the forms of a URL's path, by which a pattern may name the page too."""
        path = unquote(urlsplit(url).path)
        return [tuple(filter(None, each.split("/"))) for each in (path, path.removeprefix(self._top))]

    def _listed(self, site: SiteClient) -> list[str]:
        if urlsplit(self.url).path.endswith((".txt", ".xml", ".xml.gz")):
            groups, prefix = [[self.url]], "/"
        else:
            near, root, prefix = urljoin(self.url, self._top), urljoin(self.url, "/"), self._top
            llms = [f"{near}llms.txt"], [f"{root}llms.txt"]
            lists = (*llms, [f"{near}sitemap.xml"], site.sitemaps, [f"{root}sitemap.xml"])
            groups = [group for place, group in enumerate(lists) if group not in lists[:place]]
        for group in groups:
            urls = {url.removesuffix("/"): url for url in _urls(site, [*group]) if site.allows(url)}.values()
            if pages := sorted(url for url in urls if f"{urlsplit(url).path}/".startswith(prefix)):
                return pages
        raise TenfoldError(f"No llms.txt or sitemap that robots.txt allows lists any page of this site under {prefix}")


def _urls(site: SiteClient, lists: list[str]) -> Iterator[str]:
    """Yield the pages that some sitemaps or llms.txt files list.

    Further lists that they lead to are added to `lists`.
    """
    found, guessed = 0, {*lists}
    for url in lists:
        page, harmless = site.get(url), (200, 404, 410, *((400, 401, 403) if url in guessed else ()))
        if page and page.status not in harmless:  # its pages must not count as removed
            raise TenfoldError(f"{urlsplit(url).path} gave HTTP {page.status}.")
        text = _list_text(page.body) if page else ""
        if not page or re.match(r"\s*<(!doctype html|html)", text, re.IGNORECASE):  # some sites answer every path so
            continue
        is_xml = text.lstrip().startswith("<")
        links = map(html.unescape, _LOCATION.findall(text)) if is_xml else map("".join, _LINK.findall(text))
        for link in filter(None, (_absolute(page.url, each) for each in links)):
            if "<sitemapindex" in text[:2000] or link.endswith("/llms.txt"):
                lists += [] if link in lists else [link]
            elif not link.endswith("/llms-full.txt"):
                found += 1
                yield link
        if found > MOST_PAGES or len(lists) > MOST_LISTS:
            raise TenfoldError(f"It lists over {MOST_PAGES:,} pages or {MOST_LISTS} sitemaps. Name a smaller sitemap.")


def _absolute(base: str, link: str) -> str:
    try:
        return urldefrag(urljoin(base, link.strip().replace(" ", "%20"))).url
    except ValueError:
        return ""


def _list_text(body: bytes) -> str:
    try:
        body = zlib.decompressobj(31).decompress(body, LARGEST_PAGE) if body.startswith(b"\x1f\x8b") else body
    except zlib.error:
        raise TenfoldError("A sitemap is damaged.") from None
    return body.decode("utf-8-sig", "replace")


def _named(urls: list[str], top: str) -> dict[Names, str]:
    named: dict[Names, str] = {}
    for url in urls:
        parts = urlsplit(url)
        path = f"{parts.path}/".removeprefix(top)
        *folders, last = [slug(unquote(each)) for each in path.split("/") if each] or ["index"]
        stem = re.sub(r"(\.(html?|mdx?|php|aspx?))+$", "", last)
        stem += f"-{slug(unquote(parts.query))}" if parts.query else ""
        if (*folders, f"{stem}.md") in named:
            stem += "-" + hashlib.sha256(url.encode()).hexdigest()[:6]
        named[(*folders, f"{stem}.md")] = url
    return named


def _item(site: SiteClient, names: Names, url: str, stamps: Mapping[str, str]) -> SourceItem | None:
    """Fetch a page as an item.

    One that fails for the moment gives an item that raises, so that its last good text is kept.
    """
    old = stamps.get("/".join(names), "")
    known = json.loads(old) if old.startswith("{") else {}
    conditions = {asks: known[name] for name, asks in _CONDITIONS.items() if name in known and known["url"] == url}
    try:
        page = site.get(url, conditions)
        if not page or (_LOGIN.search(page.url) and not _LOGIN.search(url)):
            raise TenfoldError("It leads to a login, another site, or a page that robots.txt forbids.")
        if page.status in (404, 410) or (len(page.body) < 2000 and _MOVED.search(page.body)):
            return None
        if page.status not in (200, 304):
            raise TenfoldError(f"HTTP {page.status}.")
    except TenfoldError as error:
        return SourceItem(names, "", partial(_fail, error), url)
    marks = {name: page.headers[name] for name in _CONDITIONS if name in page.headers}
    marks |= {"url": url, "body": hashlib.sha256(page.body).hexdigest()}
    stamp = old if page.status == 304 else json.dumps(marks)
    kind = page.headers.get("content-type", "")
    return SourceItem(names, stamp, partial(_content, page, kind), url, is_ready="html" in kind)


def _content(page: FetchedPage, kind: str) -> bytes:
    charset = next(iter(re.findall(r"(?i)charset=\"?([\w-]+)", kind)), None)
    if "html" in kind:
        return from_html(page.body, charset, page.url).encode(errors="replace")
    return decode(page.body, charset).encode(errors="replace") if charset and "text/" in kind else page.body


def _fail(error: TenfoldError) -> NoReturn:
    raise error
