"""Decide which scope each table has, and see that it runs."""

from collections.abc import Mapping
from dataclasses import dataclass

from tenfold.mounts.database.backend import Backend
from tenfold.mounts.database.policy import conditions
from tenfold.mounts.database.policy.rules import Names, PolicyError, Rules, Through, is_exact, written
from tenfold.mounts.database.tables import Link, Scope, Table, TableId, qualified, quote


@dataclass(frozen=True, slots=True)
class _Entry:
    """A line of `scope` or, with no setting, of `shared`."""

    pattern: str
    setting: str | Through | None

    @property
    def rank(self) -> tuple[bool, int]:
        return is_exact(self.pattern), len(self.pattern.replace("*", "")) * (not is_exact(self.pattern))


class Scopes:
    def __init__(self, tables: Mapping[TableId, Table], rules: Rules, names: Names, backend: Backend) -> None:
        self.of: dict[TableId, Scope] = {}
        self.shared: set[TableId] = set()
        self.unfit: dict[TableId, str] = {}  # why the scope of a wildcard does not run on a table
        self._tables, self._rules, self._names, self._backend = tables, rules, names, backend
        self._entries: dict[TableId, _Entry] = {}
        self._begun: set[TableId] = set()

    async def decide(self) -> None:
        self._choose_entries()
        for table in self._tables.values():
            await self._decide(table)
        for pattern in self._rules.scope:
            chosen = [table for table, entry in self._entries.items() if entry.pattern == pattern and entry.setting]
            if chosen and all(table in self.unfit for table in chosen):
                raise PolicyError(f"the scope of {pattern} fits no table. On {chosen[0][1]}, {self.unfit[chosen[0]]}")

    def _choose_entries(self) -> None:
        """An exact name beats a wildcard, and a longer wildcard a shorter. In a tie, a scope beats `shared`."""
        entries = [_Entry(*item) for item in self._rules.scope.items()]
        entries += [_Entry(pattern, None) for pattern in self._rules.shared]
        for entry in sorted(entries, key=lambda entry: entry.rank, reverse=True):
            for table in self._names.tables("shared" if entry.setting is None else "scope", entry.pattern):
                if table.is_view and entry.setting is not None and not is_exact(entry.pattern):
                    continue  # it is scoped by the tables that it reads
                first = self._entries.setdefault(table.id, entry)
                tie = first.rank == entry.rank and first.setting != entry.setting
                if tie and (entry.setting is not None or is_exact(entry.pattern)):
                    both = "is both scoped and shared" if entry.setting is None else "has two scopes"
                    raise PolicyError(f"{written(table)} {both}, as {first.pattern} and {entry.pattern}. Keep one.")

    async def _decide(self, table: Table) -> None:
        if table.id in self._begun:
            return
        self._begun.add(table.id)
        entry = self._entries.get(table.id)
        if not (entry and is_exact(entry.pattern)) and await self._inherit(table):
            return
        if entry is None:
            return
        if entry.setting is None:
            self.shared.add(table.id)
            return
        try:
            self.of[table.id] = await self._scope(table, entry.setting)
        except PolicyError as error:
            if is_exact(entry.pattern):
                raise PolicyError(f"the scope of {entry.pattern} does not work: {error}") from None
            self.unfit[table.id] = str(error)

    async def _inherit(self, table: Table) -> bool:
        for parent in table.parents:
            await self._decide(self._tables[parent])
        if scopes := [self.of[parent] for parent in table.parents if parent in self.of]:
            self.of[table.id] = scopes[0]
        elif table.parents and self.shared.issuperset(table.parents):
            self.shared.add(table.id)
        return table.id in self.of or table.id in self.shared

    async def _scope(self, table: Table, setting: str | Through) -> Scope:
        if isinstance(setting, str):
            scope = Scope(table.id, setting)
        else:
            link = self._link(table, setting)
            await self._decide(self._tables[link.target])
            if link.target not in self.of:
                raise PolicyError(f"{setting.table} has no scope of its own, or one that leads back here.")
            scope = Scope(table.id, link=link, parent=self.of[link.target])
        condition = conditions.write(scope, {}, self._backend.literal)
        select = f"SELECT 1 FROM {qualified(table.id)} AS {quote(table.name)} WHERE {condition}"
        if fault := await self._backend.fault(select, strictly=True):
            raise PolicyError(fault)
        return scope

    def _link(self, table: Table, through: Through) -> Link:
        targets = {each.id for each in self._names.tables("through", through.table)}
        links = [link for link in dict.fromkeys(table.links) if link.target in targets]
        if through.column:
            links = [link for link in links if through.column.casefold() in map(str.casefold, link.columns)]
        if len(links) > 1:
            columns = " or ".join(f'"{link.columns[-1]}"' for link in links)
            raise PolicyError(f"it has several foreign keys to {through.table}. Add column = {columns}.")
        if not links:
            raise PolicyError(
                f"it has no such foreign key to {through.table}. Write the condition out, "
                f"as in: COLUMN IN (SELECT id FROM {through.table} WHERE …)"
            )
        return links[0]
