"""Edit: replace one exact match."""

from tenfold.tools.tool import Arguments, Tool
from tenfold.tree.mount import Context
from tenfold.tree.tree import Tree


async def run(tree: Tree, context: Context, arguments: Arguments) -> str:
    path = context.workspace.locate(arguments["path"])
    return await tree.editable(path).edit(context, path, arguments["old_string"], arguments["new_string"])


EDIT = Tool(
    "Edit",
    "Replace text in a file under /workspace. old_string must match exactly once, spaces included.",
    {"path": {"type": "string"}, "old_string": {"type": "string"}, "new_string": {"type": "string"}},
    required=("path", "old_string", "new_string"),
    run=run,
    effect=lambda _: "once",
    contents=("old_string", "new_string"),
)
