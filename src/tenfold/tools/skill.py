"""Skill: load a skill's instructions, which then outlive every compaction."""

from tenfold.engine import Result, Text
from tenfold.text import printable
from tenfold.tools.tool import Arguments, Tool
from tenfold.tree.context import Context
from tenfold.tree.tree import Tree


async def run(tree: Tree, context: Context, arguments: Arguments) -> Result:
    return Result((Text(printable(await tree.skills().load(context, arguments["name"]))),), pinned=True)


SKILL = Tool(
    "Skill",
    "Load the instructions of a skill in /skills, before a task that it describes.",
    {"name": {"type": "string"}},
    required=("name",),
    run=run,
)
