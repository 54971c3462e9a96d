"""Whether a user may propose a row. This is asked when it is proposed, and again when it is published."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

from tenfold.errors import TenfoldError
from tenfold.mounts.database.access import Access
from tenfold.mounts.database.policy import conditions
from tenfold.mounts.database.policy.sight import alias
from tenfold.mounts.database.tables import Column, Link, Scope, Table, quote
from tenfold.records import Change
from tenfold.tree import paths


async def check_new_row(access: Access, table: Table, row: Mapping[str, Any], waiting: Sequence[Change] = ()) -> str:
    """That it is whole, refers only to rows that this user can see, and would be one itself.

    It may also refer to a row that is `waiting`. Then the result is a sentence that says so.
    """
    editable, folder = access.catalog.editable, paths.show(table.path)
    if why := editable.not_added_to(table):
        raise TenfoldError(f"No row can be added to {folder}: {why}.")
    for name in row:
        if why := editable.not_given(column) if (column := table.column(name)) else "there is no such column":
            raise TenfoldError(f"{name} cannot be given: {why}.")
    needed = (each for each in table.columns if not each.defaulted and (each in table.key or not each.nullable))
    if missing := [each.name for each in needed if each.name not in row and not editable.not_given(each)]:
        raise TenfoldError(f"A row of {folder} also needs: {', '.join(missing)}.")
    shown = access.catalog.shown.tables
    parents = [await _check_link(access, link, row, waiting) for link in table.links if link.target in shown]
    if first := ", ".join(parent.path for parent in parents if parent):
        return f" It can be published only after {first}."
    if table.cover and table.cover.scope:
        await _check_scope(access, table, table.cover.scope, row)
    return ""


async def _check_link(access: Access, link: Link, row: Mapping[str, Any], waiting: Sequence[Change]) -> Change | None:
    def is_target(other: object) -> bool:
        return isinstance(other, Mapping) and values == [other.get(name) for name in link.target_columns]

    target, values = access.catalog[link.target], [row.get(name) for name in link.columns]
    source = access.catalog[link.source]
    if target.is_scoped and (
        filled := [each for each in source.named(link.columns) if each.defaulted and each.name not in row]
    ):
        raise TenfoldError(f"The row also needs {filled[0].name}, since its default may be another user's row.")
    if None not in values and link not in access.catalog.links_from(source):
        raise TenfoldError(f"{', '.join(link.columns)} cannot be given: what it refers to is masked.")
    if None in values or (link.source == link.target and is_target(row)):
        return None
    condition = access.equal(target.named(link.target_columns), values)
    if (await access.fetch(f"SELECT 1 FROM {access.relation(target)} WHERE {condition} LIMIT 1"))[0]:
        return None
    if parents := [each for each in waiting if (each.schema, each.table) == link.target and is_target(each.value)]:
        return parents[0]
    hint = f"No row of {paths.show(target.path)} has that {', '.join(link.columns)}."
    raise TenfoldError(f"{hint} {access.scope_note(target)}".rstrip())


async def _check_scope(access: Access, table: Table, scope: Scope, row: Mapping[str, Any]) -> None:
    backend, attributes, folder = access.backend, access.context.user.attributes, paths.show(table.path)
    stored, condition = (
        access.catalog.shown.stored[table.id].columns,
        conditions.write(scope, attributes, backend.literal),
    )

    def select(left_out: Container[Column] = ()) -> str:
        values = (
            f"{_value(access, table, each, row)} AS {quote(each.name)}" for each in stored if each not in left_out
        )
        return f"SELECT 1 FROM (SELECT {', '.join(values) or 1}) AS {alias(table)} WHERE {condition}"

    # A column that is left out counts as NULL here, which is wrong if the database will fill it in.
    for column in stored:
        is_filled = column.name not in row and (column.defaulted or column.generated)
        if (
            is_filled
            and conditions.mentions(condition, column.name)
            and await backend.fault(select([column]), strictly=True)
        ):
            if (shown := table.column(column.name)) and not access.catalog.editable.not_given(shown):
                raise TenfoldError(f"A row of {folder} also needs {column.name}, since that decides who may see it.")
            raise TenfoldError(f"No row can be added to {folder}: its scope goes by a column that cannot be given.")
    if conditions.lacking(scope, attributes) or not (await access.fetch(select()))[0]:
        raise TenfoldError(
            f"That row would be outside this user's scope. Read one of their rows in {folder}, and give the columns "
            "that say whose it is in the same way. If it shows none, only a workflow can add a row."
        )


def _value(access: Access, table: Table, column: Column, row: Mapping[str, Any]) -> str:
    literal = access.backend.literal(row.get(column.name))
    if access.backend.dynamic_types:  # a cast gives it the column's affinity, by which '7' equals 7
        kind = {int: "INTEGER", float: "REAL", str: "TEXT"}.get(type(row.get(column.name)))
        return f"CAST({literal} AS {kind})" if kind else literal
    # A cast of NULL would fail on a domain that forbids it.
    return f"CAST({literal} AS {column.type})" if column.name in row else f"(NULL::{table.sql}).{quote(column.name)}"
