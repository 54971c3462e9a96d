"""Split a tool's result into parts: prose, JSON that a program can read whole, and files."""

import base64
import json
import mimetypes

import mcp_types as types

from tenfold.proposals.runs.action import Part
from tenfold.text import by_records

MOST_FILES = 100
_NOT_JSON = object()


def parts_of(result: types.CallToolResult) -> list[Part]:
    texts: list[str] = []
    files: list[Part] = []
    for block in result.content:
        content = block.resource if isinstance(block, types.EmbeddedResource) else block
        if isinstance(content, types.TextContent | types.TextResourceContents):
            texts.append(content.text)
        elif isinstance(content, types.ResourceLink):
            texts.append(f"[A link to {content.name}: {content.uri}]")
        elif len(files) < MOST_FILES:
            encoded = content.blob if isinstance(content, types.BlobResourceContents) else content.data
            files.append(_file(encoded, content.mime_type))
        elif (left_out := f"[Files past the first {MOST_FILES} were dropped.]") not in texts:
            texts.append(left_out)

    values = [*map(_parsed, texts)]
    prose = [text for text, value in zip(texts, values, strict=True) if not isinstance(value, dict | list)]
    data = [text for text, value in zip(texts, values, strict=True) if isinstance(value, dict | list)]
    if (structure := result.structured_content) is not None and not _is_repeated(structure, texts, values):
        data.append(json.dumps(structure, ensure_ascii=False))
    joined = ("\n".join(prose), "\n".join(map(by_records, data)))
    return [*(Part.of(text.encode(errors="backslashreplace")) for text in joined if text), *files]


def _is_repeated(structure: object, texts: list[str], values: list[object]) -> bool:
    """Say whether the text repeats the structured content: whole or a block for each item, perhaps unwrapped."""
    inner = structure["result"] if isinstance(structure, dict) and [*structure] == ["result"] else structure
    return any(each in (*texts, *values) or each in (texts, values) for each in (structure, inner))


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return _NOT_JSON


def _file(encoded: str, media_type: str | None) -> Part:
    try:
        return Part.of(base64.b64decode(encoded), (mimetypes.guess_extension(media_type or "") or ".bin")[1:])
    except ValueError:
        return Part.of(encoded.encode(errors="backslashreplace"), "txt")
