import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tenfold import ConfigError, TenfoldError
from tenfold.engine import Stopped
from tenfold.engine.entries import UserMessage
from tenfold.errors import Conflict
from tenfold.store.migrations import MIGRATIONS, migrate
from tenfold.store.sqlite import Store
from tenfold.tree.mount import User

ANN = User("ann", {"tenant": 7})


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "state.db")) as opened:
        yield opened


def query(file, sql):
    with closing(sqlite3.connect(file)) as connection:
        return connection.execute(sql).fetchall()


async def test_any_text_is_stored_and_read_back(store):
    log = [UserMessage("nul \0 lone \udc00 line \u2028 中"), Stopped("failed", "\ud800")]
    for position, entry in enumerate(log):
        await store.append("s", position, entry, ANN)
    store.close()
    assert await store.log("s") == log
    [record] = await store.sessions()
    assert (record.user, record.status, store.file.stat().st_mode & 0o077) == (ANN, "failed", 0)


@pytest.mark.parametrize("position", [0, 2])
async def test_an_append_anywhere_but_the_end_changes_nothing(store, position):
    await store.append("s", 0, UserMessage("first"), ANN)
    with pytest.raises(Conflict):
        await store.append("s", position, UserMessage("second"), User("bob", {}))
    assert (await store.log("s"), (await store.session("s")).user) == ([UserMessage("first")], ANN)


async def test_a_deleted_session_leaves_no_text_behind_and_takes_no_more(store, tmp_path):
    await store.append("s", 0, UserMessage("a private matter " * 900), ANN)
    await store.delete("s")
    assert not any(b"private matter" in file.read_bytes() for file in tmp_path.glob("state.db*"))
    with pytest.raises(Conflict):
        await store.append("s", 1, Stopped("done"), ANN)


async def test_a_migration_applies_whole_or_not_at_all_and_an_older_release_refuses_the_result(store):
    await store.append("s", 0, UserMessage("kept"), ANN)
    store.close()
    step = "ALTER TABLE sessions ADD COLUMN rating INTEGER"
    with closing(sqlite3.connect(store.file, isolation_level=None)) as connection:
        with pytest.raises(sqlite3.OperationalError):
            migrate(connection, "it", [*MIGRATIONS, [step, "nonsense"]])
        assert query(store.file, "PRAGMA user_version") == [(len(MIGRATIONS),)]
        migrate(connection, "it", [*MIGRATIONS, [step]])
    assert query(store.file, "SELECT title, rating FROM sessions") == [("kept", None)]
    with pytest.raises(ConfigError, match="Upgrade"):
        await store.log("s")


async def test_a_file_that_is_not_a_store_is_left_as_it_is(store, shop):
    for content in (shop.read_bytes(), b"not a database, but long enough to be read as one" * 5):
        store.file.write_bytes(content)
        with pytest.raises(TenfoldError, match=r"not a (Tenfold store|database)"):
            await store.append("s", 0, UserMessage("x"), ANN)
        assert store.file.read_bytes() == content


async def test_processes_may_make_the_store_together(store):
    program = """
import asyncio, pathlib, sys
from tenfold.store.sqlite import Store, User, UserMessage
print(flush=True), sys.stdin.read()
asyncio.run(Store(pathlib.Path("state.db")).append(sys.argv[1], 0, UserMessage("x"), User(None, {})))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", program, str(n)], **pipes) for n in range(6)]
    for process in processes:
        process.stdout.readline()
        process.stdout.close()
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0] * 6
    assert len(await store.sessions()) == 6
