"""Convert a Word file to Markdown."""

import io
import re
import zipfile
from collections.abc import Iterator
from html import unescape
from typing import Any

from tenfold.mounts.files.converter.spans import repeat_spanning_cells


def _equation_text(equation: re.Match[bytes]) -> bytes:
    """Rewrite an equation as plain text, with the marks that keep 1/2 from reading as 12."""
    marks = {b"<m:num>": b"(", b"<m:den>": b"/(", b"<m:sup>": b"^(", b"<m:sub>": b"_(", b"<m:rad>": "√(".encode()}
    marks |= {b"<m:d>": b"("}
    marks |= {b"</" + tag[1:]: b")" for tag in marks}
    pieces = re.findall(rb"<m:t(?: [^>]*)?>([^<]*)|(</?m:\w+>)|<m:chr m:val=\"([^\"]*)", equation[0])
    text = b"".join(word + sign + marks.get(tag, b"") for word, tag, sign in pieces)
    return b'<w:r><w:t xml:space="preserve">%b</w:t></w:r>' % text


def _padded_row(row: re.Match[bytes]) -> bytes:
    return row[0] + b"<w:tc><w:p/></w:tc>" * min(int(row[1]), 63)


# What mammoth would drop without a word, and a form of it that it keeps.
_DROPPED: tuple[tuple[bytes, Any], ...] = (
    (rb"</?w:(fldSimple|dir|bdo)\b[^>]*>", b""),
    (rb"<w:cr\b[^>]*/>|<w:br [^>]*w:type=\"(?:page|column)\"[^>]*/>", b"<w:br/>"),
    (rb"<w:ruby>.*?<w:rubyBase>(.*?)</w:rubyBase>\s*</w:ruby>", rb"</w:r>\1<w:r>"),
    (rb"<m:oMath(Para|)\b[^>]*(?<!/)>.*?</m:oMath\1>", _equation_text),
    (rb"<w:gridBefore w:val=\"([0-9]+)\"\s*/>.*?</w:trPr>", _padded_row),
)


def docx(data: bytes) -> Iterator[str]:
    """Yield a document's Markdown, without bold and italics, whose marks would keep a search from finding a phrase."""
    import mammoth
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    margins: dict[str, None] = {}
    with zipfile.ZipFile(io.BytesIO(data)) as given, zipfile.ZipFile(plain := io.BytesIO(), "w") as changed:
        for name in filter(re.compile(r".*\.(xml|rels)$").match, given.namelist()):
            xml = given.read(name)
            for pattern, plainly in _DROPPED:
                xml = re.sub(pattern, plainly, xml, flags=re.DOTALL)
            changed.writestr(name, xml)
            if margin := re.match(r"word/(header|footer)", name):
                words = re.findall(r"<w:t(?: [^>]*)?>([^<]*)|</w:p>|<w:tab/>", xml.decode(errors="replace"))
                if text := unescape("".join(word or " " for word in words)).strip():
                    margins[f"[Page {margin[1]}: {text}]"] = None
    no_data = mammoth.images.img_element(lambda _: {"src": "image"})
    options = {"convert_image": no_data, "external_file_access": False, "style_map": "comment-reference => sup"}
    page = BeautifulSoup(mammoth.convert_to_html(plain, **options).value, "html.parser")
    for box in page.select("input"):
        box.replace_with("[x]" if box.has_attr("checked") else "[ ]")
    for inner in reversed(page.select("table table")):  # Markdown has no table in a table
        rows = (", ".join(cell.get_text(" ") for cell in row.find_all(["td", "th"])) for row in inner.find_all("tr"))
        inner.replace_with(f" [{'; '.join(rows)}] ")
    for cell in page.select("td, th"):
        for piece in cell.find_all(string=re.compile(r"\|")):
            piece.replace_with(re.sub(r"(?<!\\)\|", r"\\|", piece))
    for table in page.select("table:has([rowspan])"):
        repeat_spanning_cells(table)
    marks: dict[str, Any] = dict(heading_style="ATX", bullets="-", strip=["strong", "em"])
    marks |= dict(sup_symbol="<sup>", sub_symbol="<sub>")
    writer = MarkdownConverter(**marks, escape_asterisks=False, escape_underscores=False, table_infer_header=True)
    yield writer.convert_soup(page).strip()
    yield from margins
