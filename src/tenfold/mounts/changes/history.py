"""/history: every version of a path that the reader may see, under the masks and scopes that hold now."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from tenfold.errors import TenfoldError
from tenfold.mounts.changes.database import VersionedDatabase
from tenfold.mounts.changes.documents import as_draft
from tenfold.mounts.changes.fields import locate
from tenfold.mounts.database.access import Access
from tenfold.mounts.database.backend import QueryError
from tenfold.mounts.database.rows import NoRow
from tenfold.mounts.database.tables import Table
from tenfold.mounts.pages import Page, Pages, Shelf
from tenfold.records import OPERATOR, Change, Content
from tenfold.store.ledger import Ledger, Owner
from tenfold.text import count, moment, visible
from tenfold.tree import paths
from tenfold.tree.mount import Context, Document, Item, User
from tenfold.tree.paths import TreePath

MOST_LISTED = 500
MOST_READ = 10_000


class History(Pages):
    """`scope_of` gives those of a user's attributes that any scope uses."""

    root: TreePath = ("history",)

    def __init__(
        self,
        ledger: Ledger,
        databases: Mapping[str, VersionedDatabase],
        scope_of: Callable[[Mapping[str, object]], object],
    ) -> None:
        self._ledger, self._databases, self._scope_of = ledger, databases, scope_of

    async def summary(self, context: Context) -> Item | None:
        has_any = await self._ledger.find(Change, owner=Owner(context.user.name), limit=1)
        return Item("/history/", "the versions of what was edited") if has_any else None

    async def shelf(self, context: Context, path: TreePath) -> Shelf:
        under = as_draft(path[1:])
        changes, more = await self._seen(context, under, MOST_LISTED)
        by_path: dict[TreePath, list[Change]] = {}
        for change in changes:
            own = paths.parse(change.path)
            by_path.setdefault((*path, *own[len(under) :]) if own[: len(under)] == under else path, []).append(change)
        pages = [
            Page(at, f"{count(len(each), 'version')}, the latest {each[0].state}", partial(_text, each))
            for at, each in by_path.items()
        ]
        return Shelf(pages, f"versions older than the newest {MOST_LISTED}" * more)

    async def read(self, context: Context, path: TreePath, line: int) -> Document:
        changes, more = await self._seen(context, as_draft(path[1:]), MOST_READ)
        if not changes:
            raise TenfoldError(f"{paths.show(path[1:])} has no versions that this user may see. List /history.")
        return Document(_text(changes) + f"\n[Only the newest {len(changes):,} are shown.]" * more)

    async def _seen(self, context: Context, under: TreePath, most: int) -> tuple[list[Change], bool]:
        """Newest first, and whether there are more. What is withheld counts towards nothing."""
        seen: list[Change] = []
        rows: dict[str, Mapping[str, object] | None] = {}
        accesses: dict[str, Access] = {}
        async for change in self._ledger.walk(Change, paths.show(under).rstrip("/")):
            if (database := self._databases.get(change.database or "")) and database.name not in accesses:
                accesses[database.name] = Access(database.backend, await database.catalog(), context)
            if shown := await self._as_seen(context, change, accesses.get(change.database or ""), rows):
                if len(seen) == most:
                    return seen, True
                seen.append(shown)
        return seen, False

    async def _as_seen(
        self, context: Context, change: Change, access: Access | None, rows: dict[str, Mapping[str, object] | None]
    ) -> Change | None:
        # What was never published may hold anything that its author could see, so it stays within their scope.
        is_alike = self._scope_of(change.attributes) == self._scope_of(context.user.attributes)
        is_own = is_alike and change.user == context.user.name
        if change.state != "published" and not (is_alike if change.kind == "field" else is_own):
            return None
        if change.kind == "document":
            return change
        if not access or not (table := _table(access, change)):
            return None
        segment = paths.parse(change.path)[len(table.path)]

        async def key_for(user: User) -> Mapping[str, object] | None:
            if (known := json.dumps([table.path, segment, self._scope_of(user.attributes)])) not in rows:
                rows[known] = None
                with suppress(NoRow, QueryError):
                    rows[known] = (await locate(replace(access, context=replace(context, user=user)), table, segment))[
                        1
                    ]
            return rows[known]

        if change.kind == "row" and any(column.mask != "none" for column in table.key):
            return None
        if not (change.kind == "row" and (is_alike or not table.is_scoped)):
            # The author too must still see the row, or it may be another's that has taken its key.
            for user in (context.user, User(change.user, change.attributes)):
                if {*change.key} != {column.name for column in table.key} or await key_for(user) != change.key:
                    return None
        if change.kind == "row":
            return replace(change, base=_unmasked(table, change.base), value=_unmasked(table, change.value))
        return change if (column := table.column(change.column or "")) and column.mask == "none" else None


def _table(access: Access, change: Change) -> Table | None:
    with suppress(KeyError):
        table = access.catalog[change.schema or "", change.table or ""]
        return table if paths.parse(change.path)[: len(table.path)] == table.path else None
    return None


def _unmasked(table: Table, row: Content) -> Content:
    if not isinstance(row, Mapping):
        return row
    return {column.name: row[column.name] for column in table.named(tuple(row)) if column.mask == "none"}


def _text(changes: Sequence[Change]) -> str:
    return "\n\n".join("\n".join([*heading(change), change.diff]) for change in changes)


def heading(change: Change) -> list[str]:
    made = [f"{moment(change.created)}, for {change.user or OPERATOR}"]
    made += (f"{name} {value}" for name in ("session", "model", "call") if (value := getattr(change, name)))
    lines = [f"## Change {change.id} to {change.path}: {change.state}", f"proposed: {', '.join(made)}"]
    lines += (f"{name}: change {value}" for name in ("replaces", "undoes") if (value := getattr(change, name)))
    for step in change.steps[1:]:
        if step.state == "superseded":
            lines.append(f"superseded: by change {step.note}")
        elif step.state != "publishing" or step is change.steps[-1]:
            by = f", by {step.by}" if step.by else ""
            lines.append(f"{step.state}: {moment(step.at)}{by}{f'. {step.note}' if step.note else ''}")
    return [*map(visible, lines)]
