"""The process in which the operator's code is imported and run, so that nothing it does can break Tenfold's.

It reads lines of JSON and writes lines of JSON. Either it describes files, a line for each, or it checks one
workflow's arguments and then, if it is sent a run, calls it. It dies when its input is closed.
"""

import asyncio
import importlib
import importlib.util
import inspect
import json
import os
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any, BinaryIO

import pydantic_core

from tenfold.actions import MARK, Marked
from tenfold.errors import TenfoldError
from tenfold.mounts.workflows.signature import Signature
from tenfold.records import Run
from tenfold.store import codec

PACKAGE = "tenfold_workflows"  # so that a file called email.py hides no other module
LONGEST_ERROR = 4000


def main() -> None:
    # The protocol keeps the pipes to itself. What a workflow prints goes where errors go.
    requests, answers = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, lines), daemon=True).start()

    request = json.loads(lines.get())
    package = sys.modules[PACKAGE] = importlib.util.module_from_spec(ModuleSpec(PACKAGE, None, is_package=True))
    package.__path__.append(request["folder"])
    sys.dont_write_bytecode = True  # a cached one is trusted by size and second, and may not be the code as it stands
    if "files" in request:
        for file in request["files"]:
            _send(answers, _describe(file))
    elif signature := _check(request, answers):
        body, steps = json.loads(lines.get())
        _run(signature, codec.load(Run, body, steps), answers)


def _listen(requests: BinaryIO, lines: queue.SimpleQueue[bytes]) -> None:
    pending = b""
    while data := requests.read(1 << 16):
        *whole, pending = (pending + data).split(b"\n")
        for line in whole:
            lines.put(line)
    os.killpg(0, signal.SIGKILL)


def _send(answers: BinaryIO, message: dict[str, Any], data: bytes = b"") -> None:
    answers.write(json.dumps(message).encode() + b"\n")
    answers.write(data)
    answers.flush()


def _marked(file: str) -> Iterator[tuple[str, Callable[..., Any]]]:
    name = f"{PACKAGE}.{Path(file).stem}"
    folder = Path(sys.modules[PACKAGE].__path__[0])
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
    workflows, problems = [], []
    try:
        for name, function in _marked(file):
            try:
                marked, about = getattr(function, MARK), inspect.getdoc(function) or ""
                described = dict(about=about, risk=marked.risk, timeout=marked.timeout)
                workflows.append(dict(function=name, schema=Signature(function).schema, **described))
            except Exception as error:
                problems.append(f"{name}: {_cause(error, file)}")
    except BaseException as error:
        problems.append(_cause(error, file))
    return {"workflows": workflows, "problems": problems}


def _check(request: dict[str, Any], answers: BinaryIO) -> Signature | None:
    try:
        signature = Signature(dict(_marked(request["file"]))[request["function"]])
    except BaseException as error:
        _send(answers, {"problem": _cause(error, request["file"])})
        return None
    try:
        _send(answers, {"arguments": signature.check(request["arguments"])})
    except Exception as error:
        _send(answers, {"refusal": _cause(error, "")})
        return None
    return signature


def _run(signature: Signature, run: Run, answers: BinaryIO) -> None:
    async def awaited(result: Awaitable[Any]) -> Any:
        return await result

    try:
        result = signature.call(run)
        result = asyncio.run(awaited(result)) if inspect.isawaitable(result) else result
        message, data = {}, _as_bytes(result)
    except BaseException as error:
        trace = "".join(traceback.format_exception(error.with_traceback(_in_their_code(error))))
        message, data = {"error": _cause(error, ""), "trace": trace[-4 * LONGEST_ERROR :]}, b""
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    _send(answers, message | {"size": len(data)}, data)


def _as_bytes(result: Any) -> bytes:
    """The work is done by now, so a result that cannot be written is no failure."""
    if result is None or isinstance(result, bytes):
        return result or b""
    try:
        if not isinstance(result, str):
            return pydantic_core.to_json(result, fallback=str, inf_nan_mode="strings")
    except Exception:
        with suppress(Exception):
            result = repr(result)
    return (result if isinstance(result, str) else object.__repr__(result)).encode(errors="backslashreplace")


def _in_their_code(error: BaseException) -> Any:
    trace = error.__traceback__
    while trace and not trace.tb_frame.f_globals.get("__name__", "").startswith(PACKAGE):
        trace = trace.tb_next
    return trace


def _cause(error: BaseException, file: str) -> str:
    if isinstance(error, TenfoldError):
        return str(error)[:LONGEST_ERROR]
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).name == file]
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    return f"{text[:LONGEST_ERROR]} (line {lines[-1]})" if lines else text[:LONGEST_ERROR]
