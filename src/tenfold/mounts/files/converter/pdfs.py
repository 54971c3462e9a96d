"""Convert a PDF to text, page by page."""

import ctypes
from collections.abc import Iterator
from statistics import median
from typing import Any

WIDEST = 250


def pdf(data: bytes) -> Iterator[str]:
    import pypdfium2

    document = pypdfium2.PdfDocument(data)
    document.init_forms()
    for number, page in enumerate(document, 1):
        text = "\n".join(_lines(page.get_textpage(), page.get_rotation())).strip("\n").rstrip()
        yield f"## Page {number}"
        yield text or "[This page has no text. It may be a scan.]"
        yield from _fields(document.formenv, page) if document.formenv else ()
        page.close()


def _lines(page: Any, rotation: int) -> Iterator[str]:
    """Yield a page's lines in the document's order.

    Gaps in a line are kept, or a table's empty cell would shift the rest.
    """
    lines = _characters(page, rotation)
    boxes = [(left, right - left) for line in lines for character, left, right in line if character.strip()]
    margin, unit = min((left for left, _ in boxes), default=0), max(median([width for _, width in boxes] or [1]), 1)
    for line in lines:
        cells: list[tuple[int, list[str]]] = []
        end = None
        for character, left, right in line:
            if character.strip():
                if end is None or left - end > 2 * max(unit, right - left):
                    cells.append((min(round((left - margin) / unit), WIDEST), []))
                end = right
            if cells:
                cells[-1][1].append(character)
        text = ""
        for column, characters in cells:
            text = (f"{text}  " if text else "").ljust(column if len(cells) > 1 else 0) + "".join(characters).rstrip()
        yield text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # PDFium may give a pair of halves


def _characters(page: Any, rotation: int) -> list[list[tuple[str, float, float]]]:
    """Return each line's characters, with their left and right edges."""
    from pypdfium2 import raw

    lines: list[list[tuple[str, float, float]]] = [[]]
    ended, level = False, None
    for index in range(page.count_chars()):
        character = chr(min(raw.FPDFText_GetUnicode(page, index), 0x10FFFF))
        if character in "\r\n":
            ended = True
            continue
        left, bottom, right, top = page.get_charbox(index, loose=True)
        for _ in range(rotation // 90):
            left, bottom, right, top = bottom, -right, top, -left
        # PDFium also ends a line between two cells of one row.
        if ended and not (bottom == level and left > lines[-1][-1][2]):
            lines.append([])
        ended = character in "\x02\ufffe"  # a hyphen at a line's end
        lines[-1].append(("-" if ended else character, left, right))
        level = bottom
    return lines


def _fields(form: Any, page: Any) -> Iterator[str]:
    """Yield the values of a form's fields, which are not part of a page's text."""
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
