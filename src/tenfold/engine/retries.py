"""Decide whether to send a failed request again, and how long to wait first."""

import random

from .ports import ModelError, RateLimited

ATTEMPTS = 6
LONGEST_RETRY_SECONDS = 120
RATE_LIMIT_SECONDS = 62  # Providers count requests and tokens by the minute.


class Retries:
    """The failures of one request.

    A wait is the one that the provider named, or else twice the last. Those can all fall within the minute that
    a rate limit lasts, so a request that is still limited gets a last attempt once that minute is over.
    """

    def __init__(self) -> None:
        self._failures = 0
        self._seconds_limited = 0.0

    def wait_after(self, error: ModelError) -> float | None:
        """Give the seconds to wait before the next attempt, or None to give up."""
        self._failures += 1
        is_limited = isinstance(error, RateLimited)
        if not error.transient or (error.retry_after or 0) > LONGEST_RETRY_SECONDS:
            return None
        if self._failures < ATTEMPTS:
            backoff = 2.0 ** (self._failures - 1) * random.uniform(0.5, 1)
            seconds = backoff if error.retry_after is None else error.retry_after
        elif self._failures == ATTEMPTS and is_limited and self._seconds_limited < RATE_LIMIT_SECONDS:
            seconds = max(RATE_LIMIT_SECONDS - self._seconds_limited, error.retry_after or 0)
        else:
            return None
        if is_limited:
            self._seconds_limited += seconds
        return seconds
