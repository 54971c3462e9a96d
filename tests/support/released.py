"""The stores that releases made, and all that can be seen in one."""

import json
from dataclasses import asdict
from pathlib import Path

from tenfold.engine import dumps
from tenfold.hosts.cli.review import fields_of

RELEASED = Path(__file__).parents[1] / "store/released"
FOR_EVER = 1e12


async def observed(app):
    runtime = app._runtime
    sessions = await runtime.store.sessions()
    seen = {
        "sessions": sessions,
        "logs": {
            each.id: [json.loads(dumps(entry)) for entry in await runtime.store.log(each.id)] for each in sessions
        },
        "runs": [*map(fields_of, await app.runs.list())],
        "changes": [*map(fields_of, await app.changes.list())],
        "users": await runtime.accounts.list(),
        "chats": await runtime.chats.of("kim", 10),
        "messages": await runtime.chats.messages("chat"),
        "usage": await runtime.usage.by_user(FOR_EVER),
        "feedback": await runtime.usage.feedback(FOR_EVER),
        "instructions": await runtime.settings.get("instructions"),
    }
    return json.loads(json.dumps(seen, default=lambda each: str(each) if hasattr(each, "tzinfo") else asdict(each)))
