"""Apply the operator's rules to a database's tables.

Each stored table becomes a shown one or is hidden, with a reason. A shown table that differs from the stored one
has a MaskedRelation, from which `UserView` builds the relation that every tool reads in its place.
"""

from tenfold.config.home import Record
from tenfold.sql.backend import Backend
from tenfold.sql.columns.dbt import DbtMeaning
from tenfold.sql.columns.dbt_manifest import Manifest
from tenfold.sql.policy.exclusions import Exclusions
from tenfold.sql.policy.links import configured_links, with_links
from tenfold.sql.policy.masks import Masks
from tenfold.sql.policy.relations import LOCKED, RelationPlanner
from tenfold.sql.policy.renames import Renames
from tenfold.sql.policy.rules import NameMatcher, Rules
from tenfold.sql.policy.scopes import Scopes
from tenfold.sql.policy.user_view import ShownSchema
from tenfold.sql.policy.warnings import warnings
from tenfold.sql.tables import ColumnId, Table, TableId


class Policy:
    def __init__(self, rules: Rules, backend: Backend, record: Record, dbt: Manifest | None = None) -> None:
        self._rules = rules
        self._backend = backend
        self._dbt = dbt
        self._renames = Renames(record)

    async def apply(self) -> ShownSchema:
        """Apply the rules to the database as it is now. Raises PolicyError if they do not fit."""
        version, tables = await self._backend.tables()
        tables = with_links(tables, configured_links(tables, self._rules.links))
        dbt = DbtMeaning(self._dbt, tables) if self._dbt else None
        tables = dbt.tables if dbt else tables
        rules, names, stored = self._rules, NameMatcher(tables), {table.id: table for table in tables}
        hidden, hidden_columns = self._hidden(names)
        included = {table.id for pattern in rules.include or () for table in names.tables("include", pattern)}
        masks = Masks(stored, rules, names, hidden_columns)
        scopes = Scopes(stored, rules, names, self._backend)
        await scopes.decide()
        carried = self._renames.carry_over(stored, masks, hidden, scopes.of.keys())
        hidden |= carried.hidden

        withholds = bool(masks.withheld() or hidden or rules.scope or rules.include is not None)
        withholds |= any(table.is_misordered for table in tables)  # It is read through a fence, as if it were scoped.
        sources = await self._backend.sources(tables) if withholds else {}
        exclusions = Exclusions(stored, sources, hidden, None if rules.include is None else included, scopes)
        planner = RelationPlanner(self._backend, exclusions, masks)
        shown, reasons = {}, {}
        for table in tables:
            if any(column.readable for column in table.columns):
                planned = await planner.plan(table.id)
                if isinstance(planned, Table) and not exclusions.unlisted(table.id):
                    shown[table.id] = planned
                else:
                    reasons[table.id] = planned if isinstance(planned, str) else exclusions.unlisted(table.id)
        locked = {table for table, reason in reasons.items() if reason == LOCKED and not exclusions.unlisted(table)}
        reasons |= dict.fromkeys(carried.hidden & reasons.keys(), "may be a withheld table under a new name")
        notes = (*carried.warnings, *warnings(rules, names, masks, shown))
        return ShownSchema(
            shown, stored, version, withholds, reasons, notes, locked, tuple(dbt.report() if dbt else ())
        )

    def _hidden(self, names: NameMatcher) -> tuple[set[TableId], list[ColumnId]]:
        found = [names.either("hide", pattern) for pattern in self._rules.hide]
        return (
            {table.id for tables, _ in found for table in tables},
            [(table.id, column.name) for _, columns in found for table, column in columns],
        )
