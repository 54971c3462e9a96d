"""Check arguments against another server's schema, so that no person is asked about a call that cannot work."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from tenfold.errors import TenfoldError, did_you_mean
from tenfold.mounts.workflows.describe import parameters_of
from tenfold.proposals.runs.action import Action
from tenfold.text import one_line

PROBLEMS_NAMED = 5


def check_arguments(action: Action, arguments: Mapping[str, Any]) -> None:
    if problems := " ".join(_misspelt(action.schema, arguments) or _unfit(action.schema, arguments)):
        raise TenfoldError(f"The arguments do not fit {action.path}. {problems}")


def _misspelt(schema: Mapping[str, Any], arguments: Mapping[str, Any]) -> list[str]:
    """Find misspelt names. Most schemas allow any other name, and most servers would ignore it in silence."""
    if schema.keys() & {"anyOf", "oneOf", "allOf", "$ref", "patternProperties"} or schema.get("additionalProperties"):
        return []
    unused = [name for name in parameters_of(schema) if name not in arguments]
    hints = ((name, did_you_mean(name, unused)) for name in islice(arguments, 100) if name not in parameters_of(schema))
    return [f"It has no parameter {one_line(name, 40)!r}.{hint}" for name, hint in hints if hint]


def _unfit(schema: Mapping[str, Any], arguments: Mapping[str, Any]) -> list[str]:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    # A schema that cannot be applied here is left to the server. So is a pattern, which is in JavaScript's dialect.
    with suppress(Exception):
        kind = validators.create(
            meta_schema=(base := validators.validator_for(schema, Draft202012Validator)).META_SCHEMA,
            validators={key: check for key, check in base.VALIDATORS.items() if key != "pattern"},
        )
        errors = kind(schema, registry=Registry()).iter_errors(arguments)  # An empty registry fetches no $ref.
        return [
            f"{'.'.join(map(str, error.absolute_path)) or 'args'}: {one_line(error.message, 300)}."
            for error in islice(errors, PROBLEMS_NAMED)
        ]
    return []
