"""Publish a change to a row, by `publish_url` or by the host's function."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from tenfold.errors import Conflict, TenfoldError
from tenfold.mounts.changes.fields import fingerprint, locate
from tenfold.mounts.changes.row_checks import check_new_row
from tenfold.mounts.changes.sources import AboutTo, Publish, moved_on
from tenfold.mounts.database.access import Access, name
from tenfold.mounts.database.address import Address
from tenfold.mounts.database.rows import NoRow
from tenfold.mounts.database.tables import Table, qualified, quote
from tenfold.mounts.database.writer import Select, Transaction, writing
from tenfold.processes import to_the_end
from tenfold.records import Change, Content, Written
from tenfold.tree import paths
from tenfold.tree.values import Row

Key = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Rows:
    """The checks on a table. `access` is the author's."""

    access: Access
    table: Table

    async def holds(self, change: Change, key: Key, content: Content) -> bool:
        return await self._holds(self._select, change, key, content)

    async def _select(self, statement: str) -> list[Row]:
        return (await self.access.fetch(statement))[0]

    def _row(self, key: Key) -> str:
        literal = self.access.backend.literal
        tests = (
            f"t.{quote(at)} " + ("IS NULL" if value is None else f"= {literal(value)}") for at, value in key.items()
        )
        return " AND ".join(tests)

    async def _holds(self, select: Select, change: Change, key: Key, content: Content, lock: str = "") -> bool:
        if not key:  # a row whose key is yet to be chosen
            return False
        values: Any = {change.column: content} if change.column else content
        holds = (self.access.backend.holds(f"t.{quote(each)}", value) for each, value in (values or {}).items())
        tests = ", ".join(f"CASE WHEN {test} THEN 1 ELSE 0 END" for test in holds) or "1"
        rows = await select(f"SELECT {tests} FROM {qualified(self.table.id)} AS t WHERE {self._row(key)} LIMIT 2{lock}")
        return not rows if values is None else len(rows) == 1 and all(str(each) == "1" for each in rows[0])

    async def _check(self, select: Select, change: Change, lock: str = "") -> None:
        """The lock comes first, so that the row cannot then leave its author's scope."""
        if change.key and not await self._holds(select, change, change.key, change.base, lock):
            raise moved_on(change)
        if isinstance(change.value, Mapping):
            await check_new_row(self.access, self.table, change.value)
        elif not await self._is_the_same_row(change):
            raise Conflict(f"The row of {change.path} is not the one that was meant, or has left its author's scope.")
        elif not change.column:
            await self._check_unreferenced(select, change)
        elif not change.undoes:  # the policy may have changed since
            column = self.table.column(change.column)
            if why := self.access.catalog.editable.not_edited(self.table, column) if column else "it is not shown":
                raise TenfoldError(f"{change.path} can no longer be edited: {why}.")

    async def _is_the_same_row(self, change: Change) -> bool:
        access, table, segment = self.access, self.table, paths.parse(change.path)[len(self.table.path)]
        with suppress(NoRow):
            now = await fingerprint(access, table, segment, change.column or "") or ""
            is_alike = not change.fingerprint or {*change.fingerprint.split()} & {*now.split()}
            return bool(is_alike) and (await locate(access, table, segment))[1] == change.key
        return False

    async def _check_unreferenced(self, select: Select, change: Change) -> None:
        """To delete a row could delete or alter those that refer to it."""
        for link in self.access.catalog.editable.links_to(self.table):
            if await select(f"SELECT 1 WHERE {self.access.backend.hides_rows(link.source)}"):
                raise TenfoldError(f"Row security on {link.source[1]} may hide rows that refer to {change.path}.")
            pairs = zip(link.columns, link.target_columns, strict=True)
            tests = [f"other.{quote(own)} = t.{quote(target)}" for own, target in pairs]
            if link.source == link.target:
                tests.append(f"NOT ({' AND '.join(f'other.{quote(at)} = t.{quote(at)}' for at in change.key)})")
            tables = f"{qualified(self.table.id)} AS t JOIN {qualified(link.source)} AS other ON {' AND '.join(tests)}"
            if await select(f"SELECT 1 FROM {tables} WHERE {self._row(change.key)} LIMIT 1"):
                raise Conflict(f"Rows of {link.source[1]} refer to {change.path} now.")

    async def _read_back(self, select: Select, change: Change, key: Key) -> Written:
        table = self.table
        if not isinstance(change.value, Mapping) and await self._holds(select, change, key, change.value):
            return Written(change.path, change.key, change.value)
        shown = tuple(each for each in table.columns if each.mask == "none")
        columns = (table.named((change.column,)) if change.column else shown) or table.key
        values = ", ".join(map(name, columns))
        if len(rows := await select(f"SELECT {values} FROM {qualified(table.id)} AS t WHERE {self._row(key)}")) != 1:
            raise TenfoldError(f"Afterwards, {len(rows)} rows would have had its key, not one.")
        row = {each.name: value for each, value in zip(columns, rows[0], strict=True) if not isinstance(value, bytes)}
        if change.column:
            return Written(change.path, change.key, row.get(change.column, change.value))
        return Written(self._path(key), key, row)

    def _path(self, key: Key) -> str:
        return paths.show(self.access.row_path(self.table, [key[column.name] for column in self.table.key]))


@dataclass(frozen=True, slots=True)
class UrlSource(Rows):
    address: Address

    async def write(self, change: Change, about_to: AboutTo) -> None:
        async with self._writing() as transaction:
            # A row that is not there cannot be locked, and a login may have the right to insert and not to lock.
            await self._check(transaction.run, change, "" if isinstance(change.value, Mapping) else transaction.lock)
            key = await self._apply(transaction, change)
            await about_to(await self._read_back(transaction.run, change, key))
            await transaction.commit()

    async def holds(self, change: Change, key: Key, content: Content) -> bool:
        async with self._writing() as transaction:
            return await self._holds(transaction.run, change, key, content, transaction.lock * (change.kind == "field"))

    @asynccontextmanager
    async def _writing(self) -> AsyncIterator[Transaction]:
        async with writing(self.address, self.access.context.limits.query_seconds) as transaction:
            await transaction.read_text_like(self._select)
            yield transaction

    async def _apply(self, transaction: Transaction, change: Change) -> Key:
        """Gives the row's key."""
        table, literal, target = self.table, self.access.backend.literal, qualified(self.table.id)
        if isinstance(change.value, Mapping):
            columns, values = ", ".join(map(quote, change.value)), ", ".join(map(literal, change.value.values()))
            row = f"({columns}) VALUES ({values})" if columns else "DEFAULT VALUES"
            statement = f"{await transaction.verb('INSERT', table)} INTO {target} {row}"
        elif change.column:
            update = f"{await transaction.verb('UPDATE', table)} {target} AS t"
            statement = f"{update} SET {quote(change.column)} = {literal(change.value)} WHERE {self._row(change.key)}"
        else:
            statement = f"DELETE FROM {target} AS t WHERE {self._row(change.key)}"
        rows = await transaction.run(f"{statement} RETURNING {', '.join(quote(each.name) for each in table.key)}")
        if len(rows) != 1:
            raise TenfoldError(f"It would change {len(rows)} rows, not one. A trigger or a row policy may be why.")
        if isinstance(change.value, Mapping):  # last, since a rollback does not undo it
            await transaction.reserve(table, change.value)
        return {column.name: value for column, value in zip(table.key, rows[0], strict=True)}


@dataclass(frozen=True, slots=True)
class FunctionSource(Rows):
    function: Publish

    async def write(self, change: Change, about_to: AboutTo) -> None:
        await self._check(self._select, change)
        await about_to(Written(change.path, change.key, change.value))
        try:
            returned = await to_the_end(self._call(change))
        except TenfoldError:
            raise
        except Exception as error:
            raise TenfoldError(f"The host's function raised {type(error).__name__}: {error}") from error
        if key := change.key or self._as_key(returned):
            written = Written(change.path if change.key else self._path(key), key, change.value)
            with suppress(TenfoldError):  # `url` may be a replica that has yet to catch up
                if not await self.holds(change, key, change.base):
                    written = await self._read_back(self._select, change, key)
            await about_to(written)

    async def _call(self, change: Change) -> object:
        result = await asyncio.to_thread(self.function, change)
        return await result if inspect.isawaitable(result) else result

    def _as_key(self, given: object) -> Key:
        if not (isinstance(given, Mapping) and {*given} == {column.name for column in self.table.key}):
            return {}
        keeps = (int, bytes) if self.access.backend.dynamic_types else ()
        return {at: value if isinstance(value, keeps) else str(value) for at, value in given.items()}
