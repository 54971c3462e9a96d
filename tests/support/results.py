"""Read results as a model would."""

import json
import re

from tenfold.engine.tokens import estimate_tokens

NEXT = re.compile(r"\[.*Next: (\w+) (\{.*\})\]")
NO_MATCHES = '[No matches. To find any of several words, in any form, set mode to "ranked".]'
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "\\": "\\", "000": "\0"}


async def ok(app, tool, **arguments):
    result = await app.call(tool, arguments)
    assert not result.is_error, result.text
    return result.text


async def refused(app, tool, **arguments):
    result = await app.call(tool, arguments)
    assert result.is_error, result.text
    assert "internal error" not in result.text
    return result.text


async def pages(app, tool, budget=10_000, **arguments):
    """Follow the notices to the end. Each page comes as its body and its notice."""
    found = []
    while True:
        text = await ok(app, tool, **arguments)
        assert estimate_tokens(text) <= budget
        body, _, last = text.rpartition("\n")
        if not (call := NEXT.fullmatch(last)):
            return [*found, (text, "")]
        found.append((body, last))
        assert json.loads(call[2]) != arguments, "the notice leads nowhere"
        tool, arguments = call[1], json.loads(call[2])


async def all_lines(app, tool, **arguments):
    lines = [line for body, _ in await pages(app, tool, **arguments) for line in body.split("\n")]
    return [line for line in lines if line and not line.startswith("[")]


async def listed(app, path="/", **arguments):
    return [line.split("  ")[0] for line in await all_lines(app, "List", path=path, **arguments)]


async def whole_text(app, path, **arguments):
    found = await pages(app, "Read", path=path, **arguments)
    return "".join(body + ("\n" if notice.startswith("[Lines") else "") for body, notice in found)


def table(text):
    """QueryData's header and rows, with COPY's escapes undone."""

    def cell(written):
        return None if written == "\\N" else re.sub(r"\\(000|.)", lambda match: _ESCAPES[match[1]], written)

    return [tuple(map(cell, line.split("\t"))) for line in text.split("\n") if line != "[0 rows.]"]


def rows_of(text):
    """`table`, without the notices."""
    return table(re.sub(r"\n\[(Masked: |Scoped: |Filtered: |Collation: |Check: |\d+ rows shown).*", "", text))
