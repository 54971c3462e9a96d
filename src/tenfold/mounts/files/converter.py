"""A program that turns the document on its standard input into text, or an image into one that a model takes.

It runs as a process of its own, so that a damaged file or a zip bomb costs only that process. It imports nothing of
Tenfold's. The last line of its standard error describes the result, or says why there is none. Its arguments
are the kind of file, and the folders to import from.
"""

import ctypes
import datetime
import io
import re
import resource
import sys
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from html import unescape
from itertools import repeat
from typing import Any

MOST_MEMORY = 2 << 30
LONGEST_SIDE = 2000  # Anthropic's limit, once a request has many images
SCALED_SIDE = 1568
LARGEST_IMAGE = 1_000_000
MERGED_NAMED = 30
ORIENTATION = 274  # an EXIF tag
_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})


def xlsx(data: bytes) -> Iterator[str]:
    """A formula shows as its result, or as itself where no program has yet worked that out."""
    import openpyxl

    results, formulas = (openpyxl.load_workbook(io.BytesIO(data), True, data_only=each) for each in (True, False))
    if not results.worksheets:  # as in the "strict" variant of the format
        yield from xls(data)
    for sheet in results.worksheets:
        other: Any = formulas[sheet.title]
        for each in (sheet, other):
            each.reset_dimensions()  # some programs write wrong ones
        has_formulas, merged = _glance(other)
        rows: Iterable[Iterable[object]] = sheet.iter_rows(values_only=True)
        if has_formulas:
            rows = map(map, repeat(_result_or_formula), sheet.iter_rows(), other.iter_rows(values_only=True))
        notes = ["hidden"] * (sheet.sheet_state != "visible")
        notes += [f"merged: {', '.join(merged[:MERGED_NAMED])}{', …' * (len(merged) > MERGED_NAMED)}"] * bool(merged)
        yield from _sheet(sheet.title + (f" ({'; '.join(notes)})" if notes else ""), rows)


def _result_or_formula(cell: Any, formula: Any) -> object:
    is_known = cell.value is not None or cell.data_type == "str"  # a result may be the empty text
    return cell.value if is_known else getattr(formula, "text", formula)


def _glance(sheet: Any) -> tuple[bool, list[str]]:
    """Whether it has formulas, and its merged ranges. Reading a sheet a second time is slow, and this is not."""
    merged: dict[bytes, None] = {}
    has_formulas, end = False, b""
    with sheet._get_source() as source:
        while chunk := source.read(1 << 20):
            has_formulas |= b"</f>" in end + chunk or b":f>" in end + chunk
            merged |= dict.fromkeys(re.findall(rb'mergeCell ref="([A-Z0-9:]+)"', end + chunk))
            end = chunk[-50:]
    return has_formulas, [each.decode() for each in merged]


def xls(data: bytes) -> Iterator[str]:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for name in book.sheet_names:
        yield from _sheet(name, book.get_sheet_by_name(name).to_python(skip_empty_area=False))


def _sheet(name: str, rows: Iterable[Iterable[object]]) -> Iterator[str]:
    yield f"## Sheet: {name}"
    empty = 0
    for row in rows:
        if line := "\t".join(map(_cell, row)).rstrip("\t"):
            yield "\n" * empty + line  # empty rows count, so that a row's number can be worked out
        empty = 0 if line else empty + 1


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case float():
            return repr(value).removesuffix(".0")
        case datetime.datetime():
            return str(value).removesuffix(" 00:00:00")
    text = str(value)
    if "_x00" in text:  # how the format writes a control character
        text = re.sub("_x(00[0-9A-F]{2})_", lambda match: chr(int(match[1], 16)), text)
    return text.translate(_ESCAPES)


def pdf(data: bytes) -> Iterator[str]:
    import pypdfium2

    document = pypdfium2.PdfDocument(data)
    document.init_forms()
    for number, page in enumerate(document, 1):
        text = page.get_textpage().get_text_bounded().replace("\r\n", "\n").replace("\x02", "-\n").strip()
        yield f"## Page {number}"
        yield text or "[This page has no text. It may be a scan.]"
        yield from _fields(document.formenv, page) if document.formenv else ()
        page.close()


def _fields(form: Any, page: Any) -> Iterator[str]:
    """What was filled in is not part of a page's text."""
    from pypdfium2 import raw

    def text(get: Any, field: Any) -> str:
        buffer = ctypes.create_string_buffer(size := get(form, field, None, 0))
        get(form, field, ctypes.cast(buffer, ctypes.POINTER(ctypes.c_ushort)), size)
        return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")

    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        field = raw.FPDFPage_GetAnnot(page, index)
        if value := text(raw.FPDFAnnot_GetFormFieldValue, field):
            yield f"[Field {text(raw.FPDFAnnot_GetFormFieldName, field)}: {value}]"
        raw.FPDFPage_CloseAnnot(field)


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


def image(data: bytes) -> str:
    """It is decoded in full, since a provider refuses every request that holds a broken one."""
    from PIL import Image, ImageOps

    picture = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP"))
    kind, (width, height) = picture.format, picture.size
    picture.load()
    about = f"A {kind} image of {width} × {height} pixels"
    about += f", the first of {frames}" if (frames := getattr(picture, "n_frames", 1)) > 1 else ""
    usual = kind in ("PNG", "JPEG", "WEBP") and frames == 1 and picture.getexif().get(ORIENTATION, 1) == 1
    if not usual or max(width, height) > LONGEST_SIDE or len(data) > LARGEST_IMAGE:
        small = ImageOps.exif_transpose(picture)
        if small.mode.startswith(("I", "F")):  # more than 8 bits, which converting would cut off
            brightest: Any = (small := small.convert("F")).getextrema()[1]
            small = small.point(lambda value: value * (255 / (brightest or 1)))
        small = small.convert("RGBA")
        small.thumbnail((SCALED_SIDE, SCALED_SIDE))
        flat = Image.alpha_composite(Image.new("RGBA", small.size, "white"), small).convert("RGB")
        for kind in ("PNG", "JPEG"):
            flat.save(saved := io.BytesIO(), kind)
            if len(data := saved.getvalue()) <= LARGEST_IMAGE:
                break
        about += f", shown at {flat.width} × {flat.height}" if max(width, height) > SCALED_SIDE else ""
    sys.stdout.buffer.write(data)
    return f"image/{str(kind).lower()} {about}"


_DOCUMENTS: dict[str, Callable[[bytes], Iterator[str]]] = {"xlsx": xlsx, "xls": xls, "pdf": pdf, "docx": docx}


def main(kind: str) -> None:
    warnings.simplefilter("ignore")
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    try:
        data = sys.stdin.buffer.read()
        if kind == "image":
            print(image(data), file=sys.stderr)
        else:
            sys.stdout.buffer.writelines(f"{text}\n".encode(errors="replace") for text in _DOCUMENTS[kind](data))
    except MemoryError:
        sys.exit(f"it needs more than {MOST_MEMORY >> 30} GB of memory")
    except Exception as error:
        sys.exit(" ".join(str(error).split()).partition(" <_io")[0] or type(error).__name__)


if __name__ == "__main__":
    sys.path[:] = sys.argv[2:]
    main(sys.argv[1])
