"""A program that turns the document on its standard input into text, or an image into one that a model takes.

It runs as a process of its own, so that a damaged file or a zip bomb costs only that process. It imports nothing of
Tenfold's. The last line of its standard error describes the result, or says why there is none.
"""

import datetime
import io
import resource
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import zip_longest
from typing import Any

MOST_MEMORY = 2 << 30
LONGEST_SIDE = 2000  # Anthropic's limit, once a request has many images
SCALED_SIDE = 1568
LARGEST_IMAGE = 1_000_000
_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})


def xlsx(data: bytes) -> Iterator[str]:
    """A formula shows as its result, or as itself where no program has yet worked that out."""
    import openpyxl

    results, formulas = (openpyxl.load_workbook(io.BytesIO(data), True, data_only=each) for each in (True, False))
    for sheet in results.worksheets:
        other: Any = formulas[sheet.title]
        for each in (sheet, other):
            each.reset_dimensions()  # some programs write wrong ones
        rows: Iterable[Iterable[object]] = sheet.iter_rows(values_only=True)
        if _has_formulas(other):
            pairs = zip(rows, other.iter_rows(values_only=True), strict=False)
            rows = ([getattr(b, "text", b) if a is None else a for a, b in zip_longest(*pair)] for pair in pairs)
        yield from _sheet(sheet.title + ("" if sheet.sheet_state == "visible" else " (hidden)"), rows)


def _has_formulas(sheet: Any) -> bool:
    """Reading a sheet a second time is slow, and this is not."""
    with sheet._get_source() as source:
        end = b""
        while chunk := source.read(1 << 20):
            if b"</f>" in end + chunk or b":f>" in end + chunk:
                return True
            end = chunk[-4:]
    return False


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
    return str(value).translate(_ESCAPES)


def pdf(data: bytes) -> Iterator[str]:
    import pypdfium2

    for number, page in enumerate(pypdfium2.PdfDocument(data), 1):
        text = page.get_textpage().get_text_bounded().replace("\r\n", "\n").replace("\x02", "-\n").strip()
        yield f"## Page {number}"
        yield text or "[This page has no text. It may be a scan.]"
        page.close()


def docx(data: bytes) -> Iterator[str]:
    import mammoth
    from markdownify import markdownify

    no_data = mammoth.images.img_element(lambda _: {"src": "image"})
    html = mammoth.convert_to_html(io.BytesIO(data), convert_image=no_data, external_file_access=False).value
    yield markdownify(
        html,
        heading_style="ATX",
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    ).strip()


def image(data: bytes) -> str:
    """It is decoded in full, since a provider refuses every request that holds a broken one."""
    from PIL import Image, ImageOps

    picture = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP"))
    kind, (width, height) = picture.format, picture.size
    picture.load()
    about = f"A {kind} image of {width} × {height} pixels"
    usual = kind in ("PNG", "JPEG", "WEBP") and not getattr(picture, "is_animated", False)
    if not usual or max(width, height) > LONGEST_SIDE or len(data) > LARGEST_IMAGE:
        small = ImageOps.exif_transpose(picture).convert("RGBA")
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
    main(sys.argv[1])
