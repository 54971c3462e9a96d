"""The last guard on size, for every tool: what is over budget goes to a file, and the model gets its ends."""

import hashlib

from tenfold.engine.tokens import MOST_CHARACTERS_PER_TOKEN, clip_to_tokens, estimate_tokens
from tenfold.errors import TenfoldError
from tenfold.tree import paths
from tenfold.tree.mount import Context
from tenfold.tree.paging import next_call
from tenfold.tree.workspace import SPILLS


def within_budget(context: Context, text: str) -> str:
    tokens = context.limits.tokens
    longest = tokens * MOST_CHARACTERS_PER_TOKEN
    if len(text) <= longest and estimate_tokens(text) <= tokens:
        return text
    data = text.encode()
    # Named by content, so that a call that is run again gives the same result.
    path = (*SPILLS, context.session, f"{hashlib.sha256(data).hexdigest()[:12]}.txt")
    try:
        with context.workspace.replace(path) as file:
            file.write_bytes(data)
        where = next_call("Read", {"path": paths.show(path)})
    except TenfoldError as error:
        where = str(error)
    notice = f"[Only the start and end of {len(text):,} characters are shown. {where}]"
    room = tokens - estimate_tokens(notice) - 10
    start = clip_to_tokens(text, room * 2 // 3)
    end = clip_to_tokens(text[-longest:][::-1], room // 3)[::-1]
    return f"{start}\n…\n{end}\n{notice}"
