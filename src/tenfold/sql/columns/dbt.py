"""Put a dbt manifest's descriptions, accepted values and relationships on the stored tables.

This comes before the policy, which withholds them as it does comments and foreign keys. A manifest is often a little
out of date, so what does not fit is never an error. It is listed for `tenfold doctor`.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from tenfold.sql.columns.dbt_manifest import Constraint, Manifest, Node
from tenfold.sql.policy.links import column_called, link_between, parse_condition, with_links
from tenfold.sql.policy.rules import PolicyError, config_name
from tenfold.sql.tables import Column, ColumnId, Link, LinkCondition, StoredTable, TableId
from tenfold.text import count, one_line

DESCRIPTION_WIDTH = 2000
MOST_REMARKS = 30

_REFERENCE = re.compile(r"\b(ref|source)\s*\(([^()]*)\)")
_VERSION = re.compile(r"""\b(?:v|version)\s*=\s*['"]?([\w.]+)['"]?""")


class DbtMeaning:
    """What one manifest says of one database. `tables` are the stored tables with that on them."""

    def __init__(self, manifest: Manifest, tables: Sequence[StoredTable]) -> None:
        self._nodes = manifest.nodes | manifest.sources
        self._by_name: dict[str, list[StoredTable]] = {}
        for table in tables:
            self._by_name.setdefault(table.name.casefold(), []).append(table)
        self._remarks: list[str] = []
        self._unused: Counter[str] = Counter()
        self._descriptions: dict[TableId | ColumnId, str] = {}
        self._accepted: dict[ColumnId, tuple[str, ...]] = {}
        self._links: list[Link] = []
        self._table_of = self._match({table.schema.casefold() for table in tables})
        for id, table in self._table_of.items():
            self._read_relation(self._nodes[id], table)
        for node in self._nodes.values():
            if node.resource_type == "test" and node.config.enabled:
                self._read_test(node)
        self._links.sort(key=lambda link: (link.columns, link.target))  # dbt's order varies from run to run
        matched = {table.id for table in self._table_of.values()}
        self.tables = with_links([self._put_on(each) if each.id in matched else each for each in tables], self._links)

    def report(self) -> list[str]:
        """Say what was taken, and then each thing that was not."""
        taken = (
            f"{count(len(self._descriptions), 'description')}, {count(len(self._accepted), 'list')} of accepted values "
            f"and {count(len(self._links), 'link')}, for {count(len(self._table_of), 'table')}"
        )
        unused = ", ".join(f"{name} ({times:,})" for name, times in self._unused.most_common())
        more = len(self._remarks) - MOST_REMARKS
        remarks = [*self._remarks[:MOST_REMARKS], *([f"And {more:,} more."] if more > 0 else [])]
        return [taken, *remarks, *([f"Not used: {one_line(unused, 500)}."] if unused else [])]

    def _match(self, schemas: set[str]) -> dict[str, StoredTable]:
        """Find each node's table.

        A manifest that was made for another target names schemas that are not here. Then a name alone will do, if it
        leaves no doubt.
        """
        nodes = {id: node for id, node in self._nodes.items() if node.has_table}
        places = {(node.database, node.schema_name, node.table_name.casefold()) for node in nodes.values()}
        namesakes = Counter(name for _, _, name in places)
        found: dict[str, StoredTable] = {}
        missing, by_name = [], []
        for id, node in nodes.items():
            alike = self._by_name.get(node.table_name.casefold(), [])
            is_the_only_one = len(alike) == namesakes[node.table_name.casefold()] == 1
            if table := self._table_called(node.schema_name, node.table_name):
                found[id] = table
            elif is_the_only_one and node.schema_name.casefold() not in schemas:
                found[id] = alike[0]
                by_name.append(f"{node.schema_name}.{node.table_name}")
            else:
                missing.append(f"{node.schema_name}.{node.table_name}")
        if missing:
            self._remarks.append(f"No table was found for {len(missing):,}: {one_line(', '.join(missing), 500)}")
        if by_name:
            names = one_line(", ".join(by_name), 500)
            self._remarks.append(f"Their schemas are not here, so these were matched by name alone: {names}")
        return found

    def _table_called(self, schema: str, name: str) -> StoredTable | None:
        """Find a table in that schema, or with none, in the search path. Case counts only between namesakes."""
        alike = self._by_name.get(name.casefold(), [])
        there = [
            each for each in alike if (each.schema.casefold() == schema.casefold() if schema else each.in_search_path)
        ]
        return min(there, key=lambda each: (each.name != name, each.schema != schema), default=None)

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except PolicyError as error:
            self._remarks.append(one_line(f"{what} was not understood: {error}", 400))

    def _read_relation(self, node: Node, table: StoredTable) -> None:
        self._describe(table.id, node.description)
        constraints = [*node.constraints]
        for name, entry in node.columns.items():
            constraints += (each.model_copy(update={"columns": [name]}) for each in entry.constraints)
            if entry.description.strip():
                with self._reading(f"The description of {node.name}.{name}"):
                    self._describe((table.id, column_called(table, name).name), entry.description)
        for constraint in constraints:
            if constraint.type != "foreign_key":
                self._unused[f"{constraint.type} constraints"] += 1
                continue
            with self._reading(f"The foreign key of {node.name}.{','.join(constraint.columns)}"):
                self._add_link(table, constraint.columns, *self._constraint_target(node, constraint), None)

    def _describe(self, subject: TableId | ColumnId, description: str) -> None:
        if description.strip():
            self._descriptions.setdefault(subject, one_line(description, DESCRIPTION_WIDTH))

    def _constraint_target(self, node: Node, constraint: Constraint) -> tuple[StoredTable, list[str]]:
        """Read a foreign key's target. It is a `ref` until dbt has compiled it, and before dbt 1.9 an `expression`."""
        if _REFERENCE.search(constraint.to):
            return self._referred_to(node, constraint.to), constraint.to_columns
        name, _, columns = (constraint.to or constraint.expression).partition("(")
        *_, schema, name = ("", *(part.strip().strip('"`') for part in name.split(".")))
        nodes = (id for id, each in self._nodes.items() if (each.schema_name, each.table_name) == (schema, name))
        if not (table := self._table_called(schema, name) or self._table_of.get(next(nodes, ""))):
            raise PolicyError(f"no table was found for {constraint.to or constraint.expression}.")
        return table, constraint.to_columns or [*filter(None, (each.strip(" )") for each in columns.split(",")))]

    def _read_test(self, test: Node) -> None:
        generic = test.test_metadata
        kind = ".".join(filter(None, (generic.namespace, generic.name))).removeprefix("dbt.") if generic else "singular"
        if not generic or kind not in ("accepted_values", "relationships"):
            self._unused[f"{kind} tests"] += 1
            return
        arguments, where = generic.arguments, test.config.where
        with self._reading(f"The test {test.name}"):
            # A source's tests, and all before dbt 1.5, have no `attached_node`.
            table = self._table_of.get(test.attached_node) or self._referred_to(test, str(arguments.get("model")))
            name = test.column_name or str(arguments.get("column_name"))
            if kind == "relationships":
                target, when = self._referred_to(test, str(arguments.get("to"))), None
                if where and not re.fullmatch(rf"(?i)\s*{re.escape(name)}\s+IS\s+NOT\s+NULL\s*", where):
                    when = parse_condition(table, where)
                self._add_link(table, [name], target, [str(arguments.get("field"))], when)
            elif where:
                raise PolicyError("it has a `where`, so other rows may hold other values.")
            else:
                self._accepted.setdefault((table.id, column_called(table, name).name), _codes(arguments.get("values")))

    def _referred_to(self, node: Node, text: str) -> StoredTable:
        """Find the table of the `ref(…)` or `source(…)` in the text, among the nodes that this one depends on."""
        if not (call := _REFERENCE.search(text)):
            raise PolicyError(f"{one_line(text, 80)} is no ref() or source().")
        version = _VERSION.search(call[2])
        names = re.findall(r"""['"]([^'"]+)['"]""", _VERSION.sub("", call[2]))
        for id in node.depends_on.nodes:
            if (table := self._table_of.get(id)) and (other := self._nodes[id]):
                if other.resource_type == "source":
                    is_meant = call[1] == "source" and names == [other.source_name, other.name]
                else:
                    is_of_version = _is_same_version(other.version, version[1] if version else other.latest_version)
                    is_meant = call[1] == "ref" and names[-1:] == [other.name] and is_of_version
                if is_meant:
                    return table
        raise PolicyError(f"no table was found for {call[0]}.")

    def _add_link(
        self, source: StoredTable, names: list[str], target: StoredTable, to: list[str], when: LinkCondition | None
    ) -> None:
        """Add a link, unless the database or the config has one from those columns."""
        columns = tuple(column_called(source, name).name for name in names)
        target_columns = tuple(column_called(target, name).name for name in to)
        link = replace(link_between(source, columns, target, target_columns, when), declared_by="dbt")
        if not (own := [each for each in source.links if each.columns == columns]):
            self._links.append(link)
        elif link not in own:
            raise PolicyError(f"the {own[0].declared_by} links {config_name(source)}.{','.join(columns)} otherwise.")

    def _put_on(self, table: StoredTable) -> StoredTable:
        def on_column(column: Column) -> Column:
            here = (table.id, column.name)
            return replace(
                column, description=self._descriptions.get(here, ""), accepted_values=self._accepted.get(here, ())
            )

        description = self._descriptions.get(table.id, "")
        return replace(table, description=description, columns=tuple(map(on_column, table.columns)))


def _is_same_version(one: str, other: str) -> bool:
    return one.removesuffix(".0") == other.removesuffix(".0")


def _codes(values: object) -> tuple[str, ...]:
    values = [each for each in values if each is not None] if isinstance(values, list) else values
    if not (values and isinstance(values, list) and all(isinstance(each, str | int | float) for each in values)):
        raise PolicyError("its `values` are not a list of plain values.")
    codes = tuple(each if isinstance(each, str) else json.dumps(each) for each in values)
    if any("{{" in code or not code.isprintable() for code in codes):
        raise PolicyError("its `values` hold a template or a line break.")
    return codes
