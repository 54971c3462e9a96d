"""Ask the databases what a session's queries read: which tables and definitions, and which rows they showed."""

import asyncio
import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from tenfold.app.evidence.citations import PathKey, key_of
from tenfold.app.evidence.sql_text import Selection, names_given, selection_of
from tenfold.app.evidence.steps import Called
from tenfold.errors import TenfoldError
from tenfold.sql.catalog import Catalog
from tenfold.sql.database import Database
from tenfold.sql.tables import Link, Table
from tenfold.tree.tree import Tree

PATIENCE_SECONDS = 2.0

QueryText = tuple[str, str]  # the database as the call named it, and the SQL


@dataclass(frozen=True, slots=True)
class Sources:
    """The paths of the tables and definitions that a query read, and its database's catalog if it has one."""

    paths: Sequence[str]
    catalog: Catalog | None
    sql: str  # with its definitions in it


def text_of(query: Called) -> QueryText:
    return query.argument("database"), query.argument("sql")


async def sources_of(tree: Tree, queries: Sequence[QueryText]) -> dict[QueryText, Sources]:
    """Look up as many as can be in the time allowed. An answer must not wait for a database that is down."""
    found: dict[QueryText, Sources] = {}

    async def look_up(name: str) -> None:
        try:
            database = tree.database(name or None)
            catalog = await database.catalog(math.inf) if isinstance(database, Database) else None
            for sql in dict.fromkeys(sql for its_name, sql in reversed(queries) if its_name == name):
                with suppress(TenfoldError):  # such as a definition that has been broken since
                    found[name, sql] = sources = Sources(await database.paths_read(sql), catalog, sql)
                    if catalog and isinstance(database, Database):
                        expanded = await database.definitions.expand(catalog, database.backend.dialect, sql)
                        found[name, sql] = replace(sources, sql=expanded.sql)
                await asyncio.sleep(0)  # Parsing never waits, so this is where the time can run out.
        except TenfoldError:
            pass
        except Exception:
            logging.getLogger("tenfold").exception("Could not tell what a query read")

    with suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE_SECONDS):
            await asyncio.gather(*map(look_up, {name for name, _ in queries}))
    return found


def rows_shown(query: Called, sources: Sources) -> Iterator[PathKey]:
    """Yield the rows whose key the result shows, as their own or as a foreign key, and their fields that it shows."""
    if not (catalog := sources.catalog) or query.argument("save_to") or not (lines := query.lines()):
        return
    read = [catalog.at(folder) for path in sources.paths if catalog.has(folder := path.rpartition("/")[2])]
    headings, selection = lines[0].lower().split("\t"), selection_of(sources.sql)
    given = names_given(sources.sql)
    places: dict[Table, dict[str, int]] = {}
    for place, heading in enumerate(headings):
        if headings.count(heading) == 1 and (origin := _origin(heading, selection, given, read, catalog)):
            places.setdefault(origin[0], {})[origin[1]] = place
    rows = [cells for line in lines[1:] if len(cells := line.split("\t")) == len(headings)]

    def keys(table: Table, columns: Sequence[str], shown: dict[str, int]) -> Iterator[PathKey]:
        if columns and all(column in shown for column in columns):
            folder = key_of("/".join(table.path))
            for cells in rows:
                if "\\N" not in (key := [cells[shown[column]] for column in columns]):
                    yield (*folder, ",".join(key))

    for table, shown in places.items():
        yield from ((*row, field) for row in keys(table, [each.name for each in table.key], shown) for field in shown)
        for link in _links_to_rows(catalog, table):
            yield from keys(catalog[link.target], link.columns, shown)


def _links_to_rows(catalog: Catalog, table: Table) -> Iterator[Link]:
    """Yield the links whose values are a row's key. One that the database does not declare may lead to no row."""
    for link in catalog.links_from(table):
        if link.declared_by == "database" and link.target_columns == tuple(c.name for c in catalog[link.target].key):
            yield link


def _referred_to(catalog: Catalog, table: Table, column: str) -> tuple[Table, str]:
    """Give the key that a column refers to, or else the column itself."""
    link = next((each for each in _links_to_rows(catalog, table) if each.columns == (column,)), None)
    return (catalog[link.target], link.target_columns[0]) if link else (table, column)


def _origin(
    heading: str, selection: Selection, given: set[str], read: Sequence[Table], catalog: Catalog
) -> tuple[Table, str] | None:
    """Find the table and the column that stand under a heading, unless it is computed or there is a doubt."""
    if heading in selection.columns:
        qualifier, name = selection.columns[heading]
        qualifiers = [qualifier]
    elif heading not in selection.computed:
        qualifiers, name = selection.stars, heading
    else:
        return None
    relations = {its for alias, its in selection.relations.items() if alias in qualifiers or "" in qualifiers}
    # A subquery, a CTE or a definition may pass on the column of any table that was read.
    is_direct = relations <= {table.name.lower() for table in read}
    if not is_direct and given & {name, "*"}:
        return None
    origins = {
        (table, column.name)
        for table in read
        if table.name.lower() in relations or not is_direct
        for column in table.columns
        if column.name.lower() == name
    }
    if len(origins) > 1:  # A film_id names one film, whichever of the joined tables it is from.
        origins = {_referred_to(catalog, *origin) for origin in origins}
    return origins.pop() if len(origins) == 1 else None
