"""Which functions a query may call. A read-only transaction alone still lets one read files or take locks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

# Postgres's and its extensions' IMMUTABLE functions compute from their arguments alone, and are allowed
# without being named. These are the others that are as harmless: they depend on the clock, a setting or a type.
LISTED = frozenset(
    """
    age clock_timestamp date date_add date_part date_subtract date_trunc extract generate_series make_timestamptz
    now overlaps statement_timestamp time timeofday timestamp timestamptz timetz timezone to_char to_date to_number
    to_timestamp transaction_timestamp concat concat_ws convert convert_from convert_to format length money numeric
    quote_literal quote_nullable text unaccent xml xml_is_well_formed array_to_string array_sample array_shuffle
    gen_random_uuid random random_normal uuidv4 uuidv7 array_to_json json_agg json_agg_strict json_build_array
    json_build_object json_object_agg json_object_agg_strict json_populate_record json_populate_recordset
    json_to_record json_to_recordset jsonb_agg jsonb_agg_strict jsonb_build_array jsonb_build_object
    jsonb_object_agg jsonb_object_agg_strict jsonb_path_exists_tz jsonb_path_match_tz jsonb_path_query_array_tz
    jsonb_path_query_first_tz jsonb_path_query_tz jsonb_populate_record jsonb_populate_recordset jsonb_to_record
    jsonb_to_recordset row_to_json to_json to_jsonb json_to_tsvector jsonb_to_tsvector phraseto_tsquery
    plainto_tsquery to_tsquery to_tsvector ts_headline websearch_to_tsquery enum_first enum_last enum_range
    current_database current_schema pg_collation_for pg_size_pretty pg_typeof version
    st_asgeojson st_clusterkmeans st_generatepoints st_symmetricdifference
    """.split()
)


@dataclass(frozen=True, slots=True)
class Function:
    """All the overloads of one name in one schema that come from one kind of author."""

    schema: str
    name: str
    in_search_path: bool
    packaged: bool  # by Postgres or an extension, not by a user of the database
    immutable: bool
    takes_one_value: bool
    takes_row: bool


@dataclass(frozen=True, slots=True)
class HiddenCall:
    """A user's function that an operator, or a cast to a type, may run."""

    kind: str  # "operator", "type" or "implicit cast"
    name: str
    schema: str
    function: str

    @property
    def unavoidable(self) -> bool:
        """Whether sorting, joining or plain assignment reaches it, with nothing in the SQL to refuse."""
        return self.kind == "implicit cast" or self.name in ("=", "<>", "<", ">", "<=", ">=")


class Functions:
    def __init__(self, functions: Iterable[Function], hidden: Iterable[HiddenCall], extra: Sequence[str]) -> None:
        """Index the functions by name. `extra` is what the operator allows, as `name` or `schema.name`."""
        self._extra = frozenset(extra)
        self.hidden = [call for call in hidden if not self.named_by_operator(call.schema, call.function)]
        self._by_name: dict[str, list[Function]] = {}
        for function in functions:
            self._by_name.setdefault(function.name, []).append(function)

    def candidates(self, schema: str | None, name: str) -> list[Function]:
        """List the functions that a call could resolve to."""
        known = self._by_name.get(name, [])
        return [each for each in known if (each.schema == schema if schema else each.in_search_path)]

    def named_by_operator(self, schema: str, name: str) -> bool:
        return name in self._extra or f"{schema}.{name}" in self._extra

    def allows(self, function: Function) -> bool:
        if self.named_by_operator(function.schema, function.name):
            return True
        harmless = function.name in LISTED or (function.immutable and not function.name.startswith("pg_"))
        return function.packaged and harmless
