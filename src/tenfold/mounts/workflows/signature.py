"""A workflow's parameters: their schema, and the check of arguments against their types."""

import inspect
import json
import types
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic_core import PydanticSerializationError

from tenfold.errors import TenfoldError, did_you_mean
from tenfold.records import Run
from tenfold.text import one_line

PROBLEMS_NAMED = 10


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TenfoldError("A workflow must return its result, not yield it.")
        self._function = function
        self._parameters = inspect.signature(function).parameters
        hints = typing.get_type_hints(function, include_extras=True)
        for name, parameter in self._parameters.items():
            if name not in hints or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise TenfoldError(f"Each parameter must have a name and a type, and {parameter} does not.")
        self._names = [name for name in self._parameters if not _is_run(hints[name])]
        # Under aliases, since a model's fields cannot have names such as `schema` or `_id`.
        fields: dict[str, Any] = {
            f"field{place}": (typing.Annotated[hints[name], Field(alias=name)], _default(self._parameters[name]))
            for place, name in enumerate(self._names)
        }
        try:
            self._model = create_model("Arguments", __config__=ConfigDict(allow_inf_nan=False), **fields)
            self.schema = self._model.model_json_schema()
        except PydanticUserError as error:
            cause = error.message.partition(". ")[0]
            raise TenfoldError(f"Each parameter must be of a type that JSON can give. {cause}.") from None

    def check(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """As a person is to see them and the function will get them: converted to their types, and with defaults."""
        for name in given:
            if name not in self._names:
                takes = ", ".join(self._names) or "none"
                raise TenfoldError(
                    f"It has no parameter {one_line(name, 40)!r}.{did_you_mean(name, self._names)} It takes: {takes}."
                )
        parsed = self._parse(given)
        exact = dict(given)
        for place, name in enumerate(self._names):
            value = getattr(parsed, field := f"field{place}")
            if isinstance(given.get(name), bool) and not isinstance(value, bool):
                raise TenfoldError(f"{name}: it is not true or false.")
            with suppress(TenfoldError, PydanticSerializationError):
                written = json.loads(parsed.model_dump_json(include={field}, round_trip=True, warnings=False))[field]
                # One that does not read back the same, as under a validator that converts it, stays as it was given.
                if getattr(self._parse(exact | {name: written}), field) == value:
                    exact[name] = sorted(written, key=json.dumps) if isinstance(value, set | frozenset) else written
        return {name: exact[name] for name in self._names if name in exact}

    def call(self, run: Run) -> Any:
        parsed = self._parse(run.arguments)
        values = {name: getattr(parsed, f"field{place}") for place, name in enumerate(self._names)}
        bound = inspect.signature(self._function).bind_partial()
        bound.arguments.update({name: values.get(name, run) for name in self._parameters})
        return self._function(*bound.args, **bound.kwargs)

    def _parse(self, arguments: Mapping[str, Any]) -> Any:
        try:
            return self._model.model_validate_json(json.dumps(arguments), extra="forbid")
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, each['loc'])) or 'args'}: {each['msg']}." for each in error.errors())
            raise TenfoldError(" ".join([*problems][:PROBLEMS_NAMED])) from None


def _is_run(hint: Any) -> bool:
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType, typing.Annotated)
    return hint is Run or (is_union and any(map(_is_run, typing.get_args(hint))))


def _default(parameter: inspect.Parameter) -> Any:
    return ... if parameter.default is parameter.empty else parameter.default
