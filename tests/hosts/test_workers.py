import signal
import threading
from contextlib import closing

import pytest

from tenfold.engine.entries import UserMessage
from tenfold.store.backend import change
from tenfold.store.postgres import Fenced
from tenfold.tree.context import User
from tests.support.cluster import begin, check, cluster, harm, is_finished, jobs_of
from tests.support.serving import eventually
from tests.support.stores import store_at
from tests.support.web import Page


def test_sessions_come_through_a_freeze_a_restart_of_postgres_a_kill_and_a_drain(postgres, site, monkeypatch):
    """The small version of benchmarks/cluster.py. The model holds its replies, so that each harm meets work."""
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", site.url)
    traces, may_reply = [], threading.Event()
    site.pages["/v1/traces"] = lambda request: traces.append(request.body) or Page()
    with cluster(postgres, lambda: may_reply.wait(120) * 0.02, workers=2, servers=2) as running:
        first, second = running.clients
        stopped = first.say("1")
        eventually(lambda: running.model.asked)
        second.do("POST", f"/sessions/{stopped}/interrupt")
        assert [data["status"] for name, data, _ in first.events(stopped) if name == "stopped"] == ["interrupted"]
        second.do("DELETE", f"/sessions/{stopped}")

        sessions = begin(running, [["2", f"1 {number}" if number < 3 else "1"] for number in range(12)])
        eventually(lambda: len(running.model.asked) == 13)
        busy, other = sorted(running.workers, key=lambda worker: -len(jobs_of(running, worker)))
        assert harm(running, busy, signal.SIGSTOP)[0] >= 6
        may_reply.set()
        postgres.control("restart")
        eventually(lambda: "taken for dead" in busy.log)
        eventually(lambda: is_finished(running), 90)

        may_reply.clear()
        eventually(lambda: busy.log.count("worker started") == 2)
        asked = len(running.model.asked) + 4
        sessions |= begin(running, [["1"]] * 4)
        eventually(lambda: len(running.model.asked) == asked)
        busy, other = sorted(running.workers, key=lambda worker: -len(jobs_of(running, worker)))
        asked += len(jobs_of(running, busy))
        busy.end()
        eventually(lambda: len(running.model.asked) == asked)  # a drain finishes only the turns that have begun
        other.tell(signal.SIGTERM)
        eventually(lambda: "worker draining" in other.log)
        may_reply.set()
        assert other.process.join() or other.process.exitcode == 0
        assert check(running, sessions).total() == 3
        assert b"tenfold.subject" in b"".join(traces)
        assert b"README" not in b"".join(traces)


async def test_a_worker_that_was_taken_for_dead_can_append_nothing(postgres):
    with (
        closing(store_at(url := postgres.create())) as store,
        closing(store_at(url)) as other,
        store.backend.holding() as name,
    ):
        await store.backend.write(lambda sql: store.backend.hold(sql, name))
        store.backend.fence = name
        await store.append("s", 0, UserMessage("in time"), User(None, {}))
        await change(other.backend, "DELETE FROM holders")
        with pytest.raises(Fenced):
            await store.append("s", 1, UserMessage("late"), User(None, {}))
        assert await other.log("s") == [UserMessage("in time")]
