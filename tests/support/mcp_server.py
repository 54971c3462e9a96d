"""An MCP server written from the specification alone, so that it can do what the SDK would not let it."""

import json
import os
import sys
import time
from pathlib import Path

LONG = "a/b " + "x" * 66
CONTACTS = [{"id": f"c{n}", "name": f"Person {n}", "note": f"{n} " + "lorem }, {ipsum " * 28} for n in range(4182)]
EITHER = [{"properties": {name: {"type": "integer"}}, "required": [name]} for name in "ab"]
TOOLS = [
    {"name": LONG, "inputSchema": {"anyOf": EITHER}},
    {
        "name": "note",
        "description": "Keep a note.",
        "inputSchema": {"type": "object", "properties": {"text": {"type": ["string", "null"]}, "any": True}},
        "annotations": {"readOnlyHint": True},
    },
    {"name": "give", "inputSchema": {"properties": {"x": {"$ref": "other.json"}}}, "outputSchema": {"type": "array"}},
    *(
        {"name": name, "inputSchema": {"properties": [], "required": True}, "annotations": {"readOnlyHint": "maybe"}}
        for name in ("contacts", "die", "hang", "grow", "who")
    ),
    *(
        {"name": f"tool_{n}", "description": f"Handles case {n}.", "inputSchema": {"type": "object"}}
        for n in range(492)
    ),
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def call(name, arguments):
    match name:
        case "note":
            with Path("notes").open("a") as notes:
                print(arguments["text"], file=notes)
        case "give":
            return arguments
        case "contacts":
            as_text = text(json.dumps({"contacts": CONTACTS})) if arguments["text"] else text("Here they are.")
            return as_text | ({"structuredContent": {"contacts": CONTACTS}} if arguments["structure"] else {})
        case "die":
            os._exit(1)
        case "hang":
            time.sleep(600)
        case "grow":
            TOOLS.append({"name": "grown", "inputSchema": {"type": "object"}})
            send(method="notifications/tools/list_changed")
        case "who":
            return text(json.dumps({"pid": os.getpid(), **os.environ}))
    return text(f"{name} {arguments}")


if __name__ == "__main__":
    Path("started").touch()
    print("A banner that is not JSON", flush=True)
    for line in sys.stdin:
        message = json.loads(line)
        params = message.get("params", {})
        match message.get("method"):
            case "initialize":
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "plain", "version": "1"}}
                send(id=message["id"], result={"protocolVersion": "2025-06-18", **about})
            case "tools/list":
                end = int(params.get("cursor", 0)) + 100
                more = {"nextCursor": str(end)} if end < len(TOOLS) else {}
                send(id=message["id"], result={"tools": TOOLS[end - 100 : end], **more})
            case "tools/call":
                result = call(params["name"], params["arguments"])
                send(id=message["id"], **(result if "error" in result else {"result": result}))
            case _ if "id" in message:
                send(id=message["id"], error={"code": -32601, "message": "No such method"})
