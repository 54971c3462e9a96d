"""Read the parts of a dbt manifest that say what tables and columns mean. Nothing in it is ever run."""

import json
import re
import stat
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from tenfold.decoding import decode
from tenfold.errors import ConfigError
from tenfold.text import one_line

LARGEST_BYTES = 200 << 20


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        """One version of dbt writes null where another leaves the key out."""
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class Constraint(_Part):
    type: str = ""
    columns: list[str] = []  # empty if it is written under its column
    to: str = ""
    to_columns: list[str] = []
    expression: str = ""


class ColumnEntry(_Part):
    description: str = ""
    constraints: list[Constraint] = []


class GenericTest(_Part):
    name: str = ""
    namespace: str = ""
    kwargs: dict[str, Any] = {}

    @property
    def arguments(self) -> dict[str, Any]:
        """Its arguments, whether they are written under `arguments`, as from dbt 1.10, or beside it."""
        nested = self.kwargs.get("arguments")
        return self.kwargs | (nested if isinstance(nested, dict) else {})


class NodeConfig(_Part):
    enabled: bool = True
    materialized: str = ""
    where: str = ""


class Dependencies(_Part):
    nodes: list[str] = []


class Node(_Part):
    """A model, seed, snapshot, source or test."""

    resource_type: str
    name: str
    config: NodeConfig = NodeConfig.model_construct()
    depends_on: Dependencies = Dependencies.model_construct()
    # Of those that have a table.
    database: str = ""
    schema_name: str = Field(default="", alias="schema")
    alias: str = ""
    identifier: str = ""
    source_name: str = ""
    version: str = ""
    latest_version: str = ""
    description: str = ""
    columns: dict[str, ColumnEntry] = {}
    constraints: list[Constraint] = []
    # Of tests.
    test_metadata: GenericTest | None = None
    attached_node: str = ""
    column_name: str = ""

    @property
    def has_table(self) -> bool:
        is_relation = self.resource_type in ("model", "seed", "snapshot", "source")
        return is_relation and self.config.enabled and self.config.materialized != "ephemeral"

    @property
    def table_name(self) -> str:
        return (self.identifier or self.alias or self.name).strip('"`')


class Manifest(_Part):
    nodes: dict[str, Node]
    sources: dict[str, Node] = {}

    def with_links_only(self) -> "Manifest":
        """Leave out the descriptions and the accepted values."""

        def bare(nodes: dict[str, Node]) -> dict[str, Node]:
            kept = {}
            for key, node in nodes.items():
                if not (node.test_metadata and node.test_metadata.name == "accepted_values"):
                    columns = {name: ColumnEntry(constraints=each.constraints) for name, each in node.columns.items()}
                    kept[key] = node.model_copy(update={"description": "", "columns": columns})
            return kept

        return Manifest(nodes=bare(self.nodes), sources=bare(self.sources))


def read_manifest(file: Path) -> Manifest:
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ConfigError(f"dbt names {file}, which is not a file. Name the project's target/manifest.json.")
        if status.st_size > LARGEST_BYTES:
            raise ConfigError(
                f"dbt names {file}, which is over the limit of {LARGEST_BYTES >> 20} MB. "
                "Make a smaller copy, as with: jq -c '{metadata, nodes, sources}'"
            )
        data = json.loads(decode(file.read_bytes()))
    except FileNotFoundError:
        raise ConfigError(f"dbt names {file}, which is not there. `dbt parse` writes it.") from None
    except OSError as error:
        raise ConfigError(f"dbt names {file}, which cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        why = "it is nested too deeply" if isinstance(error, RecursionError) else one_line(str(error), 200)
        raise ConfigError(f"dbt names {file}, which is not valid JSON: {why}. `dbt parse` writes it anew.") from None
    metadata = data.get("metadata") if isinstance(data, dict) else None
    if not (isinstance(metadata, dict) and re.search(r"/manifest/v\d", str(metadata.get("dbt_schema_version")))):
        raise ConfigError(f"dbt names {file}, which is not a dbt manifest. Name the project's target/manifest.json.")
    try:
        return Manifest.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = one_line(".".join(map(str, first["loc"])), 200)
        raise ConfigError(f"dbt names {file}, which is not as dbt writes it. At {where}: {first['msg']}.") from None
