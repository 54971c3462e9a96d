"""Refuse a new row at once if its table requires a column that the user cannot give."""

from tenfold.errors import TenfoldError
from tenfold.sql.access import Access
from tenfold.sql.tables import Column, Table
from tenfold.tree import paths

# A domain can forbid NULL too. A trigger may fill a column in if it runs before each row is inserted (bits 1, 2 and 4
# of tgtype) and names the column in its code or its arguments. SQLite's triggers cannot.
_REQUIRED_IN_POSTGRES = """
SELECT attname FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
WHERE attrelid = {table} AND attnum > 0 AND (attnotnull OR typnotnull) AND NOT EXISTS (
  SELECT FROM pg_trigger JOIN pg_proc ON pg_proc.oid = tgfoid
  WHERE (tgrelid = attrelid OR tgrelid IN (SELECT relid FROM pg_partition_tree(attrelid)))
    AND tgtype & 7 = 7 AND tgenabled <> 'D'
    AND (lower(attname) = ANY (regexp_split_to_array(lower(prosrc), '\\W+'))
      OR strpos(prosrc, quote_ident(attname)) > 0 AND quote_ident(attname) <> attname
      OR position(convert_to(attname, getdatabaseencoding()) IN tgargs) > 0)
)
"""


async def check_required_columns(access: Access, table: Table) -> None:
    def obstacle(stored: Column) -> str:
        if not (shown := table.column(stored.name)):  # it is hidden, or the login cannot read it
            return "it requires a column that is not available here"
        why = access.catalog.editable.not_given(shown)
        return why and f"{shown.name} is required, and cannot be given because {why}"

    columns = access.catalog.shown.stored[table.id].columns
    blocked = [each for each in columns if not (each.defaulted or each.generated) and obstacle(each)]
    if blocked and access.backend.dialect == "PostgreSQL":
        [rows] = await access.fetch(_REQUIRED_IN_POSTGRES.format(table=table.identity))
        required = {name for (name,) in rows}
    else:
        required = {column.name for column in blocked if not column.nullable}
    # One that can be named comes first, so that a hidden one is hinted at only where it is the sole cause.
    if causes := sorted((each for each in blocked if each.name in required), key=lambda c: not table.column(c.name)):
        raise TenfoldError(
            f"No row can be added to {paths.show(table.path)}: {obstacle(causes[0])}. Only a workflow can add one."
        )
