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
from tenfold.sql.doubts.expressions import KEYWORDS, Aggregate, FromItem, Namespace
from tenfold.sql.doubts.filters import Filter
from tenfold.sql.doubts.keys import keys_of
from tenfold.sql.doubts.syntax import (
    Clauses,
    Cte,
    Group,
    Items,
    Name,
    Unreadable,
    name_of,
    selects_of,
    split,
    without_ctes,
)

MOST_SOURCES = 200  # counting those of a CTE once for each use

_JOIN_WORDS = frozenset("inner left right full outer cross natural".split())
_BEFORE_TABLE = frozenset(("lateral", "only"))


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
            is_subtracted = clauses["after"] == ("except",)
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

        listed, distinct_on = _without_distinct(clauses["select"])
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

        has_star = any(name_of(each[-1]) == "*" or each == ("*",) for each in listed)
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
        kind: Items = ()
        for part in split(items, (",", "join")):
            end = len(part)
            while part[end - 1] in _JOIN_WORDS:
                end -= 1
            start = next((at for at, item in enumerate(part) if item in ("on", "using")), end)
            earlier = [*namespace.relations.values()]
            self._add_table(part[:start], namespace, around)
            added = [*namespace.relations.values()][len(earlier) :]
            if "left" in kind:
                for source in (source for relation in added for source in relation.sources):
                    source.is_optional = True
            match part[start:end]:
                case ["on", *_]:
                    namespace.require(part[start + 1 : end])
                case ["using", Group() as names, *_]:
                    _equate_columns([*filter(None, map(name_of, names))], earlier, added)
                case _ if "natural" in kind:
                    _equate_columns([name for relation in added for name in relation.columns], earlier, added)
            kind = part[end:]

    def _add_table(self, items: Items, namespace: Namespace, around: Surroundings) -> None:
        first, *rest = items[1:] if items[0] in _BEFORE_TABLE and len(items) > 1 else items
        is_function = not isinstance(first, Group) and bool(rest) and isinstance(rest[0], Group)
        rest = [item for item in rest[is_function:] if item not in ("as", "with", "ordinality")]
        alias = name_of(rest[0] if rest else first)
        if isinstance(first, Group) and not first.is_query:
            if rest:
                raise Unreadable
            self._join(first, namespace, around)
            return
        if isinstance(first, Group):
            relation = self._query(first, around._replace(outer=namespace), alias or "a subquery")
        elif is_function:
            relation = self._unknown(alias)
        else:
            relation = self._named(first if isinstance(first, Name) else Name((str(first),), str(first), ""), around)
        if len(rest) > 1 and isinstance(rest[1], Group):
            relation = _renamed(relation, rest[1])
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
        if not (table := self._catalog.table_called(name.parts, name.last)):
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


def _without_distinct(items: Items) -> tuple[list[Items], Items | None]:
    """Split a select list. With it comes what follows DISTINCT ON, which is empty for DISTINCT and None for neither."""
    match items[:3]:
        case ["distinct", "on", Group() as on]:
            return split(items[3:]), on
        case ["distinct", *_]:
            return split(items[1:]), ()
    return split(items[1:] if items[:1] == ("all",) else items), None


def _select_list(listed: list[Items], namespace: Namespace) -> tuple[dict[str, Callable[[str], Term]], list[str]]:
    """Give the columns of a SELECT, and their names in order."""
    columns: dict[str, Callable[[str], Term]] = {}
    order: list[str] = []
    for items in listed:
        last = items[-1]
        if items == ("*",) or name_of(last) == "*":
            for alias, relation in namespace.relations.items():
                if not isinstance(last, Name) or last.parts[-2] == alias:
                    columns |= {name: make for name, make in relation.columns.items() if name not in columns}
                    order += relation.columns
            continue
        name, before = name_of(last), items[-2] if len(items) > 1 else "("
        if before == "as":
            items = items[:-2]
        elif name and name not in KEYWORDS and before not in KEYWORDS and _ends_operand(before) and before != "over":
            items = items[:-1]
        elif len(items) > 1:
            name = name_of(items[0]) if items[1] == "::" or isinstance(items[1], Group) else ""
        name = name if name and name not in columns else str(len(order))
        columns[name] = partial(_given, namespace.value(items))
        order.append(name)
    return columns, order


def _given(value: Term, _name: str) -> Term:
    return value


def _ends_operand(item: object) -> bool:
    return not isinstance(item, str) or item[-1].isalnum() or item[-1] == "_"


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
