"""Send an HTTP request again when it fails for a passing reason.

A caller gives a function that makes one attempt, and that raises `TryAgain` where another may succeed. Which failures
those are differs for each service. The waiting, the counting and the reading of Retry-After are all here.
"""

import asyncio
import itertools
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from tenfold.errors import TenfoldError

T = TypeVar("T")

# Given an error and the number of the attempt that raised it, from 0, this returns the seconds to wait before the
# next attempt, or None to give up.
Schedule = Callable[[Exception, int], float | None]


class TryAgain(TenfoldError):
    """An attempt failed, and another may succeed. `seconds` is the wait that the server asked for, if it did."""

    def __init__(self, message: str, seconds: float | None = None) -> None:
        super().__init__(message)
        self.seconds = seconds


@dataclass(frozen=True, slots=True)
class Backoff:
    """A schedule that waits as long as the server asks, or else twice as long each time.

    It gives up at once if the server asks for more than `longest_pause` seconds.
    """

    attempts: int
    first_pause: float
    longest_pause: float

    def __call__(self, error: Exception, attempt: int) -> float | None:
        if not isinstance(error, TryAgain) or attempt + 1 >= self.attempts:
            return None
        pause = self.pause(attempt, error.seconds)
        return pause if pause <= self.longest_pause else None

    def pause(self, attempt: int, asked: float | None) -> float:
        return self.first_pause * 2.0**attempt if asked is None else asked


async def retry(send: Callable[[int], Awaitable[T]], schedule: Schedule) -> T:
    """Call `send` with each attempt's number until it succeeds. If the schedule gives up, raise the last error."""
    attempts = itertools.count()
    while True:
        try:
            return await send(attempt := next(attempts))
        except Exception as error:
            if (seconds := schedule(error, attempt)) is None:
                raise
        await asyncio.sleep(seconds)


def retry_blocking(send: Callable[[int], T], schedule: Schedule) -> T:
    """Do as `retry` does, for code that runs in a thread."""
    attempts = itertools.count()
    while True:
        try:
            return send(attempt := next(attempts))
        except Exception as error:
            if (seconds := schedule(error, attempt)) is None:
                raise
        time.sleep(seconds)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a response asks the client to wait, whether it gives a number or a date."""
    from email.utils import parsedate_to_datetime

    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):  # OpenAI and Azure send the first
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value := headers.get(name, "").strip()):
            return float(value) / per_second
    try:
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
