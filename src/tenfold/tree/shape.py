"""What a JSON or JSONL file holds, in a few lines: its shape, and samples. The file is streamed."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any

from tenfold.text import one_line, printable

SECONDS = 5.0
DEEPEST = 100
MOST_KEYS = 40
SAMPLES = 3
SAMPLE_TEXT = 80

Events = Iterator[tuple[str, Any]]


@dataclass(slots=True)
class _Shape:
    """All the values that were seen at one place in the document."""

    kinds: dict[str, int] = field(default_factory=dict)  # how often each was
    fields: dict[str, "_Shape"] = field(default_factory=dict)
    more_keys: bool = False
    items: "_Shape | None" = None
    fewest: int = 0
    most: int = 0

    def __str__(self) -> str:
        return " | ".join(map(self._written, self.kinds))

    def _written(self, kind: str) -> str:
        if kind == "start_map":
            fields = [
                f"{_text(key)}{'?' if sum(shape.kinds.values()) < self.kinds[kind] else ''}: {shape}"
                for key, shape in self.fields.items()
            ]
            return "{" + ", ".join(fields + ["…"] * self.more_keys) + "}"
        if kind == "start_array":
            number = self.most if self.fewest == self.most else f"{self.fewest}-{self.most}"
            return f"[{self.items}] ({number} item{'' if number == 1 else 's'})" if self.most else "[]"
        return kind


@dataclass(frozen=True, slots=True)
class Summary:
    shape: str
    samples: list[str]


def summarise(file: IO[bytes]) -> Summary | None:
    """Describe the shape of JSON. Give None unless it is objects and arrays that take only seconds to go through."""
    file.seek(0)
    if not file.read(1024).lstrip().startswith((b"{", b"[")):
        return None
    import ijson

    file.seek(0)
    events, shape = ijson.basic_parse(file, multiple_values=True), _Shape()
    reader = _Reader(events)
    try:
        samples = [each for n, event in enumerate(events) if (each := reader.take(event, shape, n < SAMPLES, 0))]
    except (ijson.JSONError, ValueError, ArithmeticError):
        return None
    if shape.kinds.keys() - {"start_map", "start_array"}:
        return None
    values = sum(shape.kinds.values())
    return Summary(printable(f"{shape} ({values} items, as JSONL)" if values > 1 else str(shape)), samples)


class _Reader:
    def __init__(self, events: Events) -> None:
        self._events = events
        self._deadline = time.monotonic() + SECONDS

    def take(self, event: tuple[str, Any], shape: _Shape, sample: bool, depth: int) -> str:
        """Add the value that starts with `event` to `shape`. With `sample`, give it in short."""
        kind, value = event
        shape.kinds[kind] = shape.kinds.get(kind, 0) + 1
        if kind in ("start_map", "start_array"):
            if depth > DEEPEST or time.monotonic() > self._deadline:
                raise ValueError
            return (self._object if kind == "start_map" else self._array)(shape, sample, depth + 1)
        if not sample:
            return ""
        return one_line(str(value), SAMPLE_TEXT) if kind == "number" else _text(value)

    def _object(self, shape: _Shape, sample: bool, depth: int) -> str:
        parts: dict[str, None] = {}
        for kind, key in self._events:
            if kind == "end_map":
                break
            if key not in shape.fields and len(shape.fields) < MOST_KEYS:
                shape.fields[key] = _Shape()
            known = shape.fields.get(key)
            text = self.take(next(self._events), known or _Shape(), sample and bool(known), depth)
            shape.more_keys |= not known
            if sample:
                parts[f"{_text(key)}: {text}" if known else "…"] = None
        return "{" + ", ".join(parts) + "}" if sample else ""

    def _array(self, shape: _Shape, sample: bool, depth: int) -> str:
        items = shape.items = shape.items or _Shape()
        parts, length = [], 0
        for event in self._events:
            if event[0] == "end_array":
                break
            if text := self.take(event, items, sample and length < SAMPLES, depth):
                parts.append(text)
            length += 1
        shape.fewest = min(shape.fewest, length) if shape.kinds["start_array"] > 1 else length
        shape.most = max(shape.most, length)
        return "[" + ", ".join(parts + ["…"] * (length > SAMPLES)) + "]" if sample else ""


def _text(value: object) -> str:
    if isinstance(value, str) and len(value) > SAMPLE_TEXT:
        value = value[:SAMPLE_TEXT] + "…"
    return printable(json.dumps(value, ensure_ascii=False))
