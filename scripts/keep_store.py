"""Make a store with something of every kind in it, for all later releases to open. Run it once for each release."""

import asyncio
import json
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tenfold import Result, Tenfold
from tenfold.app.internals import Internals
from tenfold.demo.shop import build_demo
from tenfold.engine import Call, Image, Reply, Text, Usage
from tenfold.engine.entries import Compaction, HostCall, LastStep, Returned, Routed, Stopped, UserMessage, Withdrawn
from tenfold.engine.state import State
from tenfold.store.accounts import Account
from tenfold.tree.context import User
from tests.support.released import RELEASED, observed
from tests.support.review import calls, edit, request, write
from tests.support.scripted import Script

RARER_ENTRIES = (
    Routed("openai:small", "it looks easy"),
    UserMessage("Odd text: \0 \ud800 😀"),
    Reply("", (Call("c", "Read", "{"),), Usage(9, 8, 7, 6), opaque="{}", truncated=True),
    Returned(0, Result((Text("A picture."), Image("image/png", "AA==")), is_error=True, pinned=True)),
    Compaction("A summary.", 2, Usage(5, 4)),
    LastStep("Answer now."),
    Stopped("failed", "The model refused.", refused=True),
    Withdrawn("A question was withdrawn."),
    HostCall(Call("h", "List", "{}"), Result.of("/orders/")),
)


async def fill(config):
    """Gives what can be seen of it, and a user's token."""
    refund = calls("RunWorkflow", path="/workflows/refund-order", args={"order_id": 1042})
    async with Tenfold(config, model=Script(calls("Read", path="/orders/1042"), "张伟的订单。", refund)) as app:
        internals, ann = Internals(app), app.session(user="ann")
        await internals.accounts.put(Account("kim", "reviewer", {"tenant": 2}))
        await internals.chats.create("chat", "kim", [])
        await app.session(id="chat").ask("Whose is order 1042?")
        await internals.usage.record_turn("chat", "kim", State(await internals.store.log("chat")), Usage(3, 2))
        await internals.usage.rate("chat", 4, {"good": True, "comment": "好"})
        await internals.chats.share("chat", "a-key")
        await internals.chats.post("chat", "And 1043?")
        await internals.settings.put("instructions", "Be brief.")
        await app.session(user="lei", id="waiting").ask("Refund order 1042.")
        for position, entry in enumerate(RARER_ENTRIES):
            await internals.store.append("rare", position, entry, User(None, {}))

        await app.runs.approve(await request(app, "render-report", report_id=1), by="kim")
        await app.runs.reject(await request(app, "render-report", report_id=2), "Not yet.")
        await app.changes.rollback(
            (await app.changes.publish(await edit(ann, "/products/3/name", "Sencha", "煎茶"))).id
        )
        await app.changes.reject(await write(ann, "/drafts/note.md", "# A note"), "No.")
        await write(ann, "/tenants/_new", '{"name": "East"}')
        await edit(ann, "/products/1", "chestnut", "walnut")
        await edit(ann, "/products/1", "walnut", "hazelnut")
        return {"seen": await observed(app), "token": await internals.accounts.issue("kim", "api")}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        kept = asyncio.run(fill(build_demo(Path(folder))))
        (target := RELEASED / version("tenfold")).mkdir(parents=True)
        (target / "kept.json").write_text(json.dumps(kept, indent=1) + "\n")
        with closing(sqlite3.connect(Path(folder, ".tenfold/state.db"))) as store:
            store.execute("VACUUM INTO ?", [str(target / "state.db")])
