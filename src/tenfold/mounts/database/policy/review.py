"""Tell the operator what a policy comes to."""

from collections.abc import Iterator

from tenfold.mounts.database.policy import conditions
from tenfold.mounts.database.policy.rules import written
from tenfold.mounts.database.policy.sight import MASKED, Sight
from tenfold.mounts.database.tables import Table
from tenfold.text import one_line


def review(sight: Sight) -> Iterator[str]:
    shown = sight.shown
    tables = sorted(shown.tables.values(), key=written)
    lines = [f"{written(table)}: {'; '.join(_restrictions(table))}" for table in tables if table.cover]
    if whole := ", ".join(written(table) for table in tables if not table.cover):
        lines.append(f"every row and column of {whole}")
    if lines:
        yield "\n".join(["The agent sees:", *lines])

    by_reason: dict[str, list[str]] = {}
    for table, reason in sorted(shown.hidden.items()):
        by_reason.setdefault(reason, []).append(written(shown.stored[table]))
    if by_reason:
        yield "\n".join(["It does not see:", *(f"{', '.join(names)}: {why}" for why, names in by_reason.items())])
    if note := sight.scope_note(*tables):
        yield f"{note} To check as one of [users], pass --user NAME."
    if keys := [f"{written(shown.tables[table])}.{name}" for table, name in shown.secret_keys if table in shown.tables]:
        yield f'These keys are named like secrets, and are shown: {", ".join(keys)}. "hash" would keep their links.'


def _restrictions(table: Table) -> Iterator[str]:
    assert table.cover
    if scope := table.cover.scope:
        through = f"through {scope.link.target[1]}, " if scope.link else ""
        yield f"rows {through}where {one_line(conditions.root(scope).condition, 200)}"
    if table.cover.left_out:
        yield "not the rows of heirs that are hidden or have another scope"
    if table.cover.definition:
        yield f"computed from what it sees of {', '.join(map(written, table.cover.sources))}"
    elif table.cover.always_fenced:
        yield "whatever rows the view gives"
    for mask, word in MASKED.items():
        if names := [column.name for column in table.columns if column.mask == mask]:
            yield f"{', '.join(names)} {word}"
    if hidden := [name for name in table.stored_names if not table.column(name)]:
        yield f"not {', '.join(hidden)}"
