"""A Word file as Markdown."""

import io
import re
import zipfile
from collections.abc import Iterator
from copy import copy
from html import unescape
from typing import Any


def docx(data: bytes) -> Iterator[str]:
    """Without bold and italics, whose marks would keep a search from finding a phrase."""
    import mammoth
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    margins: dict[str, None] = {}
    with zipfile.ZipFile(io.BytesIO(data)) as given, zipfile.ZipFile(plain := io.BytesIO(), "w") as changed:
        for name in filter(re.compile(r".*\.(xml|rels)$").match, given.namelist()):
            changed.writestr(
                name, xml := re.sub(rb"</?w:fldSimple\b[^>]*>", b"", given.read(name))
            )  # mammoth drops these
            if margin := re.match(r"word/(header|footer)", name):
                words = re.findall(r"<w:t(?: [^>]*)?>([^<]*)|</w:p>|<w:tab/>", xml.decode(errors="replace"))
                if text := unescape("".join(word or " " for word in words)).strip():
                    margins[f"[Page {margin[1]}: {text}]"] = None
    no_data = mammoth.images.img_element(lambda _: {"src": "image"})
    options = {"convert_image": no_data, "external_file_access": False, "style_map": "comment-reference => sup"}
    page = BeautifulSoup(mammoth.convert_to_html(plain, **options).value, "html.parser")
    for cell in page.select("td, th"):
        for piece in cell.find_all(string=re.compile(r"\|")):
            piece.replace_with(re.sub(r"(?<!\\)\|", r"\\|", piece))
    for table in page.select("table:has([rowspan])"):
        _repeat_spanning_cells(table)
    marks: dict[str, Any] = {
        "sup_symbol": "<sup>",
        "sub_symbol": "<sub>",
        "strip": ["strong", "em"],
        "heading_style": "ATX",
        "bullets": "-",
    }
    writer = MarkdownConverter(**marks, escape_asterisks=False, escape_underscores=False, table_infer_header=True)
    yield writer.convert_soup(page).strip()
    yield from margins


def _repeat_spanning_cells(table: Any) -> None:
    """Markdown has no cell of several rows, and without it those to its right would move left."""
    above: dict[int, tuple[Any, int]] = {}  # by column, with the number of rows that each still covers
    for row in (each for each in table.find_all("tr") if each.find_parent("table") is table):
        cells, column = [cell.extract() for cell in row.find_all(["td", "th"], recursive=False)], 0
        while cells or column in above:
            cell, rows = above.pop(column) if column in above else (cells[0], int(cells.pop(0).get("rowspan", 1)))
            row.append(copy(cell))
            if rows > 1:
                above[column] = cell, rows - 1
            column += int(cell.get("colspan", 1))
