"""List: one page of a folder."""

import re

from tenfold.tools.tool import Arguments, Tool
from tenfold.tree.context import Context
from tenfold.tree.glob import Glob
from tenfold.tree.paging import next_call, notices, page
from tenfold.tree.tree import Tree

DEFAULT_LIMIT = 100
LARGEST_LIMIT = 1000


async def run(tree: Tree, context: Context, arguments: Arguments) -> str:
    path = context.workspace.locate(arguments.get("path", ""))
    glob = Glob.under(path, context.workspace.in_tree(arguments["glob"])) if "glob" in arguments else None
    limit = min(arguments.get("limit", DEFAULT_LIMIT), LARGEST_LIMIT)
    listing = await tree.list_page(context, glob.base if glob else path, glob, arguments.get("cursor", ""), limit + 1)
    items = listing.items[:limit]

    def notice(shown: int) -> str:
        cursor = items[shown - 1].path if shown < len(listing.items) else listing.resume
        notes = [listing.note]
        if cursor is not None:
            of = f" of {listing.total:,}" if listing.total else ""
            more = "more exist" if shown < len(listing.items) else "and more may match"
            notes.append(f"{shown:,}{of} shown, {more}. {next_call('List', arguments | {'cursor': cursor})}")
        elif not items:
            notes.insert(0, _why_empty(arguments))
        return notices(notes)

    return page([f"{item.path}  {item.label}".rstrip() for item in items], notice, context.limits.tokens)


def _why_empty(arguments: Arguments) -> str:
    if glob := arguments.get("glob"):
        return "Nothing matches." + (
            f" For files at any depth, write **/{glob}" if re.match(r"[^/]*\.\w+$", glob) else ""
        )
    return "Nothing more." if "cursor" in arguments else "It is empty."


LIST = Tool(
    "List",
    "List a folder as `path  label` lines. / holds the tables, a table its _schema.md and rows, a row its fields.",
    {
        "path": {"type": "string", "description": "Default: the top"},
        "glob": {"type": "string", "description": "Only matching paths, at any depth with **, e.g. **/*.md"},
        "cursor": {"type": "string", "description": "From the previous page"},
        "limit": {"type": "integer", "minimum": 1},
    },
    required=(),
    run=run,
)
