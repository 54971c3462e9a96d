"""Keep withholding what a migration renames out of a wildcard's or a default's reach, while the process lives."""

import logging
from collections.abc import Mapping, Set

from tenfold.mounts.database.policy.masks import strictest
from tenfold.mounts.database.tables import ColumnId, Mask, Table, TableId


class Renames:
    def __init__(self) -> None:
        self._tables: Mapping[TableId, Table] = {}
        self._masks: Mapping[ColumnId, Mask] = {}
        self._hidden: Set[TableId] = frozenset()
        self._carried: Set[ColumnId | TableId] = frozenset()

    def carried(self, tables: Mapping[TableId, Table]) -> tuple[dict[ColumnId, Mask], set[TableId]]:
        """Where a withheld column has gone and others have come, any of those may be it."""
        gone = {table.identity: table for table in self._tables.values() if table.id not in tables and table.identity}
        masks: dict[ColumnId, Mask] = {}
        hidden: set[TableId] = set()
        for table in tables.values():
            if not (before := self._tables.get(table.id) or gone.get(table.identity)):
                continue
            moved = before.id != table.id
            if before.id in self._hidden and (moved or before.id in self._carried):
                hidden.add(table.id)
            old = {column.name: self._masks.get((before.id, column.name), "none") for column in before.columns}
            lost = strictest(old[name] for name in old.keys() - {column.name for column in table.columns})
            for column in table.columns:
                kept = moved or (before.id, column.name) in self._carried
                mask = lost if column.name not in old else old[column.name] if kept else "none"
                if mask != "none":
                    masks[table.id, column.name] = mask
        return masks, hidden

    def remember(
        self,
        tables: Mapping[TableId, Table],
        masks: Mapping[ColumnId, Mask],
        hidden: Set[TableId],
        carried: Set[ColumnId | TableId],
    ) -> None:
        """`carried` is what only this class keeps withheld."""
        for first, name in carried - self._carried:
            logging.getLogger("tenfold").warning(
                "%s.%s may be a withheld table or column under a new name. It is withheld until a restart: "
                "name it in `mask` or `hide` before then.",
                first if isinstance(first, str) else first[1],
                name,
            )
        self._tables, self._masks, self._hidden, self._carried = tables, masks, hidden, carried
