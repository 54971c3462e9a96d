"""Give a partitioned table the foreign keys that are declared on its partitions, which the tree does not show."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from tenfold.sql.tables import Link, StoredTable

# Columns go by name, since a partition may number them differently. A key with a `conparentid` is a copy of another.
LINKS = """
SELECT coalesce(pg_partition_root(conrelid)::oid, conrelid) AS oid,
  coalesce(pg_partition_root(confrelid)::oid, confrelid) AS target, target.relispartition AS to_partition,
  ARRAY(SELECT attname FROM unnest(conkey) WITH ORDINALITY AS k (number, place)
    JOIN pg_attribute ON (attrelid, attnum) = (conrelid, number) ORDER BY place) AS columns,
  ARRAY(SELECT attname FROM unnest(confkey) WITH ORDINALITY AS k (number, place)
    JOIN pg_attribute ON (attrelid, attnum) = (confrelid, number) ORDER BY place) AS target_columns
FROM pg_constraint JOIN pg_class source ON source.oid = conrelid JOIN pg_class target ON target.oid = confrelid
WHERE contype = 'f' AND conparentid = 0 AND (source.relispartition OR target.relispartition)
"""


def links_of_partitions(
    table: StoredTable, records: Iterable[Mapping[str, Any]], tables: Mapping[str, StoredTable]
) -> list[Link]:
    """Find the foreign keys of a table's partitions that hold for all of them.

    `records` are this table's results of LINKS, and `tables` are by OID.
    """
    by_columns: dict[tuple[str, ...], set[Link | None]] = defaultdict(set)
    for record in records:
        columns, target_columns = tuple(record["columns"]), tuple(record["target_columns"])
        target = tables.get(record["target"])
        # Values that are unique in one partition may repeat in the next.
        if target and (not record["to_partition"] or any({*key} <= {*target_columns} for key in target.unique)):
            by_columns[columns].add(Link(table.id, columns, target.id, target_columns))
        else:
            by_columns[columns].add(None)
    # Where partitions point the same columns at different tables, no one link is true of the whole.
    agreed = (links.pop() for _, links in sorted(by_columns.items()) if len(links) == 1)
    return [link for link in agreed if link and link not in table.links]
