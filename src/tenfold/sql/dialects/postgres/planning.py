"""Settings for Postgres's planner."""

NO_JIT = "jit = off"  # compiling a wide search takes longer than running it
SAME_ORDER = ("synchronize_seqscans = off", "max_parallel_workers_per_gather = 0")

FENCE = "OFFSET 0 /* any number of rows */"
KEYED_FENCE = "OFFSET 0 /* found by key */"


def for_fences(statement: str) -> tuple[str, ...]:
    """Choose the planner's settings for SQL that Tenfold wrote.

    The planner must guess how many rows pass a fence. If it guesses one, it reads the next fenced table whole for each,
    so where that could happen it is kept to joins whose cost only adds up.
    """
    joins_fences = FENCE in statement and statement.count(FENCE) + statement.count(KEYED_FENCE) > 1
    return ("enable_nestloop = off", NO_JIT) if joins_fences else ()
