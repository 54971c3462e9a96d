"""tenfold ask and tenfold chat."""

import asyncio
import json
import shlex
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, TextIO

import typer

from tenfold.errors import TenfoldError
from tenfold.hosts.cli import options
from tenfold.hosts.cli.doctor import describe_sandbox
from tenfold.hosts.cli.terminal import tame
from tenfold.runtime import Runtime
from tenfold.session import Answer, Session
from tenfold.tree import paths

FILES_SHOWN = 30
EXIT_CODES = {"done": 0, "failed": 1, "over_budget": 1, "waiting": 3, "interrupted": 130}


def ask(
    question: Annotated[str, typer.Argument(help="The question, in quotes.")],
    files: Annotated[
        list[Path] | None, typer.Option("--file", metavar="FILE", help="Put this in the workspace. It can be repeated.")
    ] = None,
    config: options.Config = None,
    db: options.Db = None,
    user: options.User = None,
    session: options.SessionId = None,
    model: options.Model = None,
    profile: options.Profile = None,
    as_json: options.Json = False,
) -> None:
    """Answer one question, showing each tool call."""
    runtime = Runtime(config, db, model, profile)
    answer_and_exit(runtime, Session(runtime, session, user, None), question, files=files or (), as_json=as_json)


def chat(
    config: options.Config = None,
    db: options.Db = None,
    user: options.User = None,
    session: options.SessionId = None,
    model: options.Model = None,
    profile: options.Profile = None,
) -> None:
    """Hold a conversation. Ctrl-C stops an answer, /resume carries it on, and Ctrl-D leaves."""
    with suppress(ImportError):
        import readline  # noqa: F401 (it gives `input` editing and history)

    runtime = Runtime(config, db, model, profile)
    conversation = Session(runtime, session, user, None)
    with options.running(runtime) as runner:
        print(
            f"{runtime.model.name}, session {conversation.id}. Ctrl-C stops an answer, Ctrl-D leaves.", file=sys.stderr
        )
        if "Bash" in runtime.profile.tools:
            print(tame(f"Workspace: {conversation.workspace}. Bash: {describe_sandbox(runtime)}."), file=sys.stderr)
        while (line := _read_line()) not in ("/exit", "/quit", "exit", "quit"):
            try:
                if line:
                    runner.run(_turn(runtime, conversation, None if line == "/resume" else line, resume="/resume"))
            except TenfoldError as error:
                print(tame(str(error)), file=sys.stderr)


def _read_line() -> str:
    try:
        return input("\n> " if sys.stdin.isatty() else "").strip()
    except KeyboardInterrupt:
        return ""
    except EOFError:
        print(file=sys.stderr)
        return "/exit"


def answer_and_exit(
    runtime: Runtime,
    session: Session,
    question: str | None,
    *,
    files: Sequence[Path] = (),
    as_json: bool = False,
    trace: TextIO | None = None,
) -> None:
    resume = f"tenfold sessions resume {session.id} {_source(runtime)}"
    with options.running(runtime) as runner:
        answer = runner.run(_turn(runtime, session, question, resume=resume, files=files, as_json=as_json, trace=trace))
    raise typer.Exit(EXIT_CODES[answer.status])


def _source(runtime: Runtime) -> str:
    """The options that name this config or database again, with no password."""
    given = {
        "--config": runtime.config_file,
        "--db": None if runtime.config_file or not runtime.databases else runtime.databases[0].address,
        "--model": runtime.config.model,
        "--profile": runtime.profile.name if "profile" in runtime.config.model_fields_set else None,
    }
    return shlex.join(word for option, value in given.items() if value for word in (option, str(value)))


async def _turn(
    runtime: Runtime,
    session: Session,
    question: str | None,
    *,
    resume: str,
    files: Sequence[Path] = (),
    as_json: bool = False,
    trace: TextIO | None = None,
) -> Answer:
    from tenfold.hosts.cli.display import Display, describe_usage, print_answer  # `tenfold tool` needs no rich

    loop, began = asyncio.get_running_loop(), time.monotonic()
    with suppress(NotImplementedError):  # on Windows, Ctrl-C cancels the task, which also resumes
        loop.add_signal_handler(signal.SIGINT, session.interrupt)
    try:
        with Display(trace or sys.stderr) as display:
            async with aclosing(session.stream(question and options.typed_text(question), files=files)) as events:
                async for event in events:
                    if isinstance(event, Answer):
                        answer = event
                    else:
                        display.show(event)
    finally:
        with suppress(NotImplementedError):
            loop.remove_signal_handler(signal.SIGINT)

    if as_json:
        print(json.dumps(asdict(answer), ensure_ascii=False))
    elif answer.text:
        print_answer(answer.text.strip())
    if answer.files and not as_json:
        real = [session.workspace.joinpath(*map(paths.decode, paths.parse(file)[1:])) for file in answer.files]
        more = [f"and {len(real) - FILES_SHOWN:,} more"] if len(real) > FILES_SHOWN else []
        print(tame("\n  ".join(["\nFiles:", *map(str, real[:FILES_SHOWN]), *more])), flush=True)
    if answer.status == "over_budget":
        display.note("A budget or the model's limit on length ran out, so this answer may be incomplete.", "yellow")
    elif answer.status != "done":
        display.note(answer.reason or "Interrupted.", "red" if answer.status == "failed" else "yellow")
        display.note(f"To carry on: {resume}", "")
    seconds = time.monotonic() - began
    display.note(f"{runtime.model_name} · {describe_usage(answer.usage)} · {seconds:.0f} s · session {answer.session}")
    return answer
