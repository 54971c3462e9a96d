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
    sessions = await runtime.storage.store.sessions()
    seen = {
        "sessions": sessions,
        "logs": {
            each.id: [json.loads(dumps(entry)) for entry in await runtime.storage.store.log(each.id)]
            for each in sessions
        },
        "runs": [*map(fields_of, await app.runs.list())],
        "changes": [*map(fields_of, await app.changes.list())],
        "users": await runtime.storage.accounts.list(),
        "chats": await runtime.storage.chats.of("kim", 10),
        "messages": await runtime.storage.chats.messages("chat"),
        "usage": await runtime.storage.usage.by_user(FOR_EVER),
        "feedback": await runtime.storage.usage.feedback(FOR_EVER),
        "instructions": await runtime.storage.settings.get("instructions"),
    }
    return json.loads(json.dumps(seen, default=lambda each: str(each) if hasattr(each, "tzinfo") else asdict(each)))
