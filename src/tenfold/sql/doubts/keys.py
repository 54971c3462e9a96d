"""What a table's keys and links say about its rows, with no trace of what the policy withholds."""

import re
from collections import Counter
from collections.abc import Iterable
from weakref import WeakKeyDictionary

from tenfold.sql.catalog import Catalog
from tenfold.sql.policy.conditions import mentions
from tenfold.sql.tables import Table, TableId

Names = frozenset[str]

_NUMERIC = re.compile("int|num|dec|real|doub|float|money", re.IGNORECASE)


class Keys:
    """A table's keys, links and label, each as a set of column names in lower case."""

    def __init__(self, table: Table, catalog: Catalog) -> None:
        self.table = table
        spellings = Counter(column.name.casefold() for column in table.columns)
        self.columns = {name: each for each in table.columns if spellings[name := each.name.casefold()] == 1}
        self._plain = {name for name, column in self.columns.items() if column.mask in ("none", "hash")}
        declared = [*table.unique, tuple(column.name for column in table.key)]
        declared += (index.columns for index in table.unique_indexes if not index.tested)
        enforced = (link for link in catalog.links_to(table) if link.declared_by == "database")
        self.unique = self._usable([*declared, *(link.target_columns for link in enforced)])
        if table.scope:  # A user sees one tenant, so the rest of a key that includes the tenant is a key too.
            condition = table.scope.condition
            self.unique |= self._usable([name for name in key if not mentions(condition, name)] for key in self.unique)
        # Each key, after the columns that a query must name for it to count: with a partial index, its condition's too.
        self.deciding = [(key, key) for key in self.unique] + [
            (named, key)
            for index in table.unique_indexes
            for named in self._usable([index.columns + index.tested] if index.tested else [])
            for key in self._usable([index.columns])
        ]
        self.links = self._usable(link.columns for link in catalog.links_from(table))
        self.linked = frozenset[str]().union(*self.links)
        self.label = frozenset(column.name.casefold() for column in table.label)
        others = self.columns.keys() - self.linked.union(*self.unique)
        self.has_amounts = any(_NUMERIC.search(self.columns[name].type) for name in others)  # A link table has none.

    def _usable(self, keys: Iterable[Iterable[str]]) -> set[Names]:
        """Keep the keys whose columns are all shown, under no mask that makes different values alike."""
        return {names for key in keys if (names := frozenset(map(str.casefold, key))) and names <= self._plain}


_KNOWN = WeakKeyDictionary[Catalog, dict[TableId, Keys]]()


def keys_of(table: Table, catalog: Catalog) -> Keys:
    known = _KNOWN.get(catalog) or _KNOWN.setdefault(catalog, {})
    if table.id not in known:
        known[table.id] = Keys(table, catalog)
    return known[table.id]
