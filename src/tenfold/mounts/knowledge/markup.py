"""Web pages, captions and sheets as Markdown."""

import html
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from tenfold.charsets import detect_encoding
from tenfold.errors import TenfoldError

LARGEST_HTML = 20 << 20
PARAGRAPH_SECONDS = 30
_AROUND = "script, style, noscript, template, svg, nav, [role=navigation], [role=search], pre button"
_CUE = re.compile(r"^\s*(?:(\d+):)?(\d\d?):(\d\d)[.,]\d+\s*-->.*$((?:\n.+)*)", re.MULTILINE)


def from_html(data: bytes, encoding: str | None, url: str) -> str:
    """Its main content, with code and tables, and without menus."""
    from bs4 import BeautifulSoup
    from bs4.dammit import EncodingDetector
    from markdownify import MarkdownConverter

    if len(data) > LARGEST_HTML:
        raise TenfoldError(f"The page is over {LARGEST_HTML >> 20} MB.")
    if (found := detect_encoding(data[:65_536])) not in ("utf-8", "utf-16-le", "utf-16-be") or data.isascii():
        found = encoding or EncodingDetector.find_declared_encoding(data, is_html=True) or found
    page = BeautifulSoup(data, "lxml", from_encoding={"gb2312": "gb18030"}.get((found or "").lower(), found))
    articles = page.select("article")
    main: Any = page.select_one("main, [role=main]") or (articles[0] if len(articles) == 1 else page.body or page)
    for element in main.select(_AROUND + (", body > header, footer, aside" if main is page.body else "")):
        element.extract()
    for element in main.select("img"):
        element.replace_with(element.get("alt") or "")
    for link in main.select("a[href]"):
        if not link["href"].startswith("#"):
            with suppress(ValueError):
                link["href"] = urljoin(url, link["href"])
        elif re.search(r"\w", link.get_text()):
            link.unwrap()
        else:  # the mark beside a heading
            link.extract()
    marks: dict[str, Any] = dict(heading_style="ATX", bullets="-", strip=["strong", "b", "em", "i", "title"])
    writer = MarkdownConverter(**marks, escape_asterisks=False, escape_underscores=False, table_infer_header=True)
    try:
        text = re.sub(r"\n{3,}", "\n\n", writer.convert_soup(main)).strip()
    except RecursionError:
        text = main.get_text("\n", strip=True)
    if not text:
        raise TenfoldError("The page has no text. It may need JavaScript.")
    title = "" if main.find("h1") or not page.title else " ".join(page.title.get_text().split())
    return (f"# {title}\n\n" if title else "") + text + "\n"


def from_captions(text: str, url: str = "") -> str:
    """WebVTT or SubRip, as a line for each half minute, which starts with its time."""
    paragraphs: list[tuple[int, list[str]]] = []
    last = ""
    for hours, minutes, seconds, lines in _CUE.findall(re.sub(r"\r\n?", "\n", text)):
        at = (int(hours or 0) * 60 + int(minutes)) * 60 + int(seconds)
        for line in (" ".join(html.unescape(_untagged(each)).split()) for each in lines.split("\n")):
            if line and line != last:  # automatic captions roll, so each line comes again
                if not paragraphs or at >= paragraphs[-1][0] + PARAGRAPH_SECONDS:
                    paragraphs.append((at, []))
                paragraphs[-1][1].append(last := line)
    if not paragraphs:
        raise TenfoldError("It holds no captions.")

    def time(at: int) -> str:
        clock = f"[{at // 3600}:{at // 60 % 60:02}:{at % 60:02}]"
        return f"{clock}({moment_link(url, at)})" if url else clock

    return "".join(f"{time(at)} {' '.join(lines)}\n\n" for at, lines in paragraphs)


def moment_link(url: str, seconds: int) -> str:
    return f"{url}{'&' if '?' in url else '?'}t={seconds}"


def _untagged(line: str) -> str:
    return re.sub(r"</?[a-z0-9][^<>]*>|\{\\[^{}]*\}", "", re.sub(r"<v(?:\.\S+)? ([^<>]+)>", r"\1: ", line))


def from_sheets(text: str) -> str:
    """The converter's rows as tables."""
    parts = re.split(r"(?m)^(## Sheet: .*)\n", text)
    lines = []
    for heading, body in zip(parts[1::2], parts[2::2], strict=True):
        rows = [line.replace("|", "\\|").split("\t") for line in body.split("\n") if line]
        width = max(map(len, rows), default=0)
        rows[:1] = [*([*first, *[""] * (width - len(first))] for first in rows[:1]), ["---"] * width] if rows else []
        lines += [heading, "", *(f"| {' | '.join(row)} |" for row in rows), ""]
    return "\n".join(lines)
