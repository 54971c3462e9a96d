"""List a database's tables, a table's rows, or a row's fields."""

import re
from collections.abc import Iterator, Sequence

from tenfold.errors import TenfoldError
from tenfold.sql.access import LABEL_WIDTH, Access, label, mask_mark
from tenfold.sql.catalog import Catalog
from tenfold.sql.keys import ROWS_FILE, SCHEMA_FILE, field_segment
from tenfold.sql.policy.notes import collation_note, missing_collations
from tenfold.sql.prefilter import Prefilter
from tenfold.sql.rows import fetch_row, only_way_to
from tenfold.sql.tables import Column, Table
from tenfold.text import one_line
from tenfold.tree import paths
from tenfold.tree.glob import Glob
from tenfold.tree.paths import TreePath
from tenfold.tree.results import Item, Listing
from tenfold.tree.values import Value, value_text

PREVIEW_COLUMNS = 3
GLOB_BATCH = 2000
GLOB_ROWS = 50_000  # the most that one call looks through


def list_tables(catalog: Catalog, glob: Glob | None, after: str) -> Listing:
    items = []
    for table in catalog.tables:
        if glob is None or glob.matches(table.path):
            about = one_line(table.note or table.comment or table.description, LABEL_WIDTH)
            kind = "" if table.kind == "table" else table.kind
            kind += f" (row security shows {table.row_security})" if table.is_filtered else ""
            items.append(Item(paths.show(table.path) + "/", ": ".join(filter(None, (kind.lstrip(), about)))))
        items += [item for path, item in _files(table) if glob and glob.matches(path)]
    reaches_rows = glob and any(glob.may_match_under(table.path) for table in catalog.tables)
    notes = [
        "Rows are left out: a glob reaches them only as TABLE/12*." if reaches_rows else "",
        "Tables or views may be missing here until another program's lock has gone." if catalog.shown.locked else "",
    ]
    return Listing.of(items, after, " ".join(filter(None, notes)))


async def list_rows(access: Access, table: Table, glob: Glob | None, after: str, limit: int) -> Listing:
    cursor = paths.parse(after)
    if after and (cursor[: len(table.path)] != table.path or cursor == table.path):
        raise TenfoldError(f"That cursor is not from a listing of {paths.show(table.path)}. Leave it out.")
    files = [item for path, item in _files(table) if glob is None or glob.matches(path)]
    if not table.key:
        return Listing.of(files, after, access.scope_note(table))

    items = [] if after else files
    last = cursor[len(table.path)] if after else SCHEMA_FILE
    # From the cursor's own row, since a glob may have stopped among its fields.
    start = [] if last == SCHEMA_FILE else [access.compare(table, ">=", access.key(table, last))]
    shown = table.label or _preview_columns(table)
    columns = ", ".join([*map(access.name, table.key), *access.starts(shown, LABEL_WIDTH + 1)])
    batch = GLOB_BATCH if glob else limit + 1
    note = usual = " ".join(filter(None, (access.scope_note(table), collation_note(missing_collations(table)))))
    narrowing = _may_match(access, table, glob)
    for _ in range(GLOB_ROWS // GLOB_BATCH):
        where = " AND ".join([*start, *narrowing]) or "TRUE"
        select = f"SELECT {columns} FROM {access.relation(table)} WHERE {where} ORDER BY {access.names(table.key)}"
        [rows] = await access.fetch(f"{select} LIMIT {batch}", watch=[table])
        row_paths = [access.row_path(table, row) for row in rows]
        if len(set(row_paths)) < len(rows):
            note = f"Several rows share a key, so some cannot be listed or read. {only_way_to(table)} {usual}".rstrip()
        for path, row in zip(row_paths, rows, strict=True):
            values = row[len(table.key) :]
            item = Item(paths.show(path), label(values) if table.label else _preview(shown, values))
            items += (each for each in _matches(table, path, item, glob) if path[-1] != last or each.path > after)
        if len(rows) < batch or len(items) >= limit:
            return Listing(items, note=note)
        start = [access.compare(table, ">", rows[-1][: len(table.key)])]
    # Out of rows to look through. The cursor must lie past whatever was shown of the last one.
    return Listing(items, resume=max(each.path for each in (item, *_matches(table, path, item, glob))), note=note)


def _may_match(access: Access, table: Table, glob: Glob | None) -> list[str]:
    """Write a condition on the key that leaves out most rows that the glob would, where its text allows one."""
    segments = [pattern[0] if pattern else "" for pattern in glob.patterns] if glob else [""]
    needles = tuple(max(re.split(r"[*?,]", segment), key=len) for segment in segments)
    if not all(needles) or re.search(r"[\[%\\_]", "".join(segments)) or any(c.kind == "binary" for c in table.key):
        return []
    tests = (access.may_match(column, Prefilter(needles)) for column in table.key)
    return [f"({' OR '.join(filter(None, tests)) or 'FALSE'})"]


async def list_fields(access: Access, table: Table, segment: str, glob: Glob | None, after: str) -> Listing:
    row = await fetch_row(access, table, segment, access.starts(table.columns, LABEL_WIDTH + 1))
    fields = [(*table.path, segment, field_segment(column)) for column in table.columns]
    items = (
        Item(paths.show(path), ("NULL" if value is None else label([value])) + mask_mark(column))
        for path, column, value in zip(fields, table.columns, row, strict=True)
        if glob is None or glob.matches(path)
    )
    return Listing.of(items, after)


def _files(table: Table) -> Iterator[tuple[TreePath, Item]]:
    files = {SCHEMA_FILE: "columns, keys and links"} | ({} if table.key else {ROWS_FILE: "the rows; there is no key"})
    for file, about in files.items():
        yield (*table.path, file), Item(paths.show((*table.path, file)), about)


def _matches(table: Table, row: TreePath, item: Item, glob: Glob | None) -> Iterator[Item]:
    if glob is None or glob.matches(row):
        yield item
    if glob and glob.may_match_under(row):
        fields = sorted((*row, field_segment(column)) for column in table.columns)
        yield from (Item(paths.show(field)) for field in fields if glob.matches(field))


def _preview_columns(table: Table) -> tuple[Column, ...]:
    others = [column for column in table.columns if column not in table.key and column.kind != "binary"]
    return tuple(column for column in others if column.mask == "none")[:PREVIEW_COLUMNS]


def _preview(columns: Sequence[Column], values: Sequence[Value]) -> str:
    """Write a few of a row's values, for a table that has no column to name its rows by."""
    pairs = zip(columns, values, strict=True)
    return ", ".join(f"{column.name}={one_line(value_text(value), 30)}" for column, value in pairs if value is not None)
