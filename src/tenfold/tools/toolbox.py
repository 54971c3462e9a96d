"""The one door to the tools: every call is checked, every failure is a result, and every result fits."""

import logging
from collections.abc import Mapping

from tenfold.engine import Result
from tenfold.errors import TenfoldError, did_you_mean
from tenfold.text import one_line, printable
from tenfold.tools.grep import GREP
from tenfold.tools.list import LIST
from tenfold.tools.query_data import QUERY_DATA
from tenfold.tools.read import READ
from tenfold.tree.mount import Context
from tenfold.tree.spill import within_budget
from tenfold.tree.tree import Tree

TOOLS = {tool.name: tool for tool in (LIST, READ, GREP, QUERY_DATA)}
SPECS = tuple(tool.spec for tool in TOOLS.values())

log = logging.getLogger("tenfold")


async def call_tool(tree: Tree, context: Context, name: str, arguments: Mapping[str, object]) -> Result:
    try:
        if name not in TOOLS:
            raise TenfoldError(
                f"No tool {one_line(name, 40)!r}.{did_you_mean(name, TOOLS)} The tools are {', '.join(TOOLS)}."
            )
        if not isinstance(arguments, Mapping):
            raise TenfoldError("The arguments must be a JSON object.")
        text, failed = await TOOLS[name].run(tree, context, TOOLS[name].check(arguments)), False
    except TenfoldError as error:
        text, failed = str(error), True
    except Exception as error:
        # A fault of ours. Its message could hold anything, so it goes to the operator and not the model.
        log.exception("%s failed", name)
        text, failed = f"{name} failed with an internal error ({type(error).__name__}). Try another way.", True
    return Result.of(within_budget(context, printable(text)), is_error=failed)
