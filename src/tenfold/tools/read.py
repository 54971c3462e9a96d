"""Read: one page of a row, a field or a file."""

from tenfold.engine import Result, Text
from tenfold.tools.tool import Arguments, Tool
from tenfold.tree import paths
from tenfold.tree.context import Context
from tenfold.tree.reading import read_page
from tenfold.tree.tree import Tree


async def run(tree: Tree, context: Context, arguments: Arguments) -> str | Result:
    path = context.workspace.locate(arguments["path"])
    offset, column = arguments.get("offset") or 1, arguments.get("column") or 1
    document = await tree.read_document(context, path, offset)
    text = await read_page(document, paths.show(path), offset, column, arguments.get("limit"), context.limits.tokens)
    if document.version:
        await context.reads.record(document.version)
    return Result((Text(text), document.image)) if document.image else text


READ = Tool(
    "Read",
    "Read a row (/table/key) with its links, one field whole (/table/key/column) or a file: "
    "text, a spreadsheet, PDF, Word or an image.",
    {
        "path": {"type": "string"},
        "offset": {"type": "integer", "description": "First line, from 1"},
        "limit": {"type": "integer", "minimum": 1, "description": "Number of lines"},
        "column": {"type": "integer", "description": "First character, to go on in a very long line"},
    },
    required=("path",),
    run=run,
)
