"""Apply the operator's rules to a database's tables.

Each stored table becomes a shown one or is hidden, with a reason. A shown table that differs from the stored one
has a Cover, from which `Sight` builds the relation that every tool reads in its place.

A view is read as it is, with its sources' masks put on its columns, where that is known to be enough. Any other
view over something withheld is rebuilt: its own SELECT runs over the covered tables, as an agent's query would.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tenfold.mounts.database.backend import Backend, QueryError
from tenfold.mounts.database.policy.masks import Masks
from tenfold.mounts.database.policy.renames import Renames
from tenfold.mounts.database.policy.rules import Names, Rules, written
from tenfold.mounts.database.policy.scopes import Scopes
from tenfold.mounts.database.policy.showing import show
from tenfold.mounts.database.policy.sight import Shown, Sight, masked_names
from tenfold.mounts.database.tables import ColumnId, Cover, Mask, Source, Table, TableId


class Policy:
    def __init__(self, rules: Rules, backend: Backend) -> None:
        self._rules = rules
        self._backend = backend
        self._renames = Renames()

    async def apply(self, tables: Sequence[Table]) -> Shown:
        """Raises PolicyError if the rules do not fit."""
        rules, names, stored = self._rules, Names(tables), {table.id: table for table in tables}
        hidden: set[TableId] = set()
        hidden_columns: list[ColumnId] = []
        for pattern in rules.hide:
            whole, columns = names.either("hide", pattern)
            hidden.update(table.id for table in whole)
            hidden_columns += ((table.id, column.name) for table, column in columns)
        included = None
        if rules.include is not None:
            included = {table.id for pattern in rules.include for table in names.tables("include", pattern)}
        masks = Masks(stored, rules, names, hidden_columns)
        scopes = Scopes(stored, rules, names, self._backend)
        await scopes.decide()

        ruled = masks.withheld().keys() | hidden
        carried_masks, carried_tables = self._renames.carried(stored)
        masks.carry(carried_masks)
        hidden |= carried_tables
        withheld = masks.withheld()
        withholds = bool(withheld or hidden or rules.scope or included is not None)
        sources = await self._backend.sources(tables) if withholds else {}
        deciding = _Deciding(self._backend, stored, sources, masks, scopes, bool(rules.scope), hidden, included)
        shown, reasons = await deciding.all()
        carried = (carried_masks.keys() & withheld.keys() | carried_tables) - ruled
        self._renames.remember(stored, withheld, hidden, carried)
        return Shown(shown, stored, withholds, reasons, tuple(masks.secret_keys()))


class _Deciding:
    def __init__(
        self,
        backend: Backend,
        stored: Mapping[TableId, Table],
        sources: Mapping[TableId, Source],
        masks: Masks,
        scopes: Scopes,
        scoping: bool,
        hidden: set[TableId],
        included: set[TableId] | None,
    ) -> None:
        self._backend, self._stored, self._sources, self._masks = backend, stored, sources, masks
        self._scopes, self._scoping, self._hidden, self._included = scopes, scoping, hidden, included
        self._covered: dict[TableId, Table | str] = {}
        self._decided: dict[TableId, Mapping[str, Mask]] = {}
        self._heirs: dict[TableId, list[TableId]] = {}
        for table in stored.values():
            for ancestor in self._lineage(table.id)[1:]:
                self._heirs.setdefault(ancestor, []).append(table.id)

    async def all(self) -> tuple[dict[TableId, Table], dict[TableId, str]]:
        shown, reasons = {}, {}
        for table in self._stored.values():
            if any(column.readable for column in table.columns):
                covered = await self._cover(table.id)
                if isinstance(covered, str):
                    reasons[table.id] = covered
                elif reason := self._not_included(table.id) or self._not_scoped(table.id):
                    reasons[table.id] = reason
                else:
                    shown[table.id] = covered
        return shown, reasons

    # A table that is only left off the lists may still be read by a view that is on them. A hidden one may not.

    def _not_included(self, table: TableId) -> str:
        listed = self._included is None or self._included.intersection(self._lineage(table))
        return "" if listed else "not in `include`"

    def _not_scoped(self, table: TableId) -> str:
        if not self._scoping or table in self._scopes.of or table in self._scopes.shared:
            return ""
        if source := self._sources.get(table):
            loose = sorted(written(self._stored[each]) for each in source.tables if self._not_scoped(each))
            return f"reads {loose[0]}, which is neither scoped nor shared" if loose else ""
        unfit = self._scopes.unfit.get(table)
        return f"not shared, and its scope does not work: {unfit}" if unfit else "neither scoped nor shared"

    def _is_hidden(self, table: TableId) -> bool:
        return bool(self._hidden.intersection(self._lineage(table)))

    def _lineage(self, table: TableId) -> list[TableId]:
        return [table, *(each for parent in self._stored[table].parents for each in self._lineage(parent))]

    async def _cover(self, table: TableId) -> Table | str:
        """The table as it would be shown, or why it cannot be."""
        if table not in self._covered:
            stored = self._stored[table]
            self._covered[table] = "defined in terms of itself"
            if self._is_hidden(table):
                self._covered[table] = "named in `hide`"
            elif source := self._sources.get(table):
                self._covered[table] = source.obstacle or await self._cover_view(stored, source)
            else:
                masks = {column.name: self._masks[table, column.name] for column in stored.columns}
                self._covered[table] = self._show(stored, masks, masks, Cover(()))
        return self._covered[table]

    async def _cover_view(self, view: Table, source: Source) -> Table | str:
        tables: dict[TableId, Table] = {}
        for each in sorted(source.tables):
            covered = await self._cover(each)
            if isinstance(covered, str):
                return f"reads {written(self._stored[each])}, which is hidden"
            tables[each] = covered

        def mask_of(column: ColumnId) -> Mask:
            return self._decided[column[0]].get(column[1], "none")

        if used := sorted(column for column in source.uses if mask_of(column) == "hide"):
            return f"computes, filters or joins on {written(tables[used[0][0]])}.{used[0][1]}, which is hidden"
        inherited = {name: mask_of(original) for name, original in source.copies.items()}
        masks = {column.name: self._masks[view.id, column.name] for column in view.columns}
        masks |= {
            name: self._masks.of_copy((view.id, name), source.copies[name], inherited[name]) for name in inherited
        }
        covers = [table.cover for table in tables.values() if table.cover]
        unlisted = any(self._not_included(each) or self._not_scoped(each) for each in tables)
        masked_uses = [column for column in source.uses if mask_of(column) != "none"]
        rebuild = masked_uses or any(cover.fenced or cover.definition or not source.exact for cover in covers)
        if not rebuild and (source.sql or not unlisted):
            return self._show(view, masks, masks, Cover((), always_fenced=unlisted))
        if not source.sql:
            return f"holds a copy of {', '.join(map(written, tables.values()))}, which the policy restricts"

        inputs = (
            name
            for table in tables.values()
            for name in masked_names(table, {name for each, name in masked_uses if each == table.id})
        )
        cover = Cover(
            (),
            definition=source.sql,
            sources=tuple(tables.values()),
            masked_inputs=tuple(dict.fromkeys(inputs)),
            always_fenced=unlisted or source.barrier,
        )
        # A hash of a hash would no longer join with the original.
        applied: dict[str, Mask] = {
            name: "none" if mask in ("hash", "partial") and inherited.get(name) == mask else mask
            for name, mask in masks.items()
        }
        rebuilt = self._show(view, masks, applied, cover)
        if isinstance(rebuilt, Table) and (fault := await self._fault(rebuilt)):
            return f"must be computed from the masked and scoped tables, and that fails: {fault}"
        return rebuilt

    async def _fault(self, view: Table) -> str:
        try:
            select = Sight(self._backend, Shown({}, self._stored), {}).select(view)
        except QueryError as error:
            return str(error)
        return await self._backend.fault(select, strictly=False)

    def _show(self, stored: Table, masks: Mapping[str, Mask], applied: Mapping[str, Mask], cover: Cover) -> Table | str:
        """`masks` is what its columns show, and `applied` what must still be done to them for that."""
        self._decided[stored.id] = masks
        scope = self._scopes.of.get(stored.id)
        left_out = (
            self._stored[heir].identity
            for heir in self._heirs.get(stored.id, ())
            if self._is_hidden(heir) or self._scopes.of.get(heir, scope) != scope
        )
        # To redact needs no right to read, so a login may be refused the columns that the config redacts.
        there = [
            column
            for column in stored.columns
            if column.readable
            or (masks[column.name] == "redact" and not self._masks.by_name_alone((stored.id, column.name)))
        ]
        shown = {column.name: masks[column.name] for column in there if masks[column.name] != "hide"}
        if there and not shown:
            return "has only hidden columns"
        withheld = {name for name, mask in masks.items() if mask != "none"}
        absent = [column for column in stored.columns if column not in there and column.name in withheld]
        cover = replace(
            cover,
            columns=(
                *(replace(column, mask=applied[column.name]) for column in there),
                *(replace(column, mask="hide") for column in absent),
            ),
            scope=scope,
            left_out=tuple(left_out),
            always_fenced=cover.always_fenced or bool(scope and (stored.is_view or stored.virtual)),
            needs_sorting=any(withheld.intersection(index) for index in stored.indexes) or stored.is_view,
        )
        return show(stored, shown, cover if withheld or cover.fenced or cover.definition else None)
