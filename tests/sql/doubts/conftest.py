import logging

import pytest


@pytest.fixture(autouse=True)
def _no_fault_in_the_checks(caplog):
    """A fault only makes the checks silent, which would pass for a query that draws no doubt."""
    caplog.set_level(logging.DEBUG, "tenfold")
    yield
    assert not [record.exc_info for record in caplog.get_records("call") if record.exc_info]
