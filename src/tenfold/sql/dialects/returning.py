"""Writes for the databases whose INSERT, UPDATE and DELETE all take RETURNING."""

from tenfold.sql.dialect import Dialect
from tenfold.sql.tables import Table
from tenfold.sql.writer import Transaction, Values
from tenfold.tree.values import Row


class ReturningTransaction(Transaction):
    async def insert(self, dialect: Dialect, table: Table, row: Values) -> list[Row]:
        columns, values = ", ".join(map(dialect.quote, row)), ", ".join(map(dialect.literal, row.values()))
        given = f"({columns}) VALUES ({values})" if row else "DEFAULT VALUES"
        verb = await self.verb("INSERT", table)
        return await self._keys(dialect, table, f"{verb} INTO {dialect.table(table.id)} {given}")

    async def update(self, dialect: Dialect, table: Table, key: Values, values: Values) -> list[Row]:
        settings = ", ".join(f"{dialect.quote(name)} = {dialect.literal(value)}" for name, value in values.items())
        update = f"{await self.verb('UPDATE', table)} {dialect.table(table.id)} AS t"
        return await self._keys(dialect, table, f"{update} SET {settings} WHERE {dialect.has_key(key)}")

    async def delete(self, dialect: Dialect, table: Table, key: Values) -> list[Row]:
        delete = f"DELETE FROM {dialect.table(table.id)} AS t WHERE {dialect.has_key(key)}"
        return await self._keys(dialect, table, delete)

    async def verb(self, verb: str, table: Table) -> str:
        """Give INSERT or UPDATE in a form that leaves every other row alone."""
        return verb

    async def _keys(self, dialect: Dialect, table: Table, statement: str) -> list[Row]:
        return await self.run(f"{statement} RETURNING {', '.join(dialect.quote(each.name) for each in table.key)}")
