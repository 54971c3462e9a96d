"""Read a query's SELECTs: what each joins, groups by, adds up and filters on.

A subquery or a CTE is read anew wherever it is used. One that only joins and filters lends its tables to the SELECT
that uses it. One that groups is a source of its own, whose row the grouping decides.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from tenfold.sql.catalog import Catalog
from tenfold.sql.definitions.files import SCHEMA
from tenfold.sql.doubts.dependencies import Fact, RowSource, Term
from tenfold.sql.doubts.expressions import Aggregate, FromItem, Namespace
from tenfold.sql.doubts.filters import Filter
from tenfold.sql.doubts.keys import keys_of
from tenfold.sql.syntax import (
    Clauses,
    Cte,
    FromEntry,
    Group,
    Items,
    Output,
    Unreadable,
    entries_of,
    name_of,
    outputs_of,
    qualifier_of,
    selects_of,
    split,
    without_ctes,
)
from tenfold.sql.tokens import Name, as_name

MOST_SOURCES = 200  # counting those of a CTE once for each use


class Select(NamedTuple):
    """A SELECT that has aggregates, and more than one source."""

    sources: list[RowSource]
    constants: list[Fact]
    grouping: list[Term]
    aggregates: list[Aggregate]
    definition: str  # the one that it is written in, if any


class Surroundings(NamedTuple):
    """Where a SELECT stands in the whole query."""

    ctes: Mapping[str, "tuple[Cte, Surroundings] | None"]  # None for a CTE while it is being defined
    outer: Namespace | None = None
    definition: str = ""
    wants_filters: bool = False


class Reading:
    def __init__(self, query: Items, catalog: Catalog, *, wants_filters: bool) -> None:
        self.selects: list[Select] = []
        self.filters: dict[Filter, str] = {}  # each with the definition that it is written in, if any
        self.outermost_filters: list[Filter] = []  # those of the last WHERE, which every row of the result has passed
        self._catalog = catalog
        self._sources = 0
        self._query(query, Surroundings({}, wants_filters=wants_filters), "")

    def _query(self, items: Items, around: Surroundings, name: str) -> FromItem:
        ctes, items = without_ctes(items)
        for cte in ctes:
            # A name that a CTE uses for itself means the CTE if it is recursive, and else a table.
            is_recursive = "union" in cte.query
            inside = around._replace(ctes={**around.ctes, cte.name: None}) if is_recursive else around
            if cte.name.startswith(f"{SCHEMA}."):
                inside = inside._replace(definition=cte.name)
            around = around._replace(ctes={**around.ctes, cte.name: (cte, inside)})
        first, *others = selects_of(items)
        relation = self._select(first, around, name)
        for clauses in others:
            is_subtracted = "except" in clauses
            self._select(clauses, around._replace(wants_filters=False) if is_subtracted else around, name)
        return self._unknown(name, relation) if others else relation

    def _subquery(self, around: Surroundings, items: Items, outer: Namespace) -> None:
        self._query(items, around._replace(outer=outer, wants_filters=outer.wants_filters), "")

    def _select(self, clauses: Clauses, around: Surroundings, name: str) -> FromItem:
        if "select" not in clauses:
            inner = next((item for item in clauses[""] if isinstance(item, Group)), None)
            is_plain = inner and "limit" not in clauses
            return self._query(inner, around, name) if inner and is_plain else self._unknown(name)
        namespace = Namespace(around.outer, partial(self._subquery, around), around.wants_filters)
        self._join(clauses.get("from", ()), namespace, around)
        joined = len(namespace.filters)
        namespace.require(clauses.get("where", ()))
        self.outermost_filters = namespace.filters[joined:]
        outermost = self.outermost_filters
        sources = [source for relation in namespace.relations.values() for source in relation.sources]

        listed, distinct_on = outputs_of(clauses["select"]), _distinct_on(clauses["select"])
        columns, outputs = _select_list(listed, namespace)
        grouping = _grouping(clauses.get("group", ()), namespace, columns, outputs)
        if "having" in clauses:
            namespace.value(clauses["having"])
        if any(isinstance(item, Group) for item in clauses.get("order", ())):  # It may hold an aggregate.
            namespace.value(clauses["order"])
        if namespace.aggregates and len(sources) > 1:
            self.selects.append(Select(sources, namespace.constants, grouping, namespace.aggregates, around.definition))
        self.filters |= dict.fromkeys(namespace.filters, around.definition)
        self.outermost_filters = outermost

        has_star = any(each.name == "*" for each in listed)
        unknown = (relation.any_column for relation in namespace.relations.values() if relation.any_column)
        relation = FromItem(sources, columns, namespace.constants, next(unknown, None) if has_star else None)
        if clauses.get("limit", ())[:1] == ("1",) or clauses.get("fetch", ())[1:2] in (("1",), ("row",)):
            return self._grouped(name, relation, [])
        if distinct_on:
            return self._grouped(name, relation, [*_grouping(distinct_on, namespace, columns, outputs)])
        if namespace.has_window or "qualify" in clauses:  # A filter on a row's number may leave one row for each key.
            return self._unknown(name, relation)
        if distinct_on is not None:
            return self._grouped(name, relation, [make(column) for column, make in columns.items()])
        if grouping or namespace.has_aggregate:
            grouped = self._grouped(name, relation, [*grouping])
            grouped.sources[0].is_unsure = "having" in clauses and any(map(_has_subquery, clauses["having"]))
            return grouped
        return relation

    def _join(self, items: Items, namespace: Namespace, around: Surroundings) -> None:
        """Read a FROM clause."""
        for entry in entries_of(items):
            earlier = [*namespace.relations.values()]
            self._add_table(entry, namespace, around)
            added = [*namespace.relations.values()][len(earlier) :]
            if "left" in entry.join:
                for source in (source for relation in added for source in relation.sources):
                    source.is_optional = True
            match entry.condition:
                case ["on", *_]:
                    namespace.require(entry.condition[1:])
                case ["using", Group() as names, *_]:
                    _equate_columns([*filter(None, map(name_of, names))], earlier, added)
                case _ if "natural" in entry.join:
                    _equate_columns([name for relation in added for name in relation.columns], earlier, added)

    def _add_table(self, entry: FromEntry, namespace: Namespace, around: Surroundings) -> None:
        table, alias = entry.table, entry.alias
        if isinstance(table, Group) and not table.is_query:  # joins in brackets
            if alias:
                raise Unreadable
            self._join(table, namespace, around)
            return
        if isinstance(table, Group):
            relation = self._query(table, around._replace(outer=namespace), alias or "a subquery")
        elif not entry.is_function and (name := as_name(table)):
            relation = self._named(name, around)
        else:
            relation = self._unknown(alias)
        if entry.columns:
            relation = _renamed(relation, entry.columns)
        if alias in namespace.relations:  # such as tables of one name in two schemas
            raise Unreadable
        namespace.relations[alias] = relation
        namespace.constants += relation.constants

    def _named(self, name: Name, around: Surroundings) -> FromItem:
        last = name.parts[-1]
        if len(name.parts) == 1 and last in around.ctes:
            if not (found := around.ctes[last]):
                return self._unknown(last)
            cte, inside = found
            relation = self._query(cte.query, inside._replace(wants_filters=around.wants_filters), last)
            return _renamed(relation, cte.columns) if cte.columns else relation
        if not (table := self._catalog.table_named(name)):
            return self._unknown(last)
        keys = keys_of(table, self._catalog)
        source = self._counted(RowSource(table.sql, keys))
        return FromItem([source], dict.fromkeys(keys.columns, source.column), [])

    def _unknown(self, name: str, like: FromItem | None = None) -> FromItem:
        """Make a relation of whose keys nothing is known. It has the columns of `like`, or else any column."""
        source = self._counted(RowSource(name))
        if not like:
            return FromItem([source], {}, [], source.column)
        return FromItem([source], dict.fromkeys(like.columns, source.column), [], like.any_column and source.column)

    def _grouped(self, name: str, inner: FromItem, key: list[Fact]) -> FromItem:
        """Make a relation with one row for each value of `key` among the rows of `inner`."""
        source = self._counted(RowSource(name, inner=inner.sources))
        source.follows_from(key)
        source.decides += key

        def column(name: str) -> Term:
            is_new, value = name not in source.columns, source.column(name)
            if is_new and (original := inner.column(name)):
                value.equate(original)
                value.origin = original.origin
            return value

        constants: list[Fact] = inner.constants if key else [source]
        return FromItem([source], dict.fromkeys(inner.columns, column), constants, inner.any_column and column)

    def _counted(self, source: RowSource) -> RowSource:
        self._sources += 1
        if self._sources > MOST_SOURCES:
            raise Unreadable
        return source


def _has_subquery(item: object) -> bool:
    return isinstance(item, Group) and item.is_query


def _distinct_on(select: Items) -> Items | None:
    """Give what follows DISTINCT ON. It is empty for DISTINCT, and None for neither."""
    match select[:3]:
        case ["distinct", "on", Group() as on]:
            return on
    return () if select[:1] == ("distinct",) else None


def _select_list(listed: list[Output], namespace: Namespace) -> tuple[dict[str, Callable[[str], Term]], list[str]]:
    """Give the columns of a SELECT, and their names in order."""
    columns: dict[str, Callable[[str], Term]] = {}
    order: list[str] = []
    for expression, name in listed:
        if name == "*":
            for alias, relation in namespace.relations.items():
                if qualifier_of(expression[0]) in ("", alias):
                    columns |= {name: make for name, make in relation.columns.items() if name not in columns}
                    order += relation.columns
        else:
            order.append(name if name and name not in columns else str(len(order)))
            columns[order[-1]] = partial(_given, namespace.value(expression))
    return columns, order


def _given(value: Term, _name: str) -> Term:
    return value


def _grouping(
    items: Items, namespace: Namespace, columns: Mapping[str, Callable[[str], Term]], order: list[str]
) -> list[Term]:
    """Read a GROUP BY, whose terms may also be the numbers or the aliases of the select list."""
    values = []
    for term in split(items):
        match term:
            case ["all"]:
                raise Unreadable
            case [str(number)] if number.isdecimal() and int(number) <= len(order):
                name = order[int(number) - 1]
                values.append(columns[name](name))
            case [Group() as terms] if type(terms) is Group and not terms.is_query:
                values += _grouping(terms, namespace, columns, order)
            case [item] if (name := name_of(item)) in columns and not namespace.column(item):
                values.append(columns[name](name))
            case _:
                values.append(namespace.value(term))
    return values


def _equate_columns(names: list[str], earlier: list[FromItem], added: list[FromItem]) -> None:
    """Join on the columns of these names, as USING does."""
    for name in names:
        left, right = ([each for each in side if name in each.columns] for side in (earlier, added))
        if left and right:
            left[0].columns[name](name).equate(right[0].columns[name](name))
        elif any(relation.any_column for relation in (*earlier, *added)):
            raise Unreadable


def _renamed(relation: FromItem, names: Items) -> FromItem:
    """Give a relation's first columns other names, as `AS t (a, b)` does."""
    if relation.any_column:
        return relation._replace(columns=dict.fromkeys(filter(None, map(name_of, names)), relation.any_column))
    new = [name_of(each[0]) for each in split(names)]

    def column(old: str, _name: str) -> Term:
        return relation.columns[old](old)

    olds = [*relation.columns]
    renamed = zip([*new, *olds[len(new) :]], olds, strict=False)
    return relation._replace(columns={name: partial(column, old) for name, old in renamed})
