"""Find which tables and views give the login only some of their rows, because of row security.

The server drops those rows with no sign, so that a count of 0 looks like an empty table.
"""

from collections.abc import Iterable

from tenfold.sql.tables import Table

# For a table `t` and a role `reader`, both rows of the catalog: NULL where it does not apply, or else a `RowSecurity`.
# A permissive policy of USING (true) with no restrictive one beside it gives every row.
_EFFECT = """
CASE WHEN t.relrowsecurity AND NOT (reader.rolsuper OR reader.rolbypassrls)
  AND (t.relforcerowsecurity OR NOT pg_has_role(reader.oid, t.relowner, 'USAGE'))
THEN (
  SELECT CASE
    WHEN bool_or(polpermissive) IS NOT TRUE THEN 'no rows'
    WHEN bool_or(polpermissive AND is_true) AND bool_and(polpermissive OR is_true) THEN 'every row'
    ELSE 'some rows' END
  FROM pg_policy,
    LATERAL (SELECT CASE WHEN polqual::text LIKE '{CONST%' THEN pg_get_expr(polqual, 0) = 'true' ELSE false END)
      AS qualifier (is_true)
  WHERE polrelid = t.oid AND polcmd IN ('r', '*') AND polqual IS NOT NULL AND EXISTS (
    SELECT FROM unnest(polroles) AS role
    WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(reader.oid, role, 'USAGE') END
  )
) END
"""

# A view reads its tables as its owner, unless it has `security_invoker`. A view over a filtered view is filtered too.
# A function that a view calls reads as the login, unless it is SECURITY DEFINER. The server keeps most functions' code
# as plain text, so a function is taken to read each table that its code names.
FILTERED = rf"""
WITH RECURSIVE reads (view, source) AS MATERIALIZED (
  SELECT DISTINCT ev_class, refobjid FROM pg_rewrite r
  JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid AND refclassid = 'pg_class'::regclass
  WHERE rulename = '_RETURN' AND refobjid <> ev_class
), calls (view, reader, source) AS MATERIALIZED (
  SELECT DISTINCT ev_class, CASE WHEN prosecdef THEN pg_get_userbyid(proowner) ELSE current_user END, named.oid
  FROM pg_rewrite r
  JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_proc'::regclass
  JOIN pg_proc p ON p.oid = d.refobjid, LATERAL (
    SELECT oid FROM pg_class WHERE relname = ANY (ARRAY(
      SELECT coalesce(word[1], lower(word[2]))::name FROM regexp_matches(prosrc, '"([^"]+)"|(\w+)', 'g') AS word
    ))
    UNION ALL SELECT refobjid FROM pg_depend
    WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND refclassid = 'pg_class'::regclass
  ) AS named
  WHERE rulename = '_RETURN' AND EXISTS (SELECT FROM pg_class WHERE relrowsecurity)
), views (oid) AS (
  SELECT view FROM reads JOIN pg_class v ON v.oid = view JOIN pg_class t ON t.oid = source AND t.relrowsecurity
  JOIN pg_roles reader ON CASE WHEN array_to_string(v.reloptions, ' ') ~* 'security_invoker=(t|on|y|1)'
    THEN reader.rolname = current_user ELSE reader.oid = v.relowner END
  WHERE {_EFFECT} <> 'every row'
  UNION SELECT view FROM calls JOIN pg_roles reader ON reader.rolname = calls.reader
  JOIN pg_class t ON t.oid = source AND t.relrowsecurity WHERE {_EFFECT} <> 'every row'
  UNION SELECT view FROM reads JOIN views ON views.oid = source
)
SELECT t.oid, {_EFFECT} AS effect FROM pg_class t, pg_roles reader
WHERE t.relrowsecurity AND reader.rolname = current_user
UNION ALL SELECT oid, 'some rows' FROM views
"""


def probe(tables: Iterable[Table]) -> str:
    """Write a statement that gives true if row security was turned on for any of them after the catalog was read."""
    tests = [f"row_security_active({table.identity}::oid)" for table in tables if not table.row_security]
    return f"SELECT {' OR '.join(tests)}" if tests else ""
