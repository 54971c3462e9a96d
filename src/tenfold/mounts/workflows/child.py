"""The process in which the operator's code is imported and run, so that nothing it does can break Tenfold's.

It reads lines of JSON and writes lines of JSON. Either it describes files, a line for each, or it checks one
workflow's arguments and then, if it is sent a run, calls it.
"""

import asyncio
import importlib.util
import inspect
import json
import os
import sys
import traceback
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import pydantic_core

from tenfold.errors import TenfoldError
from tenfold.mounts.workflows import loaded
from tenfold.mounts.workflows.decorator import ALL_MARKED, MARK, Marked
from tenfold.mounts.workflows.signature import Signature
from tenfold.proposals import codec
from tenfold.proposals.records import Run
from tenfold.text import by_records

LONGEST_ERROR = 4000


def main() -> None:
    # The protocol keeps the pipes to itself. What a workflow prints goes where errors go.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.dont_write_bytecode = True  # a cached one is trusted by size and second, and may not be the code as it stands
    request = json.loads(requests.readline())
    if "files" in request:
        for file in request["files"]:
            _send(answers, _describe(file))
    elif (signature := _check(request, answers)) and (line := requests.readline()):
        _run(signature, codec.load(Run, *json.loads(line)), answers)


def _send(answers: BinaryIO, message: dict[str, Any], data: bytes = b"") -> None:
    answers.write(json.dumps(message).encode() + b"\n")
    answers.write(data)
    answers.flush()


def _marked(file: str) -> Iterator[tuple[str, Callable[..., Any]]]:
    name, folder = f"{loaded.__name__}.{Path(file).stem}", Path(loaded.__path__[0])
    if not (module := sys.modules.get(name)):
        spec = importlib.util.spec_from_file_location(name, folder / file)
        assert spec
        assert spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    for attribute, value in [*vars(module).items()]:
        if isinstance(inspect.getattr_static(value, MARK, None), Marked) and value.__module__ == name:
            yield attribute, value


def _describe(file: str) -> dict[str, Any]:
    workflows, problems, before = [], [], {*ALL_MARKED}
    try:
        found = dict(_marked(file))
    except BaseException as error:
        return {"workflows": [], "problems": [_cause(error, file)]}
    for name, function in found.items():
        try:
            marked, about = getattr(function, MARK), inspect.getdoc(function) or ""
            described = dict(about=about, risk=marked.risk, timeout=marked.timeout)
            workflows.append(dict(function=name, schema=Signature(function).schema, **described))
        except Exception as error:
            problems.append(f"{name}: {_cause(error, file)}")
    for marked in {*ALL_MARKED} - before - {getattr(function, MARK) for function in found.values()}:
        home = Path(getattr(sys.modules.get(marked.function.__module__), "__file__", None) or "")
        if home.name == file or home.name.startswith("_") or home.parent != Path(loaded.__path__[0]):
            name = getattr(marked.function, "__qualname__", "A function")
            problems.append(f"{name}: Define it at the top level of this file, with @workflow above other decorators.")
    return {"workflows": workflows, "problems": problems}


def _check(request: dict[str, Any], answers: BinaryIO) -> Signature | None:
    try:
        signature = Signature(dict(_marked(request["file"]))[request["function"]])
    except BaseException as error:
        _send(answers, {"problem": _cause(error, request["file"])})
        return None
    try:
        arguments, chosen = signature.check(request["arguments"])
        _send(answers, {"arguments": arguments, "chosen": chosen})
    except Exception as error:
        _send(answers, {"refusal": _cause(error, "")})
        return None
    return signature


def _run(signature: Signature, run: Run, answers: BinaryIO) -> None:
    async def finished(result: Any) -> Any:
        result = await result if inspect.isawaitable(result) else result
        return [item async for item in result] if isinstance(result, AsyncIterator) else result

    try:
        result = signature.call(run)
        if inspect.isawaitable(result) or isinstance(result, AsyncIterator):
            result = asyncio.run(finished(result))
        if isinstance(result, Iterator):  # it may have yet to do its work
            result = [*result]
        message, data = {}, _as_bytes(result)
    except BaseException as error:
        trace = "".join(traceback.format_exception(error.with_traceback(_in_their_code(error))))
        message, data = (
            {"error": _cause(error, ""), "trace": "" if type(error) is TenfoldError else trace[-4 * LONGEST_ERROR :]},
            b"",
        )
    _send(answers, message | {"size": len(data)}, data)


def _as_bytes(result: Any) -> bytes:
    """The work is done by now, so a result that cannot be written is no failure."""
    if result is None or isinstance(result, bytes):
        return result or b""
    try:
        if not isinstance(result, str):
            return by_records(pydantic_core.to_json(result, fallback=_plain, inf_nan_mode="strings").decode()).encode()
    except Exception:
        with suppress(Exception):
            result = repr(result)
    return (result if isinstance(result, str) else object.__repr__(result)).encode(errors="backslashreplace")


def _plain(value: Any) -> Any:
    """The text of a data frame, an array or a database's row leaves things out."""
    if hasattr(value, "to_dict"):
        return value.to_dict("records") if hasattr(value, "iloc") and hasattr(value, "columns") else value.to_dict()
    if hasattr(value, "tolist"):
        return value.tolist()
    return dict(value) if hasattr(value, "keys") else str(value)


def _in_their_code(error: BaseException) -> Any:
    trace = error.__traceback__
    while trace and not trace.tb_frame.f_globals.get("__name__", "").startswith(loaded.__name__):
        trace = trace.tb_next
    return trace


def _cause(error: BaseException, file: str) -> str:
    if isinstance(error, TenfoldError):
        return str(error)[:LONGEST_ERROR]
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).name == file]
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    return f"{text[:LONGEST_ERROR]} (line {lines[-1]})" if lines else text[:LONGEST_ERROR]
