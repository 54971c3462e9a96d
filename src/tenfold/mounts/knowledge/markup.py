"""Convert web pages and sheets to Markdown."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from tenfold.decoding import decode
from tenfold.errors import TenfoldError
from tenfold.mounts.files.converter.spans import repeat_spanning_cells

LARGEST_HTML = 20 << 20
_NOT_CONTENT = "script, style, noscript, template, svg, nav, [role=navigation], [role=search], pre button"
_DECLARATION = re.compile(rb"(?i)<(?:meta|\?xml)[^>]{1,200}(?:charset|encoding) ?= ?[\"']?([\w-]+)")


def decode_html(data: bytes, encoding: str | None) -> str:
    """Decode a page. `encoding` is the one that its response declared, which outranks the page's own declaration."""
    declared = _DECLARATION.search(data[:8192])
    return decode(data, encoding, declared[1].decode() if declared else None)


def from_html(data: bytes, encoding: str | None, url: str, *, whole: bool = False) -> str:
    """Convert a page's main content, with its code and tables but no menus.

    `whole` keeps the rest too, such as a footer.
    """
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    if len(data) > LARGEST_HTML:
        raise TenfoldError(f"The page is over {LARGEST_HTML >> 20} MB.")
    page = BeautifulSoup(decode_html(data, encoding).replace("</html>", "").replace("</body>", ""), "lxml")
    marked = None if whole else page.select_one("main:not([hidden]), [role=main]:not([hidden])")
    main: Any = marked or page.body or page
    with suppress(ValueError):
        url = urljoin(url, str(base["href"])) if (base := page.select_one("base[href]")) else url
    margins = ", body > header, body > footer" if main is page.body and not whole else ""
    for element in main.select(_NOT_CONTENT + margins):
        element.extract()
    for element in main.select("img"):
        element.replace_with(element.get("alt") or "")
    for element in main.select("sup"):
        element.insert(0, "^")
    for table in reversed(main.select("table:has([rowspan])")):
        repeat_spanning_cells(table)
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


def from_sheets(text: str) -> str:
    """Turn the converter's tab-separated rows into Markdown tables."""
    parts = re.split(r"(?m)^(## Sheet: .*)\n", text)
    lines = []
    for heading, body in zip(parts[1::2], parts[2::2], strict=True):
        rows = [line.replace("|", "\\|").split("\t") for line in body.split("\n") if line]
        width = max(map(len, rows), default=0)
        rows[:1] = [*([*first, *[""] * (width - len(first))] for first in rows[:1]), ["---"] * width] if rows else []
        lines += [heading, "", *(f"| {' | '.join(row)} |" for row in rows), ""]
    return "\n".join(lines)
