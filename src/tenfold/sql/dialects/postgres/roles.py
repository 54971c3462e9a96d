"""Compare the login's rights with what the policy needs, and write the SQL for a role that has no more."""

from collections.abc import Iterator, Sequence

from tenfold.sql.dialects.postgres.functions import HiddenCall
from tenfold.sql.dialects.standard import qualified, quote
from tenfold.sql.policy import conditions
from tenfold.sql.policy.user_view import ShownSchema
from tenfold.sql.tables import ColumnId, Scope, Table, TableId
from tenfold.text import count
from tenfold.tree.values import Row

ROLE = "tenfold_reader"

LOGIN = """
SELECT current_user, quote_ident(current_database()), (SELECT rolsuper FROM pg_roles WHERE rolname = current_user), (
  SELECT count(*) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'p', 'v', 'f') AND nspname !~ '^pg_' AND nspname <> 'information_schema'
    AND (has_table_privilege(c.oid, 'DELETE, TRUNCATE') OR has_any_column_privilege(c.oid, 'INSERT, UPDATE'))
)
"""


def review(login: Row, shown: ShownSchema, hidden_calls: Sequence[HiddenCall]) -> Iterator[str]:
    """Yield what the operator should know of the login's rights. `login` is the result of LOGIN."""
    user, database, superuser, writable = login
    if shown.withholds:
        for call in hidden_calls:
            if call.unavoidable or call.kind == "type":  # a column of that type leads to it, with no name
                yield (
                    f"The {call.kind} {call.name} runs {call.schema}.{call.function}(), which a query may reach "
                    "unseen. See that it reads no table, then add it to `functions`."
                )
    if empty := sorted(each.id for each in shown.tables.values() if each.row_security == "no rows"):
        problem = f"Row security gives the login {user!s} no rows of {count(len(empty), 'table')}."
        policies = (f"-- {_policy(table, quote(str(user)))}" for table in empty)
        yield "\n".join([f"{problem} If the agent is to see them all, have their owner run:", *policies])
    needed: dict[TableId, set[str]] = {}
    for table in shown.tables.values():
        for read, name in _needs(table, shown):
            needed.setdefault(read, set()).add(name)
    spare = sum(
        column.readable and column.name not in needed.get(table.id, ())
        for table in shown.stored.values()
        for column in table.columns
    )
    if superuser == "t" or writable != "0":
        tables = count(int(writable or 0), "table")
        rights = "is a superuser, and can write" if superuser == "t" else f"can write to {tables}"
        fault = f"The login {user!s} {rights}. Tenfold will not, but nothing else stands in the way."
    elif spare:
        fault = f"The login {user!s} can read {count(spare, 'column')} that Tenfold has no need of."
    else:
        return
    yield "\n".join([f"{fault} This role has only what the agent needs:", *_role(str(database), needed, shown)])


def _needs(table: Table, shown: ShownSchema) -> Iterator[ColumnId]:
    """Yield the stored columns that are read to show a table."""
    masked = table.masked_relation
    if not masked:
        yield from ((table.id, column.name) for column in table.columns)
        return
    read = [column.name for column in masked.columns if column.mask not in ("redact", "hide")]
    # With no right to any column, a login could neither list the table nor count its rows.
    yield from ((table.id, name) for name in read or [masked.columns[0].name])
    if masked.excluded_children:
        yield table.id, "tableoid"
    if masked.scope:
        yield from _scope_needs(masked.scope, table.id, shown)
    for source in masked.sources:
        yield from _needs(source, shown)


def _scope_needs(scope: Scope, table: TableId, shown: ShownSchema) -> Iterator[ColumnId]:
    for parent in scope.parents:
        yield from ((table, name) for name in parent.link.deciding_columns)
        yield from ((parent.link.target, name) for name in parent.link.target_columns)
        yield from _scope_needs(parent.scope, parent.link.target, shown)
    for each in (table, *scope.reads):
        names = (column.name for column in shown.stored[each].columns)
        yield from ((each, name) for name in names if conditions.mentions(scope.condition, name))


def _role(database: str, needed: dict[TableId, set[str]], shown: ShownSchema) -> Iterator[str]:
    yield f"CREATE ROLE {ROLE} LOGIN PASSWORD 'choose one';"
    yield f"ALTER ROLE {ROLE} SET default_transaction_read_only = on;"
    yield f"GRANT CONNECT ON DATABASE {database} TO {ROLE};"
    for schema in sorted({schema for schema, _ in needed}):
        yield f"GRANT USAGE ON SCHEMA {quote(schema)} TO {ROLE};"
    for table, names in sorted(needed.items()):
        stored = shown.stored[table].columns
        columns = [column.sql for column in stored if column.name in names]
        some = "" if len(columns) == len(stored) else f" ({', '.join(columns + ['tableoid'] * ('tableoid' in names))})"
        yield f"GRANT SELECT{some} ON {qualified(table)} TO {ROLE};"
    if secured := [table for table in sorted(needed) if shown.stored[table].has_row_security]:
        yield "-- These tables have row security, so the role sees only the rows that a policy gives it. For them all:"
        yield from (f"-- {_policy(table, ROLE)}" for table in secured)


def _policy(table: TableId, role: str) -> str:
    """Write a policy that gives a role every row.

    It is printed as a comment, since only the table's owner can say whether all its rows may be read.
    """
    return f"CREATE POLICY tenfold_reads ON {qualified(table)} FOR SELECT TO {role} USING (true);"
