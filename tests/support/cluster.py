"""Servers and workers on one Postgres store, and the harm that they must come through."""

import json
import os
import signal
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import cycle
from pathlib import Path
from types import SimpleNamespace

import httpx2
import psycopg

from tests.support.postgres import execute
from tests.support.serving import Client, Running, enrol, eventually
from tests.support.web import Page, Site

WORKFLOW = """
from tenfold import workflow

@workflow
def pay(number: int) -> str:
    with open("payments", "a") as file:
        print(number, file=file)
    return "Paid."
"""
LIMITS = "[limits]\nsteps = 1000\n[server]\nrequests_per_minute = 1000000\nquestions_at_once = 10000"


def stand_in(latency):
    """For the question `STEPS [NUMBER]`, it reads so many times, pays that number, and answers."""

    def reply(request):
        messages = json.loads(request.body)["messages"]
        asked = max(at for at, each in enumerate(messages) if each["role"] == "user")
        steps, *number = map(int, messages[asked]["content"].split())
        calls = [("Read", {"path": "/README.md"})] * steps
        calls += (("RunWorkflow", {"path": "/workflows/pay", "args": {"number": each}}) for each in number)
        delta = {"content": "Done."}
        for name, arguments in calls[(len(messages) - asked) // 2 :][:1]:
            delta = {
                "tool_calls": [{"index": 0, "id": "c", "function": {"name": name, "arguments": json.dumps(arguments)}}]
            }
        time.sleep(latency())
        event = {"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]}
        return Page(f"data: {json.dumps(event)}\n\n", type="text/event-stream")

    return Site({"*": reply})


@contextmanager
def cluster(postgres, latency, workers, servers):
    """In the current folder. `latency` gives the seconds that the model's next reply takes."""
    with ExitStack() as ending:
        model, url = ending.enter_context(closing(stand_in(latency))), postgres.create()
        os.environ["OPENAI_BASE_URL"] = f"{model.url}/v1"
        ending.callback(os.environ.pop, "OPENAI_BASE_URL")
        Path("workflows").mkdir()
        Path("workflows/pay.py").write_text(WORKFLOW)
        Path("tenfold.toml").write_text(
            f'model = "openai:m"\nstore = "{url}"\nworkers = true\nworkflows = "workflows"\n{LIMITS}'
        )
        started = [*(Running("worker") for _ in range(workers)), *(Running() for _ in range(servers))]
        for each in started:
            ending.callback(each.end)
        token = enrol({"rae": ("reviewer", 1)})["rae"]
        clients = [ending.enter_context(Client(each.wait(), token)) for each in started][workers:]
        yield SimpleNamespace(url=url, model=model, workers=started[:workers], clients=clients, postgres=postgres)


def name_of(worker):
    started = [json.loads(line) for line in worker.log.splitlines() if '"worker started"' in line]
    return started[-1]["worker"] if started else ""


def jobs_of(running, worker):
    select = f"SELECT workflow_uuid FROM tenfold_jobs.workflow_status WHERE executor_id = '{name_of(worker)}'"
    return [id for (id,) in execute(running.url, f"{select} AND status = 'PENDING'")]


def harm(running, worker, how):
    """Kill or freeze it, and bring it back once others have begun all of its jobs. Gives how many, and the seconds."""
    name, began = name_of(worker), time.monotonic()
    worker.tell(how)
    ids = "', '".join(taken := jobs_of(running, worker))
    left = f"SELECT FROM tenfold_jobs.workflow_status WHERE workflow_uuid IN ('{ids}')"
    left += f" AND (status = 'ENQUEUED' OR (status = 'PENDING' AND executor_id = '{name}'))"
    left += f" UNION ALL SELECT FROM tenfold_store.holders WHERE name = '{name}'"
    with psycopg.connect(running.url, autocommit=True) as connection:
        eventually(lambda: not connection.execute(left).rowcount, 60)
    seconds = time.monotonic() - began
    if how == signal.SIGSTOP:
        worker.tell(signal.SIGCONT)
    else:
        worker.end()
        worker.start()
    return len(taken), seconds


def begin(running, questions):
    """A session for each list of questions, through the servers in turn."""
    clients, sessions = cycle(running.clients), {}
    for asked in questions:
        session = next(clients).do("POST", "/sessions")["id"]
        sessions[session] = asked
        for question in asked:
            next(clients).say(question, session)
    return sessions


def is_finished(running):
    """On the way, it approves what waits, at every server."""
    with suppress(httpx2.HTTPError, psycopg.OperationalError):
        waiting = running.clients[0].get("/runs?waiting=true").raise_for_status().json()
        for run, client in ((run, client) for run in waiting for client in running.clients):
            client.post(f"/runs/{run['id']}/approve")
        busy = "SELECT id FROM tenfold_store.sessions WHERE status <> 'done'"
        busy += " UNION SELECT session FROM tenfold_store.messages"
        return not time.sleep(0.2) and not execute(running.url, busy)
    return False


def check(running, sessions):
    """Each log is exactly as its questions call for, and nothing was paid twice. Gives the count of runs by state."""
    for session, questions in sessions.items():
        events = running.clients[0].do("GET", f"/sessions/{session}")["events"]
        expected = []
        for question in questions:
            steps, *number = map(int, question.split())
            expected += [question, *["reply", "result"] * (steps + len(number)), "reply", "done"]
        seen = [each["text"] if each["type"] == "question" else each.get("status") or each["type"] for each in events]
        assert [each for each in seen if each != "waiting"] == expected, (session, seen)
    payments = Counter(Path("payments").read_text().split()) if Path("payments").exists() else Counter()
    runs = running.clients[0].do("GET", "/runs?limit=1000")
    assert len(runs) == sum(" " in question for questions in sessions.values() for question in questions)
    for run in runs:
        paid = payments[str(json.loads(run["arguments"])["number"])]
        assert (run["state"], paid) in (("done", 1), ("unknown", 0), ("unknown", 1)), run
    return Counter(run["state"] for run in runs)
