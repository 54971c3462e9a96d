"""Decide each stored column's mask: from the config, from its name, or from a column whose values it shares."""

from collections.abc import Iterable, Iterator, Mapping
from typing import get_args

from tenfold.sql.policy.rules import NameMatcher, PolicyError, Rules, is_exact
from tenfold.sql.policy.sensitive import secrets_of
from tenfold.sql.tables import ColumnId, Mask, StoredTable, TableId

_ORDER: tuple[Mask, ...] = get_args(Mask)


def strictest(masks: Iterable[Mask]) -> Mask:
    return max(masks, key=_ORDER.index, default="none")


class Masks:
    def __init__(
        self, tables: Mapping[TableId, StoredTable], rules: Rules, names: NameMatcher, hidden: Iterable[ColumnId]
    ) -> None:
        self._tables = tables
        self._secrets = {(table.id, column.name) for table in tables.values() for column in secrets_of(table)}
        self._keys = set(_keys(tables.values()))
        self._exact: dict[ColumnId, Mask] = {}
        self._chosen = self._configured(rules, names)
        self._chosen.update((column, "hide") for column in hidden)
        self._masks = {column: self._own(column) for column in self._chosen.keys() | self._secrets}
        self._spread(with_dbt=False)
        by_config = dict(self._masks)
        if any(link.declared_by == "dbt" for table in tables.values() for link in table.links):
            self._spread()
        # The columns that are withheld, or more so, only because dbt links them to one that is.
        self.by_dbt = {column for column, mask in self._masks.items() if mask != by_config.get(column, "none")}

    def __getitem__(self, column: ColumnId) -> Mask:
        return self._masks.get(column, "none")

    def withheld(self) -> dict[ColumnId, Mask]:
        return {column: mask for column, mask in self._masks.items() if mask != "none"}

    def by_name_alone(self, column: ColumnId) -> bool:
        return column in self._secrets and column not in self._chosen

    def secret_keys(self) -> list[ColumnId]:
        """List the columns that would be redacted for their names, were they not keys."""
        return sorted(each for each in self._secrets & self._keys if each not in self._chosen and self[each] == "none")

    def of_copy(self, column: ColumnId, original: ColumnId, inherited: Mask) -> Mask:
        """Decide the mask of a view's column that copies another.

        A view's column shows no more than its original, and what was decided for that holds for its name too.
        """
        decided = original in self._secrets or original in self._chosen or inherited != "none"
        return strictest([inherited, self._chosen.get(column, "none") if decided else self[column]])

    def carry(self, masks: Mapping[ColumnId, Mask]) -> None:
        """Add masks for columns that the config does not name exactly."""
        if added := {each: strictest([self[each], mask]) for each, mask in masks.items() if each not in self._exact}:
            self._masks |= added
            self._spread()

    def _configured(self, rules: Rules, names: NameMatcher) -> dict[ColumnId, Mask]:
        """Resolve the config's masks. An exact name beats a wildcard, and among wildcards the strictest wins."""
        loose: dict[ColumnId, Mask] = {}
        defaults = self._secrets - self._keys
        for pattern, mask in rules.mask.items():
            many_columns = not is_exact(pattern.rpartition(".")[2])
            for table, column in names.columns("mask", pattern):
                found = (table.id, column.name)
                if is_exact(pattern):
                    if self._exact.setdefault(found, mask) != mask:
                        raise PolicyError(f"mask names {pattern} twice, with different masks.")
                elif many_columns and mask != "none" and found in defaults:
                    loose[found] = "redact"  # a mask on many columns is not meant to show more of a password
                else:
                    loose[found] = strictest([loose.get(found, "none"), mask])
        return loose | self._exact

    def _own(self, column: ColumnId) -> Mask:
        if column in self._chosen:
            return self._chosen[column]
        table, name = column
        inherited = any(self._tables[parent].column(name) for parent in self._tables[table].parents)
        return "none" if column in self._keys or inherited else "redact"

    def _spread(self, *, with_dbt: bool = True) -> None:
        if not (changed := [*self.withheld()]):
            return
        followers: dict[ColumnId, list[tuple[ColumnId, Mask]]] = {}
        for leader, follower, least in self._followers(with_dbt):
            followers.setdefault(leader, []).append((follower, least))
        while changed:
            leader = changed.pop()
            for follower, least in followers.get(leader, ()):
                if (mask := strictest([self[leader], self[follower], least])) != self[follower]:
                    self._masks[follower] = mask
                    changed.append(follower)

    def _followers(self, with_dbt: bool) -> Iterator[tuple[ColumnId, ColumnId, Mask]]:
        """Yield the pairs of columns where a mask on the first calls for one on the second.

        Each comes with the weakest mask that will do.
        """
        for table in self._tables.values():
            for link in (each for each in table.links if with_dbt or each.declared_by != "dbt"):
                for name, target in zip(link.columns, link.target_columns, strict=True):
                    if (table.id, name) not in self._exact:
                        yield (link.target, target), (table.id, name), "none"
            for column in table.columns:
                here = (table.id, column.name)
                if here not in self._exact:
                    yield from (((table.id, name), here, "redact") for name in column.made_from)
                # A parent shows its children's rows, so each must keep what the other does.
                for parent in table.parents:
                    if self._tables[parent].column(column.name):
                        yield (parent, column.name), here, "none"
                        yield here, (parent, column.name), "none"


def _keys(tables: Iterable[StoredTable]) -> Iterator[ColumnId]:
    for table in tables:
        yield from ((table.id, name) for name in table.primary)
        # A link that is declared elsewhere must not bring a secret into view.
        for link in (each for each in table.links if each.declared_by == "database"):
            yield from ((link.source, name) for name in link.columns)
            yield from ((link.target, name) for name in link.target_columns)
