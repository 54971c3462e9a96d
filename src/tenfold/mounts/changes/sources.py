"""Where a change is published: a row by `publish_url`, a row by the host's function, or a document's file.

Each writes only over the change's base, and calls `about_to` before anything can have taken effect.
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from tenfold.errors import Conflict, TenfoldError
from tenfold.mounts.changes.documents import PublishedFolder
from tenfold.mounts.changes.fields import locate
from tenfold.mounts.changes.new_rows import check_new_row
from tenfold.mounts.database.access import Access, names
from tenfold.mounts.database.address import Address
from tenfold.mounts.database.rows import NoRow
from tenfold.mounts.database.tables import Table, qualified, quote
from tenfold.mounts.database.writer import Transaction, writing
from tenfold.processes import to_the_end
from tenfold.records import Change, Content, Written
from tenfold.tree import paths
from tenfold.tree.values import Row

AboutTo = Callable[[Written], Awaitable[None]]
Publish = Callable[[Change], object]
Select = Callable[[str], Awaitable[list[Row]]]


class Source(Protocol):
    async def write(self, change: Change, about_to: AboutTo) -> None:
        """Raises Conflict if the base is no longer there."""

    async def holds(self, change: Change, key: Mapping[str, Any], content: Content) -> bool:
        """Whether it surely does."""


def _moved_on(change: Change) -> Conflict:
    if change.base is None and change.kind != "field":
        return Conflict(f"There is a {change.kind} at {change.path} already.")
    return Conflict(f"{change.path} no longer holds what this change was based on.")


@dataclass(frozen=True, slots=True)
class DocumentSource:
    folder: PublishedFolder

    async def write(self, change: Change, about_to: AboutTo) -> None:
        if not await self.holds(change, {}, change.base):
            raise _moved_on(change)
        await about_to(Written(change.path, {}, change.value))
        text = None if change.value is None else str(change.value)
        await to_the_end(asyncio.to_thread(self.folder.write, paths.parse(change.path), text))

    async def holds(self, change: Change, key: Mapping[str, Any], content: Content) -> bool:
        return await asyncio.to_thread(self.folder.read, paths.parse(change.path)) == content


@dataclass(frozen=True, slots=True)
class _Rows:
    """`access` is the author's."""

    access: Access
    table: Table

    async def _check_allowed(self, change: Change) -> None:
        """The policy may have changed since, and a row may have moved out of its author's scope."""
        access, table = self.access, self.table
        if change.base is None and isinstance(change.value, Mapping):
            return await check_new_row(access, table, change.value)
        with suppress(NoRow):
            if (await locate(access, table, paths.parse(change.path)[len(table.path)]))[1] == change.key:
                if change.column and not change.undoes:
                    column = table.column(change.column)
                    if why := access.catalog.editable.not_edited(table, column) if column else "it is not shown":
                        raise TenfoldError(f"{change.path} can no longer be edited: {why}.")
                return None
        raise Conflict(f"The row of {change.path} has gone, or is no longer in its author's scope.")

    def _where(self, key: Mapping[str, Any]) -> str:
        literal = self.access.backend.literal
        tests = (
            f"t.{quote(each)} " + ("IS NULL" if value is None else f"= {literal(value)}") for each, value in key.items()
        )
        return " AND ".join(tests)

    async def _holds(self, select: Select, change: Change, key: Mapping[str, Any], content: Content, lock: str) -> bool:
        if not key:  # a row whose key is yet to be chosen
            return False
        values: Any = {change.column: content} if change.column else content
        holds = (self.access.backend.holds(f"t.{quote(each)}", value) for each, value in (values or {}).items())
        tests = ", ".join(f"CASE WHEN {test} THEN 1 ELSE 0 END" for test in holds) or "1"
        rows = await select(
            f"SELECT {tests} FROM {qualified(self.table.id)} AS t WHERE {self._where(key)} LIMIT 2{lock}"
        )
        return not rows if values is None else len(rows) == 1 and all(str(each) == "1" for each in rows[0])

    async def _check_base(self, select: Select, change: Change, lock: str) -> None:
        await self._check_allowed(change)
        if change.key and not await self._holds(select, change, change.key, change.base, lock):
            raise _moved_on(change)
        if change.kind == "row" and change.value is None:  # to delete it could delete or alter those too
            for link in self.access.catalog.editable.links_to(self.table):
                pairs = zip(link.columns, link.target_columns, strict=True)
                joined = " AND ".join(f"other.{quote(own)} = t.{quote(target)}" for own, target in pairs)
                tables = f"{qualified(self.table.id)} AS t JOIN {qualified(link.source)} AS other ON {joined}"
                if await select(f"SELECT 1 FROM {tables} WHERE {self._where(change.key)} LIMIT 1"):
                    raise Conflict(f"Rows of {link.source[1]} refer to {change.path} now.")


@dataclass(frozen=True, slots=True)
class UrlSource(_Rows):
    address: Address

    async def write(self, change: Change, about_to: AboutTo) -> None:
        async with writing(self.address, self.access.context.limits.query_seconds) as transaction:
            # A row that is not there cannot be locked, and a login may have the right to insert and not to lock.
            lock = "" if change.kind == "row" and change.base is None else transaction.lock
            await self._check_base(transaction.run, change, lock)
            key = await self._apply(transaction, change)
            await about_to(await self._read_back(transaction, change, key))
            await transaction.commit()

    async def holds(self, change: Change, key: Mapping[str, Any], content: Content) -> bool:
        async with writing(self.address, self.access.context.limits.query_seconds) as transaction:
            return await self._holds(transaction.run, change, key, content, transaction.lock * (change.kind == "field"))

    async def _apply(self, transaction: Transaction, change: Change) -> Mapping[str, Any]:
        """Gives the row's key."""
        table, literal, target = self.table, self.access.backend.literal, qualified(self.table.id)
        if isinstance(change.value, Mapping):
            columns, values = ", ".join(map(quote, change.value)), ", ".join(map(literal, change.value.values()))
            statement = f"{await transaction.verb('INSERT', table)} INTO {target} ({columns}) VALUES ({values})"
        elif change.column:
            assignment = f"{quote(change.column)} = {literal(change.value)}"
            statement = f"{await transaction.verb('UPDATE', table)} {target} AS t SET {assignment}"
        else:
            statement = f"DELETE FROM {target} AS t"
        statement += "" if isinstance(change.value, Mapping) else f" WHERE {self._where(change.key)}"
        rows = await transaction.run(f"{statement} RETURNING {', '.join(quote(each.name) for each in table.key)}")
        if len(rows) != 1:
            raise TenfoldError(
                f"It would have changed {len(rows)} rows, not one. A trigger or a row policy may be why."
            )
        return {column.name: value for column, value in zip(table.key, rows[0], strict=True)}

    async def _read_back(self, transaction: Transaction, change: Change, key: Mapping[str, Any]) -> Written:
        table = self.table
        if change.kind == "row" and change.value is None:
            return Written(change.path, key, None)
        shown = tuple(each for each in table.columns if each.mask == "none" and each.kind != "binary")
        columns = (table.named((change.column,)) if change.column else shown) or table.key
        select = f"SELECT {names(columns)} FROM {qualified(table.id)} AS t WHERE {self._where(key)}"
        if len(rows := await transaction.run(select)) != 1:
            raise TenfoldError(f"Afterwards, {len(rows)} rows would have had its key, not one.")
        row = {each.name: value for each, value in zip(columns, rows[0], strict=True) if not isinstance(value, bytes)}
        if change.column:
            return Written(change.path, change.key, row.get(change.column, change.value))
        return Written(paths.show(self.access.row_path(table, [*key.values()])), key, row)


@dataclass(frozen=True, slots=True)
class FunctionSource(_Rows):
    function: Publish

    async def write(self, change: Change, about_to: AboutTo) -> None:
        await self._check_base(self._select, change, "")
        await about_to(Written(change.path, change.key, change.value))
        try:
            key = await to_the_end(self._call(change))
        except TenfoldError:
            raise
        except Exception as error:
            raise TenfoldError(f"The host's function raised {type(error).__name__}: {error}") from error
        if not change.key and isinstance(key, Mapping) and {*key} == {column.name for column in self.table.key}:
            dynamic = self.access.backend.dynamic_types
            values = [
                key[each.name] if dynamic and isinstance(key[each.name], int | bytes) else str(key[each.name])
                for each in self.table.key
            ]
            path = paths.show(self.access.row_path(self.table, values))
            await about_to(
                Written(path, dict(zip((each.name for each in self.table.key), values, strict=True)), change.value)
            )

    async def holds(self, change: Change, key: Mapping[str, Any], content: Content) -> bool:
        return await self._holds(self._select, change, key, content, "")

    async def _call(self, change: Change) -> object:
        result = await asyncio.to_thread(self.function, change)
        return await result if inspect.isawaitable(result) else result

    async def _select(self, statement: str) -> list[Row]:
        return (await self.access.fetch(statement))[0]
