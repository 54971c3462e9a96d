"""Repair responses that stray from the specification. The SDK would refuse a whole list or result for one odd part."""

import json
from typing import Any

import mcp_types as types
from pydantic import TypeAdapter, ValidationError

from tenfold.mounts.workflows.describe import as_object

_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)


async def mend(message: Any, call_next: Any) -> Any:
    result = await call_next(message)
    if message.method == "tools/list":
        tools = (as_object(tool) for tool in _items(result.get("tools")))
        result["tools"] = [_tool(tool) for tool in tools if isinstance(tool.get("name"), str)]
    elif message.method == "tools/call" and result.get("resultType", "complete") == "complete":
        blocks = _items(result.get("content"))
        if not isinstance(result.get("structuredContent", {}), dict):
            blocks += [structure] if (structure := result.pop("structuredContent")) is not None else []
        result["content"], result["isError"] = [*map(_block, blocks)], bool(result.get("isError"))
    return result


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    """Keep only the parts of a tool's definition that Tenfold uses."""
    schema = {key: value for key, value in as_object(tool.get("inputSchema")).items() if value is not None}
    schema["type"] = "object"  # A schema with only `anyOf` lacks this.
    schema["properties"] = {name: as_object(each) for name, each in as_object(schema.get("properties")).items()}
    schema["required"] = [name for name in _items(schema.get("required")) if isinstance(name, str)]
    hints = {key: value for key, value in as_object(tool.get("annotations")).items() if isinstance(value, bool)}
    texts = {key: tool[key] for key in ("name", "title", "description") if isinstance(tool.get(key), str)}
    return texts | {"inputSchema": schema, "annotations": hints}


def _block(block: object) -> object:
    if isinstance(block, dict) and "type" in block:
        block = {"mimeType": "application/octet-stream"} | block if "data" in block else block
        try:
            _BLOCK.validate_python(block)
            return block
        except ValidationError:
            pass
    return {"type": "text", "text": block if isinstance(block, str) else json.dumps(block, ensure_ascii=False)}


def _items(value: object) -> list[Any]:
    return [*value] if isinstance(value, list) else [] if value is None else [value]
