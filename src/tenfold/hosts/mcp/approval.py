"""Ask the person at the host about a run, by elicitation."""

import mcp_types as types

from tenfold.mounts.runs import request_lines
from tenfold.proposals.records import Run

# A field is required, since a host may accept a form that has none without showing it to anyone.
_FORM = {
    "type": "object",
    "properties": {
        "approve": {
            "type": "boolean",
            "title": "Run it",
            "description": "Yes runs it now, and no rejects it. If you decline to answer, it goes on waiting.",
        },
        "reason": {"type": "string", "title": "Reason", "description": "If you reject it, the model is told why."},
    },
    "required": ["approve"],
}
LONGEST = 20_000  # A question of more characters than this would not be read in a dialog.


def can_be_asked(capabilities: types.ClientCapabilities | None) -> bool:
    """Tell whether the client can show a form. One that offers elicitation and names no mode can."""
    modes = capabilities.elicitation if capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)


def question(run: Run, warning: str) -> types.ElicitRequestFormParams | None:
    message = "\n".join(["Approve this run?", *request_lines(run), warning]).rstrip()
    return types.ElicitRequestFormParams(message=message, requested_schema=_FORM) if len(message) <= LONGEST else None


def decision(answer: object) -> tuple[bool | None, str]:
    """Read whether the answer approves the run, and its reason. Anything but a plain yes or no gives None.

    That includes `decline`, which some hosts send without asking anyone, as Codex does with approvals off.
    """
    if not isinstance(answer, types.ElicitResult) or answer.action != "accept":
        return None, ""
    content = answer.content or {}
    approves = content.get("approve")
    return approves if isinstance(approves, bool) else None, str(content.get("reason") or "")[:2000]
