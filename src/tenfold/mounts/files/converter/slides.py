"""Convert a PowerPoint file to Markdown, slide by slide."""

import io
from collections.abc import Iterator
from typing import Any


def pptx(data: bytes) -> Iterator[str]:
    from pptx import Presentation

    for number, slide in enumerate(Presentation(io.BytesIO(data)).slides, 1):
        title = slide.shapes.title
        hidden = " (hidden)" if slide.element.get("show") == "0" else ""
        yield f"## Slide {number}{hidden}: {_flat(title.text if title else '')}".removesuffix(": ")
        yield from _shapes(shape for shape in slide.shapes if shape != title)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) and notes.text.strip():
            yield f"Notes: {_flat(notes.text)}"
        yield ""


def _shapes(shapes: Any) -> Iterator[str]:
    for shape in sorted(shapes, key=lambda each: (each.top or 0, each.left or 0)):
        if hasattr(shape, "shapes"):
            yield from _shapes(shape.shapes)
        elif shape.has_text_frame:
            yield from filter(None, (_flat(each.text) for each in shape.text_frame.paragraphs))
        elif getattr(shape, "has_table", False):
            for number, row in enumerate(shape.table.rows):
                yield "| " + " | ".join(_flat(cell.text).replace("|", "\\|") for cell in row.cells) + " |"
                if not number:
                    yield "| --- " * len(row.cells) + "|"
        elif getattr(shape, "has_chart", False):
            for plot in shape.chart.plots:
                for series in plot.series:
                    points = zip(plot.categories, series.values, strict=False)
                    yield f"[Chart, {series.name}: {', '.join(f'{name} = {value}' for name, value in points)}]"


def _flat(text: str) -> str:
    return " ".join(text.split())
