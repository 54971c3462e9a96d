import os
from pathlib import Path

from tenfold.home import Home
from tenfold.mounts.database.address import parse_address
from tenfold.runtime import open_store
from tenfold.store.sessions import Store

STORE_VARIABLE = "TENFOLD_TEST_STORE"


def store_at(url):
    return Store(open_store(parse_address(str(url), Path.cwd()), Home(Path.cwd())))


def opening_the_tests_store(address, home):
    return open_store(
        parse_address(os.environ[STORE_VARIABLE], Path.cwd()) if STORE_VARIABLE in os.environ else address, home
    )
