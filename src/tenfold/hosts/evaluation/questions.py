"""A file of questions, as JSON lines or as a table saved from a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from tenfold.decoding import encoding_of
from tenfold.errors import ConfigError
from tenfold.hosts.evaluation.scoring import meanings
from tenfold.text import one_line

LARGEST_FILE = 20_000_000
MOST_QUESTIONS = 10_000
TITLE_ROWS = 20

_TOTAL = re.compile(
    r"(?i)((grand |sub)?totals?|sum|summe|gesamt(summe|ergebnis)?|total général|[合总總小][计計])[:：]?"
)

_Row = tuple[int, Mapping[str, object]]


@dataclass(frozen=True, slots=True)
class Question:
    """A question, whose right answer has every value of `expect` and of the result of `sql`."""

    line: int
    text: str
    sql: str
    expect: tuple[str, ...]
    kind: str
    database: str
    user: str


def read_questions(file: Path) -> list[Question]:
    try:
        with file.open("rb") as opened:
            data = opened.read(LARGEST_FILE + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read {file}: {error.strerror}.") from None
    if len(data) > LARGEST_FILE:
        raise ConfigError(f"{file} is over the limit of {LARGEST_FILE:,} bytes.")
    if not (encoding := encoding_of(data)):
        raise ConfigError(f"{file} is not text. Save it as CSV or as JSON lines.")
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding.name).read().removeprefix("\ufeff")
        is_json = file.suffix.startswith(".json") or text.lstrip().startswith(("{", "["))
        rows = _json_rows(text) if is_json else _table_rows(text)
        questions = [_question(line, row) for line, row in rows]
    except (ValueError, csv.Error) as error:
        raise ConfigError(f"In {file}, {error}.") from None
    if not 0 < len(questions) <= MOST_QUESTIONS:
        raise ConfigError(f"{file} has {len(questions):,} questions, and must have 1 to {MOST_QUESTIONS:,}.")
    return questions


def _json_rows(text: str) -> Iterator[_Row]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            row = json.loads(line, parse_float=str, parse_int=str) if line.strip() else {}
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise ValueError(f"line {number} is not a JSON object. Write each question on a line of its own")
        if row:
            yield number, row


def _table_rows(text: str) -> Iterator[_Row]:
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for _, cells in zip(range(TITLE_ROWS), reader, strict=False):
            if "question" in (header := [cell.strip().lower() for cell in cells]) and {"sql", "expect"} & {*header}:
                for row in reader:
                    if any(map(str.strip, row[len(header) :])):
                        raise ValueError(f"line {reader.line_num} has more cells than the header. Quote its text")
                    if any(map(str.strip, row)) and not _is_totals_row(named := dict(zip(header, row, strict=False))):
                        yield reader.line_num, named
                return
    if text.strip():
        raise ValueError("no row is a header with the column `question`, and `sql` or `expect`")


def _is_totals_row(row: Mapping[str, str]) -> bool:
    """Tell whether a spreadsheet added the row: it has a label such as Total in place of a question, and no query."""
    label = row.get("question", "").strip() or next(filter(str.strip, row.values())).strip()
    return bool(_TOTAL.fullmatch(label)) and not re.search(r"[^\W\d]", row.get("sql", ""))


def _question(line: int, row: Mapping[str, object]) -> Question:
    def text(name: str, value: object) -> str:
        if not isinstance(value, str | None):
            raise ValueError(f"`{name}` on line {line} must be text")
        return (value or "").strip()

    given = row.get("expect")
    values = given if isinstance(given, list) else text("expect", given).split("\n")
    expect = tuple(filter(None, (text("expect", each) for each in values)))
    asked, sql, kind, database, user = (text(name, row.get(name)) for name in "question sql kind database user".split())
    if not (asked and (sql or expect)):
        raise ValueError(f"line {line} needs a `question`, and `sql` or `expect`")
    for value in expect:
        if len(possible := meanings(value)) > 1:
            raise ValueError(
                f"`expect` on line {line} is {one_line(value, 80)}, an ambiguous date: it may mean "
                f"{' or '.join(one_line(each, 80) for each in possible)}. Write it as YYYY-MM-DD, or with the month's "
                "name and the whole year. If it is no date, select it in `sql`"
            )
    return Question(line, asked, sql, expect, kind, database, user)
