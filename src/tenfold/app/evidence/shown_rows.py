"""Tell which rows a query's result showed, by tracing each of its headings to a column of a table.

`SELECT id, buyer FROM orders` shows /orders/104 and its two fields, and through the foreign key, /customers/7.
"""

from collections.abc import Iterator, Sequence

from tenfold.app.evidence.citations import PathKey, key_of
from tenfold.app.evidence.queried import Sources
from tenfold.app.evidence.steps import Called
from tenfold.sql.catalog import Catalog
from tenfold.sql.syntax import (
    Group,
    Items,
    Unreadable,
    entries_of,
    items_of,
    name_of,
    outputs_of,
    qualifier_of,
    selects_of,
)
from tenfold.sql.tables import Link, Table

TableColumn = tuple[Table, str]


def rows_shown(query: Called, sources: Sources) -> Iterator[PathKey]:
    """Yield the rows whose key the result shows, as their own or as a foreign key, and their fields that it shows."""
    if not (catalog := sources.catalog) or query.argument("save_to") or not (lines := query.lines()):
        return
    read = [catalog.at(folder) for path in sources.paths if catalog.has(folder := path.rpartition("/")[2])]
    try:
        tracer = _Tracer(items_of(sources.sql, query.tokenizer), read, catalog)
    except Unreadable:
        return
    headings = lines[0].casefold().split("\t")
    places: dict[Table, dict[str, int]] = {}  # where in a row of the result each column of a table is
    for place, heading in enumerate(headings):
        if headings.count(heading) == 1 and (origin := tracer.origin(heading)):
            places.setdefault(origin[0], {})[origin[1]] = place
    rows = [cells for line in lines[1:] if len(cells := line.split("\t")) == len(headings)]

    for table, shown in places.items():
        for row in _row_paths(table, _key_names(table), shown, rows):
            yield from ((*row, field) for field in shown)
        for link in _links_to_rows(catalog, table):
            yield from _row_paths(catalog[link.target], link.columns, shown, rows)


class _Tracer:
    """Traces the headings of the outermost SELECT to the tables that the query read."""

    def __init__(self, query: Items, read: Sequence[Table], catalog: Catalog) -> None:
        select, *others = selects_of(query)
        if others:  # In a UNION, a column has values from several places.
            raise Unreadable
        self._read, self._catalog = read, catalog
        self._inner_aliases = {*_inner_aliases(query)}
        outputs = outputs_of(select.get("select", ()))
        self._expressions = {each.name: each.expression for each in outputs}
        self._stars = [qualifier_of(each.expression[0]) for each in outputs if each.name == "*" and each.expression]
        self._tables = [(each.alias, name_of(each.table)) for each in entries_of(select.get("from", ()))]

    def origin(self, heading: str) -> TableColumn | None:
        """Find the column that stands under a heading, unless it is computed or could be one of several."""
        match self._expressions.get(heading):
            case None:
                return self._column(self._stars, heading)
            case [item] if name := name_of(item):
                return self._column([qualifier_of(item)], name)
        return None

    def _column(self, qualifiers: Sequence[str], name: str) -> TableColumn | None:
        """Find the one column of that name in what the qualifiers stand for. An empty one stands for all the FROM."""
        named = {table for alias, table in self._tables if {"", alias, table or alias}.intersection(qualifiers)}
        # A subquery, a CTE or a definition may pass on the column of any table that was read.
        is_indirect = not named <= {table.name.casefold() for table in self._read}
        if is_indirect and self._inner_aliases & {name, "*"}:
            return None
        origins = {
            (table, column.name)
            for table in self._read
            if is_indirect or table.name.casefold() in named
            for column in table.columns
            if column.name.casefold() == name
        }
        if len(origins) > 1:  # A film_id names one film, whichever of the joined tables it is from.
            origins = {self._referred_to(*origin) for origin in origins}
        return origins.pop() if len(origins) == 1 else None

    def _referred_to(self, table: Table, column: str) -> TableColumn:
        """Give the key that a column refers to, or else the column itself."""
        link = next((each for each in _links_to_rows(self._catalog, table) if each.columns == (column,)), None)
        return (self._catalog[link.target], link.target_columns[0]) if link else (table, column)


def _inner_aliases(items: Items) -> Iterator[str]:
    """Yield the names that subqueries and CTEs give to something other than the column of that name.

    It yields `*` if that may be any name. `c.id AS customer_id` is taken to be what it says.
    """
    for at, group in enumerate(items):
        if not isinstance(group, Group):
            continue
        yield from _inner_aliases(group)
        if "select" in group:
            select, *others = selects_of(group)
            if others:
                yield "*"
            for expression, name in outputs_of(select.get("select", ())):
                column = name_of(expression[0]) if len(expression) == 1 or expression[1:-1] == ("::",) else ""
                if name not in ("*", column) and not (column and name.endswith(f"_{column}")):
                    yield name
        elif _is_column_list(items, at) and {*group[1::2]} <= {","}:
            yield from map(name_of, group[::2])


def _is_column_list(items: Items, at: int) -> bool:
    """Tell whether a group stands as in `AS t (a, b)`, `(SELECT 1, 2) t (a, b)` or `WITH t (a, b) AS (`."""
    match items[max(0, at - 2) : at], items[at + 1 : at + 3]:
        case ["as" | Group(), alias], _ if alias not in ("using", "on"):
            return True
        case _, ["as", Group() | "not" | "materialized"]:
            return True
    return False


def _row_paths(table: Table, key: Sequence[str], places: dict[str, int], rows: list[list[str]]) -> Iterator[PathKey]:
    """Yield the paths of a table's rows, if the result has all the columns that hold their key."""
    if key and all(column in places for column in key):
        folder = key_of("/".join(table.path))
        for cells in rows:
            if "\\N" not in (values := [cells[places[column]] for column in key]):
                yield (*folder, ",".join(values))


def _links_to_rows(catalog: Catalog, table: Table) -> Iterator[Link]:
    """Yield the links whose values are a row's key. One that the database does not declare may lead to no row."""
    for link in catalog.links_from(table):
        if link.declared_by == "database" and link.target_columns == _key_names(catalog[link.target]):
            yield link


def _key_names(table: Table) -> tuple[str, ...]:
    return tuple(column.name for column in table.key)
