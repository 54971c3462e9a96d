"""Keep withholding what a migration renames out of the rules' reach, for as long as the process lives."""

import logging
from collections.abc import Iterator, Mapping, Set

from tenfold.mounts.database.policy.masks import Masks, strictest
from tenfold.mounts.database.tables import ColumnId, Mask, Table, TableId


class Renames:
    def __init__(self) -> None:
        self._tables: Mapping[TableId, Table] = {}
        self._masks: Mapping[ColumnId, Mask] = {}
        self._hidden: Set[TableId] = frozenset()
        self._scoped: Set[TableId] = frozenset()
        self._carried: Set[ColumnId | TableId] = frozenset()  # what nothing else withholds

    def carry_over(
        self, tables: Mapping[TableId, Table], masks: Masks, hidden: Set[TableId], scoped: Set[TableId]
    ) -> set[TableId]:
        """Add to `masks`, and give the further tables to hide."""
        by_identity = {table.identity: table for table in self._tables.values() if table.identity}
        more_masks: dict[ColumnId, Mask] = {}
        more_hidden: set[TableId] = set()
        for table in tables.values():
            # One can be renamed to a name that another had.
            for before in filter(None, {self._tables.get(table.id), by_identity.get(table.identity)}):
                unscoped = before.id in self._scoped and table.id not in scoped
                if before.id in self._carried or (before.id != table.id and (before.id in self._hidden or unscoped)):
                    more_hidden.add(table.id)
                for name, mask in self._columns(before, table):
                    if mask != "none":
                        more_masks[table.id, name] = strictest([mask, more_masks.get((table.id, name), "none")])

        ruled = masks.withheld().keys() | hidden
        masks.carry(more_masks)
        withheld = masks.withheld()
        carried = ((more_masks.keys() & withheld.keys()) | more_hidden) - ruled
        for first, name in carried - self._carried:
            logging.getLogger("tenfold").warning(
                "%s.%s may be a withheld table or column under a new name. It is withheld until a restart: "
                "name it in the policy before then.",
                first if isinstance(first, str) else first[1],
                name,
            )
        self._tables, self._masks, self._hidden, self._carried = tables, withheld, {*hidden, *more_hidden}, carried
        self._scoped = scoped
        return more_hidden

    def _columns(self, before: Table, table: Table) -> Iterator[tuple[str, Mask]]:
        """A new name may be any withheld column that has gone, or the one that stood in its place."""
        old: dict[str, Mask] = {each.name: self._masks.get((before.id, each.name), "none") for each in before.columns}
        gone = [old[name] for name in old.keys() - {column.name for column in table.columns}]
        named = {each.identity: each.name for each in before.columns if before.identity == table.identity}
        for place, column in enumerate(table.columns):
            if column.identity and (was := named.get(column.identity, column.name)) != column.name:
                yield column.name, old[was]
            if column.name not in old:
                yield column.name, strictest([*gone, *[*old.values()][place : place + 1]])
            elif before.id != table.id or (before.id, column.name) in self._carried:
                yield column.name, old[column.name]
