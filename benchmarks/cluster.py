"""Three workers and 200 sessions on a stand-in model, undisturbed and then under harm. Run it with `make bench`."""

import os
import random
import re
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.cluster import begin, check, cluster, harm, is_finished, jobs_of, name_of
from tests.support.postgres import execute, running_postgres
from tests.support.serving import eventually

SESSIONS = 200
HARMS = (signal.SIGKILL, signal.SIGSTOP, "restart", signal.SIGSTOP, signal.SIGKILL, signal.SIGSTOP, signal.SIGKILL)


def megabytes(workers):
    pids = ",".join(str(worker.process.pid) for worker in workers)
    return sum(map(int, subprocess.check_output(["ps", "-o", "rss=", "-p", pids]).split())) / 1024


def processor_seconds(pids):
    """With that of the children that have ended, as a Postgres server's connections do."""
    fields = (re.sub(r".*\) ", "", open(f"/proc/{pid}/stat").read()).split() for pid in pids)  # noqa: PTH123, SIM115
    return sum(int(ticks) for each in fields for ticks in each[11:15]) / os.sysconf("SC_CLK_TCK")


def undisturbed(running, model):
    postmaster = (running.postgres.folder / "data/postmaster.pid").read_text().split()[0]

    def spent():
        backends = subprocess.check_output(["pgrep", "-P", postmaster], text=True).split()
        return [processor_seconds(each) for each in ([w.process.pid for w in running.workers], [postmaster, *backends])]

    begin(running, [["1"]] * 60)
    eventually(lambda: is_finished(running), 300)
    idle, asked = megabytes(running.workers), len(running.model.asked)
    model.clear()
    sessions = begin(running, [["19"]] * SESSIONS)
    eventually(lambda: len(running.model.asked) == asked + SESSIONS, 300)
    each, before, began = (megabytes(running.workers) - idle) / SESSIONS, spent(), time.perf_counter()
    model.set()
    eventually(lambda: is_finished(running), 600)
    seconds, steps = time.perf_counter() - began, 20 * SESSIONS
    workers, postgres = ((after - earlier) / steps * 1000 for earlier, after in zip(before, spent(), strict=True))
    [(size,)] = execute(running.url, "SELECT pg_total_relation_size('tenfold_store.entries')")
    check(running, sessions)
    print(f"{steps / seconds:.0f} steps a second. Each: {workers:.1f} ms in a worker, {postgres:.1f} ms in Postgres")
    print(f"{idle / 3:.0f} MB for an idle worker, {each * 1024:.0f} KB a session, {size / steps:.0f} bytes a step")


def under_harm(running):
    def approve_until_finished():
        return eventually(lambda: is_finished(running), 1200)

    seeded = random.Random(1)
    sessions = begin(running, [["12", f"12 {number}" if number % 5 == 0 else "12"] for number in range(SESSIONS)])
    with ThreadPoolExecutor() as thread:
        finished = thread.submit(approve_until_finished)
        for how in HARMS:
            time.sleep(seeded.uniform(1, 3))
            if how == "restart":
                running.postgres.control("restart")
                print("Postgres was restarted")
                time.sleep(6)
                continue
            names = eventually(lambda: [each for each in running.workers if jobs_of(running, each)])
            name = name_of(worker := seeded.choice(names))
            jobs, seconds = harm(running, worker, how)
            print(f"{how.name}: {jobs} jobs taken over in {seconds:.1f} s", flush=True)
            eventually(lambda worker=worker, name=name: name_of(worker) not in (name, ""), 120)
        finished.result()
    print(f"All {SESSIONS} logs are exact. No run was made twice: {dict(check(running, sessions))}")


if __name__ == "__main__":
    latency, may_reply = [0], threading.Event()
    may_reply.set()
    with tempfile.TemporaryDirectory() as folder, running_postgres(durable=True) as server:
        os.chdir(folder)
        with cluster(server, lambda: may_reply.wait() * latency[0], workers=3, servers=2) as started:
            undisturbed(started, may_reply)
            latency[0] = 4
            under_harm(started)
