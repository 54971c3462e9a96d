"""Find what each view reads. The server's dependencies say which columns, and its own SQL says what for."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from tenfold.mounts.database.backend import QueryError
from tenfold.mounts.database.postgres import guard
from tenfold.mounts.database.postgres.catalog import FIRST_USER_OID
from tenfold.mounts.database.postgres.functions import Functions
from tenfold.mounts.database.postgres.statement import Statement, column_name, strings
from tenfold.mounts.database.tables import ColumnId, Source, Table, TableId
from tenfold.tree.values import Row

# The rule's own tree has what pg_depend leaves out: the system's tables, and uses of a whole row.
# A partition counts as its root, whose policy it is under.
VIEWS = rf"""
SELECT row_to_json(found) FROM (
  SELECT c.oid::bigint, pg_get_viewdef(c.oid) AS sql, ev_action::text ~ ':varattno 0 ' AS whole_rows,
    coalesce(array_to_string(c.reloptions, ' ') ~* 'security_barrier=(t|on|y|1)', false) AS barrier,
    ARRAY(SELECT DISTINCT ARRAY[coalesce(pg_partition_root(m[1]::oid), m[1]::oid)::oid::text, m[1]::oid::regclass::text]
      FROM regexp_matches(ev_action::text, ':relid (\d+)', 'g') AS m WHERE m[1]::oid <> c.oid) AS tables,
    ARRAY(SELECT ARRAY[coalesce(pg_partition_root(attrelid), attrelid)::oid::text, attname::text]
      FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
      WHERE classid = 'pg_rewrite'::regclass AND objid = r.oid AND refclassid = 'pg_class'::regclass) AS columns,
    ARRAY(SELECT ARRAY[nspname::text, proname::text] FROM pg_depend d
      LEFT JOIN pg_operator o ON refclassid = 'pg_operator'::regclass AND o.oid = refobjid
      JOIN pg_proc p ON p.oid = CASE refclassid WHEN 'pg_proc'::regclass THEN refobjid ELSE oprcode::oid END
      JOIN pg_namespace n ON n.oid = pronamespace
      WHERE classid = 'pg_rewrite'::regclass AND objid = r.oid AND p.oid >= {FIRST_USER_OID} AND NOT EXISTS (
        SELECT FROM pg_depend e WHERE e.classid = 'pg_proc'::regclass AND e.objid = p.oid AND e.deptype = 'e'
      )) AS calls
  FROM pg_rewrite r JOIN pg_class c ON c.oid = ev_class AND relkind IN ('v', 'm') AND relpersistence <> 't'
  WHERE r.oid >= {FIRST_USER_OID} AND rulename = '_RETURN'
) AS found
"""


def read_sources(rows: Sequence[Row], tables: Sequence[Table], functions: Functions) -> dict[TableId, Source]:
    by_oid = {table.identity: table for table in tables}
    sources = {table.id: Source(obstacle="was changed while it was being read") for table in tables if table.is_view}
    for [text] in rows:
        record = json.loads(str(text))
        if (view := by_oid.get(record["oid"])) and record["sql"]:
            sources[view.id] = _source(view, record, by_oid, functions)
    return sources


def _source(view: Table, record: dict[str, Any], tables: Mapping[int, Table], functions: Functions) -> Source:
    if strangers := [name for oid, name in record["tables"] if int(oid) not in tables]:
        return Source(obstacle=f"reads {strangers[0]}, which is the system's or an extension's")
    for schema, name in record["calls"]:
        if not functions.named_by_operator(schema, name):
            return Source(obstacle=f"calls {schema}.{name}(), which could read anything. If not, add it to `functions`")
    try:
        statement = Statement(record["sql"])
        guard.check(statement, functions, withholds=True)
    except QueryError as error:
        return Source(obstacle=f"has SQL that a query could not. {error}")

    sources = [tables[int(oid)] for oid, _ in record["tables"]]
    read = {(tables[int(oid)].id, name) for oid, name in record["columns"] if tables.get(int(oid)) in sources}
    copies, only_copied = _copies(view, statement, sources)
    uses = {column for column in read if column[1] not in only_copied}
    if record["whole_rows"]:
        uses = {(table.id, column.name) for table in sources for column in table.columns}
    ids = frozenset(table.id for table in sources)
    return Source(statement.text(), ids, copies, frozenset(uses), exact=True, barrier=record["barrier"])


def _copies(view: Table, statement: Statement, sources: Sequence[Table]) -> tuple[dict[str, ColumnId], set[str]]:
    """The view's columns that are a table's, and the names that its SQL mentions only so."""
    select = statement.root["SelectStmt"]
    mentions: Counter[str] = Counter()
    renames = False
    for kind, node, _ in statement.nodes:
        if kind == "ColumnRef":
            mentions[column_name({kind: node})[-1]] += 1
        mentions.update(strings(node.get("usingClause", [])))
        renames |= "colnames" in node and kind == "alias" and _renames_a_table(node, statement)

    direct: dict[str, Table | None] = {}  # what the outermost FROM calls each thing in it
    ctes = {cte["CommonTableExpr"]["ctename"] for cte in select.get("withClause", {}).get("ctes", ())}
    items = [*select.get("fromClause", ())]
    while items:
        [(kind, node)] = items.pop().items()
        if kind == "JoinExpr" and "alias" not in node:
            items += node["larg"], node["rarg"]
            continue
        schema, name = node.get("schemaname"), node.get("relname")
        found = (
            each for each in sources if each.name == name and (each.schema == schema if schema else each.in_search_path)
        )
        alias = node.get("alias", {}).get("aliasname", name or f"#{len(direct)}")
        direct[alias] = next(found, None) if schema or name not in ctes else None

    copies: dict[str, ColumnId] = {}
    for column, target in zip(view.columns, select.get("targetList", ()), strict=False):
        name = column_name(target["ResTarget"]["val"])
        alone = next(iter(direct.values())) if len(direct) == 1 else None
        table = direct.get(name[0]) if len(name) == 2 else alone if len(name) == 1 else None
        if table and table.column(name[-1]) and not renames:
            copies[column.name] = table.id, name[-1]
    copied = Counter(name for _, name in copies.values())
    # DISTINCT compares every column, so the number of rows tells of them all.
    return copies, {name for name in copied if copied[name] == mentions[name] and "distinctClause" not in select}


def _renames_a_table(alias: dict[str, Any], statement: Statement) -> bool:
    return any(node.get("alias") is alias for kind, node, _ in statement.nodes if kind in ("RangeVar", "JoinExpr"))
