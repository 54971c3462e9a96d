import time
from email.utils import formatdate

import pytest

from tenfold.errors import TenfoldError
from tenfold.network.retries import Backoff, TryAgain, retry, retry_after, retry_blocking


def test_a_wait_is_the_one_asked_for_or_doubles_until_a_limit():
    backoff = Backoff(attempts=4, first_pause=1, longest_pause=60)
    assert [backoff(TryAgain("Busy."), attempt) for attempt in range(4)] == [1, 2, 4, None]
    assert [backoff(TryAgain("Busy.", seconds), 1) for seconds in (0, 60, 61)] == [0, 60, None]
    assert backoff(TenfoldError("Refused."), 0) is None


async def test_both_loops_give_the_first_success_or_the_last_failure():
    def send(attempt):
        if attempt < 2:
            raise TryAgain(f"Failure {attempt}.")
        return attempt

    async def send_async(attempt):
        return send(attempt)

    enough, too_few = Backoff(5, 0, 0), Backoff(2, 0, 0)
    assert (retry_blocking(send, enough), await retry(send_async, enough)) == (2, 2)
    with pytest.raises(TryAgain, match="Failure 1"):
        retry_blocking(send, too_few)
    with pytest.raises(TryAgain, match="Failure 1"):
        await retry(send_async, too_few)


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("7", 7), (" 0.5", 0.5), (formatdate(0, usegmt=True), 0), ("", None), ("soon", None), ("nan", None), ("-1", None)],
)
def test_retry_after_is_a_number_or_a_date(value, seconds):
    assert retry_after({"retry-after": value}) == seconds


def test_a_date_to_come_gives_the_time_until_then():
    assert 3000 < retry_after({"retry-after": formatdate(time.time() + 3600, usegmt=True)}) <= 3600
