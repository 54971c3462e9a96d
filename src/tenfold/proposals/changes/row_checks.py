"""Whether a user may propose a row. This is asked when it is proposed, and again when it is published."""

from collections.abc import Container, Mapping
from typing import Any

from tenfold.errors import TenfoldError
from tenfold.sql.access import Access
from tenfold.sql.policy import conditions
from tenfold.sql.tables import Column, Link, Table
from tenfold.tree import paths


def check_columns(access: Access, table: Table, row: Mapping[str, Any]) -> None:
    """Check that a row gives every column that it must, and none that it may not."""
    editable, folder = access.catalog.editable, paths.show(table.path)
    if why := editable.not_added_to(table):
        raise TenfoldError(f"No row can be added to {folder}: {why}.")
    for name in row:
        if why := editable.not_given(column) if (column := table.column(name)) else "there is no such column":
            raise TenfoldError(f"{name} cannot be given: {why}.")
    needed = (each for each in table.columns if not each.defaulted and (each in table.key or not each.nullable))
    if missing := [each.name for each in needed if each.name not in row and not editable.not_given(each)]:
        raise TenfoldError(f"A row of {folder} also needs: {', '.join(missing)}.")
    for link in table.links:
        if link.target in access.catalog.shown.tables:
            _check_link(access, link, row)
    _check_types(access, table, row)


def _check_link(access: Access, link: Link, row: Mapping[str, Any]) -> None:
    """Check that the row that a foreign key leads to can be looked up."""
    target, values = access.catalog[link.target], [row.get(name) for name in link.columns]
    source = access.catalog[link.source]
    if link.when and link.when.column in row and not link.applies_to(row):
        return
    if target.is_scoped and (
        filled := [each for each in source.named(link.deciding_columns) if each.defaulted and each.name not in row]
    ):
        raise TenfoldError(f"The row also needs {filled[0].name}, since its default may be another user's row.")
    if None not in values and link not in access.catalog.links_from(source):
        raise TenfoldError(f"{', '.join(link.columns)} cannot be given: what it refers to is masked.")


def _check_types(access: Access, table: Table, row: Mapping[str, Any]) -> None:
    """Check that each polymorphic link that a row fills in has a known target.

    Otherwise nothing would check which row it refers to, and a type such as `post` may still be read as `Post`.
    """
    shown = access.catalog.links_from(table)
    for link in table.links:
        if not link.when or link.declared_by != "config" or any(row.get(name) is None for name in link.columns):
            continue
        targets = [each for each in shown if each.columns == link.columns and each.when]
        if not targets:
            raise TenfoldError(f"{', '.join(link.columns)} cannot be given: what it refers to cannot be looked up.")
        if not any(each.applies_to(row) for each in targets):
            types = ", ".join(
                access.dialect.literal(value) for each in targets if each.when for value in each.when.values
            )
            raise TenfoldError(f"With {', '.join(link.columns)}, {link.when.column} must be one of {types}.")


async def check_scope(access: Access, table: Table, row: Mapping[str, Any], *, has_parents: bool = True) -> None:
    """Check that the user could see the row.

    If the rows that it refers to are not all there yet, that may not be known, and it passes.
    """
    scope = table.scope
    if not scope or (not has_parents and (scope.parents or scope.reads)):
        return
    dialect, attributes, folder = access.dialect, access.context.user.attributes, paths.show(table.path)
    stored, condition = access.catalog.shown.stored[table.id].columns, conditions.write(scope, attributes, dialect)

    def value(column: Column) -> str:
        is_given = column.name in row
        return dialect.typed_literal(column, row[column.name]) if is_given else dialect.typed_null(table, column)

    def select(left_out: Container[Column] = ()) -> str:
        values = (f"{value(each)} AS {dialect.quote(each.name)}" for each in stored if each not in left_out)
        return f"SELECT 1 FROM (SELECT {', '.join(values) or 1}) AS {access.user_view.alias(table)} WHERE {condition}"

    # A column that is left out counts as NULL here, which is wrong if the database will fill it in.
    for column in stored:
        is_filled = column.name not in row and (column.defaulted or column.generated)
        if (
            is_filled
            and conditions.mentions(condition, column.name)
            and await access.backend.fault(select([column]), strictly=True)
        ):
            if (shown := table.column(column.name)) and not access.catalog.editable.not_given(shown):
                raise TenfoldError(f"A row of {folder} also needs {column.name}, since that decides who may see it.")
            raise TenfoldError(f"No row can be added to {folder}: its scope goes by a column that cannot be given.")
    if conditions.lacking(scope, attributes) or not (await access.fetch(select()))[0]:
        raise TenfoldError(
            f"That row would be outside this user's scope. Read one of their rows in {folder}, and give the columns "
            "that say whose it is in the same way. If it shows none, only a workflow can add a row."
        )
