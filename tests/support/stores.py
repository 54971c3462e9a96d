import os
from pathlib import Path

from tenfold.app.storage import open_store
from tenfold.config.home import Home
from tenfold.sql.dialects.registry import parse_address
from tenfold.store.postgres import LEASE_SECONDS, SCHEMA
from tenfold.store.sessions import Store
from tests.support.postgres import execute

STORE_VARIABLE = "TENFOLD_TEST_STORE"


def store_at(url):
    return Store(open_store(parse_address(str(url), Path.cwd()), Home(Path.cwd())))


def opening_the_tests_store(address, home):
    return open_store(
        parse_address(os.environ[STORE_VARIABLE], Path.cwd()) if STORE_VARIABLE in os.environ else address, home
    )


def let_leases_lapse():
    """On Postgres a death shows only when its lease runs out. This skips the wait, unless the server is that new."""
    if url := os.environ.get(STORE_VARIABLE):
        execute(url, f"SELECT pg_sleep_until(pg_postmaster_start_time() + interval '{LEASE_SECONDS} s')")
        execute(url, f"UPDATE {SCHEMA}.holders SET seen = seen - interval '{LEASE_SECONDS} s'")
