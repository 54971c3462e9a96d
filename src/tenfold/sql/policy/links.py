"""Add the config's `links` to the stored tables, before the policy runs, so that they count as foreign keys do."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from tenfold.errors import did_you_mean
from tenfold.sql.policy.rules import LinkTarget, NameMatcher, PolicyError, config_name, is_exact
from tenfold.sql.tables import Column, Link, LinkCondition, StoredTable, TableId

_NAME = r'\w+|"(?:[^"]|"")+"'
_VALUE = r"'(?:[^']|'')*'|-?[0-9]{1,18}"
_CONDITION = re.compile(
    rf"\s*({_NAME})\s*(?:=\s*({_VALUE})|\bIN\s*\(\s*((?:{_VALUE})(?:\s*,\s*(?:{_VALUE}))*)\s*\))\s*", re.IGNORECASE
)


def with_links(tables: Sequence[StoredTable], links: Iterable[Link]) -> list[StoredTable]:
    """Give each table those of the links that start at it, unless it has them already."""
    by_source: dict[TableId, list[Link]] = {}
    for link in links:
        by_source.setdefault(link.source, []).append(link)
    return [
        replace(table, links=tuple(dict.fromkeys((*table.links, *by_source[table.id]))))
        if table.id in by_source
        else table
        for table in tables
    ]


def configured_links(tables: Sequence[StoredTable], config: Mapping[str, Sequence[LinkTarget]]) -> list[Link]:
    """Resolve the config's links. A wildcard passes over columns that have a foreign key or an earlier link."""
    names = NameMatcher(tables if config else [])
    links: dict[tuple[TableId, tuple[str, ...]], list[Link]] = {}
    for key in sorted(config, key=lambda key: (is_exact(key), len(key)), reverse=True):
        first, *others = (name.strip() for name in key.split(","))
        sources = names.columns("links", first)
        try:
            found = [*_links_of(names, sources, others, config[key], is_exact(key))]
        except PolicyError as error:
            raise PolicyError(f"the link of {key} does not work: {error}") from None
        for each in found:
            if links.setdefault((each[0].source, each[0].columns), each) != each and is_exact(key):
                raise PolicyError(f"links names {key} twice, with different targets.")
    return [link for each in links.values() for link in each]


def _links_of(
    names: NameMatcher,
    sources: Sequence[tuple[StoredTable, Column]],
    other_columns: Sequence[str],
    targets: Sequence[LinkTarget],
    is_named: bool,
) -> Iterator[list[Link]]:
    """Yield the links of each column that a key matches. A wildcard needs to fit only one of them."""
    ends = [_target(names, target.to) for target in targets]
    faults = []
    for table, column in sources:
        try:
            columns = (column.name, *(column_called(table, name).name for name in other_columns))
            conditions = [parse_condition(table, each.when) if each.when is not None else None for each in targets]
            links = [link_between(table, columns, *end, when) for end, when in zip(ends, conditions, strict=True)]
            _check_disjoint(conditions)
        except PolicyError as error:
            faults.append(error)
            continue
        if is_named or not any(link.columns == columns for link in table.links):
            yield links
    if len(faults) == len(sources):
        raise faults[0]


def _target(names: NameMatcher, text: str) -> tuple[StoredTable, tuple[str, ...]]:
    """Read `table`, `table.column` or `table.first,second`."""
    first, *others = (name.strip() for name in text.split(","))
    tables, columns = names.either("it", first)
    if len(tables or columns) > 1 or not is_exact(first):
        raise PolicyError(f"{first} must name one table, or one table's column.")
    if tables and not others:
        return tables[0], ()
    if not columns:
        raise PolicyError(f'write several columns as "{first}.FIRST,SECOND".')
    table, column = columns[0]
    return table, (column.name, *(column_called(table, name).name for name in others))


def link_between(
    source: StoredTable,
    columns: tuple[str, ...],
    target: StoredTable,
    target_columns: tuple[str, ...],
    when: LinkCondition | None,
) -> Link:
    """Make a link that the database does not enforce. With no `target_columns`, it leads to the primary key."""
    if not (target_columns := target_columns or target.primary):
        raise PolicyError(f'{config_name(target)} has no primary key. Name its column: "{config_name(target)}.COLUMN".')
    if len(columns) != len(target_columns):
        own, others = ",".join(columns), ",".join(target_columns)
        raise PolicyError(f"{own} cannot match {config_name(target)}.{others}. Name as many columns on each side.")
    if (source.id, columns) == (target.id, target_columns):
        raise PolicyError("it leads from a column to itself.")
    return Link(source.id, columns, target.id, target_columns, when=when, declared_by="config")


def column_called(table: StoredTable, name: str) -> Column:
    """Find a column by its name, in any case, and with or without quotes."""
    name = name[1:-1].replace('""', '"') if re.fullmatch('".+"', name) else name
    alike = (column for column in table.columns if column.name.casefold() == name.casefold())
    if column := table.column(name) or next(alike, None):
        return column
    hint = did_you_mean(name, (column.name for column in table.columns))
    raise PolicyError(f"{config_name(table)} has no column {name}.{hint}")


def parse_condition(table: StoredTable, text: str) -> LinkCondition:
    """Read `kind = 'Post'` or `kind IN (1, 2)`. Nothing else is taken, so that a new row can be tested without SQL."""
    if not (match := _CONDITION.fullmatch(text)):
        raise PolicyError("its condition must be COLUMN = 'text', COLUMN = NUMBER or COLUMN IN (…), and no more.")
    column = column_called(table, match[1])
    if column.kind in ("number", "time", "binary") or column.base_type.startswith("bool"):
        raise PolicyError(f"its condition must test text or an integer, and {column.name} is {column.type}.")
    written = re.findall(_VALUE, match[2] or match[3])
    values = tuple(each[1:-1].replace("''", "'") if each.startswith("'") else int(each) for each in written)
    for value in map(str, values):
        is_no_integer = column.kind == "integer" and not re.fullmatch("-?[0-9]+", value)
        if is_no_integer or (column.choices and value not in column.choices):
            raise PolicyError(f"{config_name(table)}.{column.name} cannot hold {value!r}.")
    return LinkCondition(column.name, values)


def _check_disjoint(conditions: Sequence[LinkCondition | None]) -> None:
    """Check that no row can lead to two targets, even if its type is compared without regard to case."""
    if len(conditions) < 2:
        return
    if None in conditions or len({each.column for each in conditions if each}) > 1:
        raise PolicyError("each of several targets needs a `when`, and all must test the same column.")
    seen: set[str] = set()
    for values in ({str(value).casefold().rstrip(" ") for value in each.values} for each in conditions if each):
        if shared := seen & values:
            raise PolicyError(f"two of its targets are for {min(shared)!r}.")
        seen |= values
