"""tenfold eval: score a model on a file of questions."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tenfold import Tenfold
from tenfold.app.internals import Internals
from tenfold.config.loading import load
from tenfold.engine import Progress
from tenfold.errors import ConfigError, TenfoldError
from tenfold.hosts.cli import options
from tenfold.hosts.cli.terminal import escaped
from tenfold.text import count, one_line

if TYPE_CHECKING:
    from tenfold.hosts.evaluation.results import Attempt

_HEADER = (
    *("surface", "kind", "right", "calls", "failed calls", "tokens in", "tokens out", "seconds"),
    *("unseen citations", "unsupported figures"),
)


def evaluate(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="JSON lines or CSV, with question and sql or expect.")],
    surfaces: Annotated[
        list[str] | None,
        typer.Option("--surface", metavar="NAME", help="tenfold (the default), sql or generated. It can be repeated."),
    ] = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: NAME.results.jsonl beside it.")] = None,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="Questions at once. The local model takes one.")] = 4,
    no_definitions: Annotated[
        bool, typer.Option("--no-definitions", help="Give the model no definitions, notes, values or dbt descriptions.")
    ] = False,
    config: options.Config = None,
    db: options.Db = None,
    user: options.User = None,
    model: options.Model = None,
    profile: options.Profile = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on your own questions. If it is stopped, the same command goes on."""
    from tenfold.hosts.cli.display import Display
    from tenfold.hosts.evaluation.questions import read_questions
    from tenfold.hosts.evaluation.results import Results, summary
    from tenfold.hosts.evaluation.running import Evaluation
    from tenfold.hosts.evaluation.surfaces import SURFACES

    def report(event: "Attempt | Progress") -> None:
        if not isinstance(event, Progress):
            display.note(_verdict(event), "dim" if event.is_right else "yellow")
        elif sys.stderr.isatty() or not event.total:
            display.show(event)

    if unknown := {*(surfaces or ())} - {*SURFACES}:
        raise ConfigError(f"There is no surface {unknown.pop()!r}. They are {', '.join(SURFACES)}.")
    questions, loaded = read_questions(file), load(config, db, model, profile)
    # A question's `sql` may use a definition, so it runs under the whole config.
    with options.running(app := Tenfold(loaded)) as runner:
        expected = runner.run(Evaluation(Internals(app), user, report).references(questions))
    internals = Internals(app := Tenfold(loaded.without_definitions() if no_definitions else loaded))
    evaluation, attempts = Evaluation(internals, user, report), []
    with options.running(app) as runner, Display(sys.stderr) as display:
        ending = "no-definitions.results.jsonl" if no_definitions else "results.jsonl"
        results = Results(output or file.with_name(f"{file.stem}.{ending}"))
        jobs = 1 if internals.model_slot.name.startswith("local:") else jobs
        for surface in dict.fromkeys(surfaces or SURFACES[:1]):
            attempts += runner.run(evaluation.run(surface, expected, results, jobs))
    print(json.dumps(summary(attempts), ensure_ascii=False) if as_json else escaped(_table(summary(attempts))))
    display.note(
        f"{internals.model_slot.name}. Costs are means for a question. Each answer and call is in {results.file}."
    )
    if failed := [each for each in attempts if each.status == "failed"]:
        raise TenfoldError(
            f"{count(len(failed), 'question')} had no answer. Run this again for those. {failed[0].reason}"
        )


def _verdict(attempt: "Attempt") -> str:
    about = f"{attempt.surface}, line {attempt.line}: {one_line(attempt.question, 80)}"
    for what, names in (("cites, unseen:", attempt.unseen), ("gives, from no result:", attempt.unsupported)):
        about += f"\n       it {what} {one_line('; '.join(names), 100)}" if names else ""
    if attempt.is_right:
        return f"right  {about}"
    if attempt.status == "failed":
        return f"FAIL   {about}\n       {attempt.reason}"
    return f"wrong  {about}\n       it lacks {one_line(', '.join(attempt.missing), 100)}"


def _table(rows: Sequence[dict[str, Any]]) -> str:
    written = (
        "{surface}\t{kind}\t{right} of {questions} ({accuracy:.0%})\t{calls:.1f}\t{failed_calls:.1f}"
        "\t{input_tokens:,.0f}\t{output_tokens:,.0f}\t{seconds:.1f}\t{unseen_citations:,}\t{unsupported_figures:,}"
    )
    cells = [_HEADER, *(written.format(**row | {"kind": one_line(row["kind"], 30)}).split("\t") for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)
