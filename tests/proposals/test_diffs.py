"""What a reviewer is shown is all that differs."""

import json
import os
import pty
import random
import re
import subprocess
import sys

from tenfold.proposals.diffs import diff
from tests.support.review import edit, write


def test_a_diff_turns_the_base_into_the_value():
    seeded = random.Random(2)
    for _ in range(500):
        old = seeded.choices("abcdefgh", k=seeded.randint(1, 40))
        new = [line for each in old for line in seeded.choices([[each], [], [each, "z"]], [20, 1, 1])[0]] or ["y"]
        patched, at = [], 0
        for line in diff("\n".join([*old, ""]), "\n".join([*new, ""]), "NULL"):
            if line.startswith("@@"):
                patched += old[at : (at := int(line.split()[-1]) - 1)]
            else:
                assert line[0] == "+" or old[at] == line[1:]
                at += line[0] != "+"
                patched += [line[1:]] * (line[0] != "-")
        assert patched + old[at:] == new


def test_nothing_that_differs_is_invisible():
    assert [*diff("a\n", "a", "NULL")] == ["-a", "+a", "\\ No line end here"]
    assert [*diff(None, "", "NULL")] == ["-(NULL)", "+(empty)"]
    assert [*diff("茶\n", "茶\u202e\x1b[2K\U000e0041\r\n", "NULL")] == ["-茶", r"+茶\u202e\x1b[2K\U000e0041\r"]


async def test_the_commands_show_a_coloured_diff_and_decide(agent, tenfold):
    app = await agent()
    await app.changes.publish(await write(app, "/drafts/a.md", "Green tea [b]"))
    id = await edit(app.session(user="ann"), "/drafts/a.md", "Green", "White")
    reader, terminal = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    subprocess.run(
        [sys.executable, "-m", "tenfold", "changes", "show", id], stdout=terminal, env=environment, check=True
    )
    assert re.search(r"\[7;31mGreen.*\n.*\[7;32mWhite.* tea \[b\]", os.read(reader, 9999).decode())
    assert tenfold("changes", "show", id).stdout.endswith("\n-Green tea [b]\n+White tea [b]\n")

    assert re.match(f"{id} .* waiting +ann: /drafts/a.md\n.* published ", tenfold("changes", "list").stdout)
    tenfold("changes", "rollback", id, code=1)
    tenfold("changes", "reject", id, "--reason", "太白了", "--user", "lei")
    [change] = json.loads(tenfold("changes", "list", "--user", "ann", "--json").stdout)
    assert (change["state"], change["decided_by"], change["reason"]) == ("rejected", "lei", "太白了")
    assert "rejected" in tenfold("changes", "publish", id, code=1).stderr
    assert "No change" in tenfold("changes", "show", "nope", code=1).stderr
    tenfold("changes", "list", "--state", "open", code=2)
