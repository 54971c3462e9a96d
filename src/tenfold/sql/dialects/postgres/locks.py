"""Go on working while a migration holds some tables.

ALTER TABLE and its kin take an ACCESS EXCLUSIVE lock, which stops every reader of that table, and also stops the server
from printing the table's CHECK constraints and views. So no statement of Tenfold's waits for a lock in the server. It
fails at once and gives its connection back, and is either tried again after a pause or done without.
"""

import asyncio

from tenfold.sql.backend import Budget, QueryError

NO_WAITING = "lock_timeout = 1"  # milliseconds; 0 would mean no limit

# A lock that is only asked for counts too, since readers queue behind it.
LOCKED = """
SELECT relation FROM pg_locks JOIN pg_class ON pg_class.oid = relation AND relpersistence <> 't'
WHERE mode = 'AccessExclusiveLock' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""

FIRST_PAUSE = 0.02
LONGEST_PAUSE = 1.0


async def pause_or_raise(error: QueryError, budget: Budget) -> None:
    """Return when it is time to try the statement again. Each pause is as long as all the waiting before it."""
    spare = budget.patience_left - budget.patience / 10  # The last tenth is kept for the statement itself.
    pause = min(max(FIRST_PAUSE, budget.waited), LONGEST_PAUSE, spare)
    if error.cause != "locked" or not budget.waits_for_locks or pause <= 0:
        raise error
    with budget.waiting():
        await asyncio.sleep(pause)
