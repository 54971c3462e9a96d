"""Names as standard SQL quotes them, for the dialects that do so. Shared code asks its `Dialect` instead."""

from tenfold.sql.tables import TableId


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def qualified(table: TableId) -> str:
    return ".".join(map(quote, table))
