# Keep what a manifest says of the project's own nodes, and drop dbt's macros and all that is of one machine or run.
def trimmed: with_entries(select(.key | IN(
  "resource_type", "name", "unique_id", "database", "schema", "alias", "identifier", "source_name", "relation_name",
  "version", "latest_version", "description", "columns", "constraints", "config", "depends_on", "test_metadata",
  "attached_node", "column_name"
))) | .config |= with_entries(select(.key | IN("enabled", "materialized", "where", "severity"))) | del(.depends_on.macros);

{
  metadata: .metadata | {dbt_schema_version, dbt_version, project_name, adapter_type},
  nodes: .nodes | map_values(trimmed),
  sources: .sources | map_values(trimmed)
}
