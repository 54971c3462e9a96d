"""The masks, in SQLite's SQL. They give what those in Postgres do."""

from tenfold.mounts.database.policy.sight import REDACTED
from tenfold.mounts.database.tables import Column, quote_text

HASH_FUNCTION = "tenfold_hash"  # a query that could call it could test guesses


def masked(value: str, column: Column) -> str:
    if column.mask == "hash":
        # 5.0 equals 5, so it must hash alike. Bytes, since text that is not UTF-8 cannot be passed to Python.
        whole = f"CAST({value} AS INTEGER)"
        data = f"CAST(iif(typeof({value}) = 'real' AND {value} = {whole}, {whole}, {value}) AS BLOB)"
        return f"CAST({HASH_FUNCTION}({data}) AS TEXT)"
    if column.mask == "partial":
        text = f"CAST({value} AS TEXT)"
        email = f"{text} GLOB '?*@?*.?*' AND {text} NOT GLOB '*@*@*' AND {text} NOT GLOB '* *'"
        return (
            f"CAST(CASE WHEN {email} THEN substr({text}, 1, 1) || '***' || substr({text}, instr({text}, '@'))"
            f" WHEN length({text}) >= 11 THEN substr({text}, 1, 3) || '****' || substr({text}, -4)"
            f" WHEN length({text}) >= 8 THEN '****' || substr({text}, -4)"
            f" WHEN length({text}) >= 2 THEN substr({text}, 1, 1) || '***'"
            f" WHEN {text} IS NOT NULL THEN '****' END AS TEXT)"
        )
    return f"CAST({quote_text(REDACTED)} AS TEXT)" if column.mask == "redact" and column.textual else "NULL"
