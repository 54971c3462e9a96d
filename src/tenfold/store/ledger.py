"""The record of runs and changes.

A step is added only after the step that its writer last saw, so of any number of processes that decide one proposal,
one wins. While a process carries one out, it is that proposal's holder. Whoever finds a holder gone records `unknown`.
"""

import json
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar

from tenfold.errors import TenfoldError
from tenfold.records import Change, Proposal, Run, Step
from tenfold.store import codec, holders
from tenfold.store.codec import P
from tenfold.store.sqlite import CHILD, FAMILY, Store, family
from tenfold.text import one_line
from tenfold.tree.mount import Context, User

T = TypeVar("T")

MOST_WAITING = 1000  # of each kind, for one user
WALKED_AT_ONCE = 100
STOPPED = "Its process ended before the outcome was recorded."


class Moved(TenfoldError):
    """Another process has added a step."""


class Busy(TenfoldError):
    """Another proposal on the same subject is being carried out."""


class Ledger:
    """`scope_of` gives those of a user's attributes that any scope uses.

    `on_waiting` is called after a notice is queued. With none, there are no notices.
    """

    def __init__(
        self, store: Store, locks: Path, prepare: Callable[[], None], scope_of: Callable[[Mapping[str, Any]], object]
    ) -> None:
        self.on_waiting: Callable[[], None] | None = None
        self.scope_of = scope_of
        self._store = store
        self._locks = locks
        self._prepare = prepare

    def is_alike(self, proposal: Proposal, user: User) -> bool:
        """Whether its author saw the rows that this user sees."""
        return self.scope_of(proposal.attributes) == self.scope_of(user.attributes)

    def is_own(self, proposal: Proposal, user: User) -> bool:
        """One name may serve several tenants."""
        return proposal.user == user.name and self.is_alike(proposal, user)

    def holding(self) -> AbstractContextManager[str]:
        self._prepare()
        return holders.holding(self._locks)

    async def add(self, proposal: P, subject: str, *, replaces: P | None = None, holder: str = "") -> P:
        """A session's user has one waiting proposal on a subject. For a run, that is given in place of a second."""
        is_news = bool(self.on_waiting) and proposal.state == "waiting" and not replaces and bool(proposal.session)

        def work(connection: sqlite3.Connection) -> P:
            kind, owner = type(proposal), json.dumps(proposal.user)
            waiting = "state = 'waiting' AND +owner = ?"
            others = _select(connection, kind, f"{waiting} AND {_ABOUT}", [owner, subject]) if proposal.session else []
            others = [each for each in others if each.session and self.is_own(each, author_of(proposal))]
            others = [each for each in others if not (replaces and each.id == replaces.id)]
            if others and kind is Change:
                raise Moved(f"Another session has just changed {subject}. Read it again.")
            if others and proposal.state == "waiting":
                return _link(connection, others[0], proposal.session, proposal.call)
            count = f"SELECT count(*) FROM proposals WHERE kind = ? AND {waiting}"
            if replaces:
                _advance(connection, replaces, [Step("superseded", note=proposal.id)], "")
            elif not holder and connection.execute(count, (kind.__name__, owner)).fetchone()[0] >= MOST_WAITING:
                raise TenfoldError(
                    f"{MOST_WAITING:,} of this user's {kind.__name__.lower()}s are waiting already, which is the "
                    "limit. Tell the user that a person must decide some first."
                )
            row = (proposal.id, kind.__name__, owner, proposal.state, holder, codec.dump(proposal))
            number = connection.execute("INSERT INTO proposals VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
            connection.execute("INSERT INTO subjects VALUES (?, ?)", (subject, number))
            steps = ((number, position, codec.dump(step)) for position, step in enumerate(proposal.steps))
            connection.executemany("INSERT INTO steps VALUES (?, ?, ?)", steps)
            if is_news:
                connection.execute("INSERT INTO notices VALUES (?, 0)", (number,))
            return _link(connection, proposal, proposal.session, proposal.call)

        added = await self._write(work)
        if is_news and self.on_waiting:
            self.on_waiting()
        return added

    async def advance(self, proposal: P, *steps: Step, holder: str = "", alone_on: str = "") -> P:
        """Raises Moved, or Busy if any other proposal on the subject `alone_on` has a holder."""

        def work(connection: sqlite3.Connection) -> P:
            held = f"SELECT holder FROM proposals WHERE holder <> '' AND id <> ? AND {_ABOUT}"
            if any(holders.is_held(name) for (name,) in connection.execute(held, (proposal.id, alone_on))):
                raise Busy(f"Another change to {alone_on} is being published. Try again.")
            return _advance(connection, proposal, steps, holder)

        return await self._write(work)

    async def get(self, kind: type[P], id: str) -> P:
        if found := await self._read(kind, "id = ?", [id if id.isascii() else ""]):
            return found[0]
        raise TenfoldError(f"No {kind.__name__.lower()} {one_line(id, 60)}.")

    async def find(
        self,
        kind: type[P],
        *,
        owner: User | None = None,
        states: Sequence[str] = (),
        under: str | None = None,
        limit: int | None = None,
    ) -> list[P]:
        """Newest first. `owner` goes by name alone. `under` is a subject, and takes in the paths below it."""
        conditions: list[tuple[str, Sequence[Any]]] = [("TRUE", [])]
        if owner:
            conditions.append((f"{'+' * bool(states)}owner = ?", [json.dumps(owner.name)]))  # + leaves its index unused
        if states:  # one with a holder may turn out to be `unknown`
            stored = [*states, *("running", "publishing") * ("unknown" in states)]
            conditions.append((f"state IN ({', '.join('?' * len(stored))})", stored))
        if under is not None:
            conditions.append((_UNDER, _below(under)))
        where = " AND ".join(condition for condition, _ in conditions)
        found = await self._read(kind, where, [value for _, values in conditions for value in values], limit)
        return [each for each in found if not states or each.state in states]

    async def own(
        self, kind: type[P], user: User, states: Sequence[str] = (), under: str | None = None, limit: int | None = None
    ) -> list[P]:
        found = await self.find(kind, owner=user, states=states, under=under, limit=limit)
        return [each for each in found if self.is_own(each, user)]

    async def walk(self, kind: type[P], under: str) -> AsyncIterator[P]:
        """Like `find`, with only a few in memory at a time."""
        where, values = (_UNDER, _below(under)) if under else ("TRUE", [])
        where, before = f"{where} AND number < coalesce((SELECT number FROM proposals WHERE id = ?), 1 << 62)", ""
        while found := await self._read(kind, where, [*values, before], WALKED_AT_ONCE):
            for proposal in found:
                yield proposal
            before = found[-1].id

    async def made_by(self, kind: type[P], context: Context) -> P | None:
        """What this same call led to, if it is being made again."""
        if not context.call:
            return None
        called = "number IN (SELECT proposal FROM calls WHERE session = ? AND call = ?)"
        found = await self._read(kind, called, [context.session, context.call])
        return found[0] if found else None

    async def waiting_for(self, kind: type[P], session: str) -> tuple[str, ...]:
        """With its subagents', in the order in which their calls last asked for them."""
        select = f"SELECT id FROM calls JOIN proposals ON number = proposal WHERE {FAMILY} AND kind = ?"
        select += " AND state = 'waiting' GROUP BY id ORDER BY max(calls.rowid)"
        values = (*family(session), kind.__name__)
        rows = await self._store.run(lambda each: each.execute(select, values).fetchall())
        return tuple(id for (id,) in rows)

    async def sessions_held_up_by(self, run: Run) -> list[str]:
        select = (
            "SELECT DISTINCT session FROM calls JOIN sessions ON sessions.id = session"
            " JOIN proposals ON number = proposal WHERE proposals.id = ? AND status = 'waiting'"
        )
        rows = await self._store.run(lambda each: each.execute(select, (run.id,)).fetchall())
        return [*dict.fromkeys(id.partition(CHILD)[0] for (id,) in rows)]

    async def take_notice(self, lease_seconds: float) -> Run | Change | None:
        """One that is due. Unless it is dropped, it is due again after the lease."""

        def work(connection: sqlite3.Connection) -> Run | Change | None:
            due = connection.execute("SELECT min(proposal) FROM notices WHERE due <= ?", (time.time(),)).fetchone()
            connection.execute("UPDATE notices SET due = ? WHERE proposal = ?", (time.time() + lease_seconds, *due))
            found: list[Run | Change] = [*_select(connection, Run, "number = ?", due)]
            return next(iter(found or _select(connection, Change, "number = ?", due)), None)

        return await self._write(work)

    async def drop_notice(self, id: str) -> None:
        delete = "DELETE FROM notices WHERE proposal = (SELECT number FROM proposals WHERE id = ?)"
        await self._write(lambda connection: connection.execute(delete, (id,)).close())

    async def _read(self, kind: type[P], where: str, values: Sequence[Any], limit: int | None = None) -> list[P]:
        def work(connection: sqlite3.Connection) -> list[tuple[P, str]]:
            with connection:
                connection.execute("BEGIN")
                return _with_holders(connection, kind, where, values, limit)

        found = []
        for proposal, holder in await self._store.run(work) if self._store.file.exists() else ():
            if holder and not holders.is_held(holder):
                try:
                    stopped = Step("unknown", note=STOPPED, written=proposal.steps[-1].written)
                    proposal = await self.advance(proposal, stopped)
                except Moved:
                    proposal = await self.get(kind, proposal.id)
            found.append(proposal)
        return found

    async def _write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def durably(connection: sqlite3.Connection) -> T:
            connection.execute("PRAGMA synchronous = FULL")  # an effect may follow, so it must survive a power cut
            try:
                with connection:
                    connection.execute("BEGIN IMMEDIATE")
                    return work(connection)
            finally:
                connection.execute("PRAGMA synchronous = NORMAL")

        self._prepare()
        return await self._store.run(durably)


def undecided(proposal: P) -> P:
    if proposal.state == "waiting":
        return proposal
    name = f"{type(proposal).__name__} {proposal.id}"
    by = f", on the decision of {proposal.decided_by}" if proposal.decided_by else ""
    raise TenfoldError(f"{name} is not waiting, so nothing was done. Its state is {proposal.state}{by}.")


_ABOUT = "number IN (SELECT proposal FROM subjects WHERE subject = ?)"
_UNDER = "number IN (SELECT proposal FROM subjects WHERE subject = ? OR (subject > ? AND subject < ?))"


def _below(path: str) -> list[str]:
    return [path, f"{path}/", f"{path}0"]  # 0 comes right after /


def _select(connection: sqlite3.Connection, kind: type[P], where: str, values: Sequence[Any]) -> list[P]:
    return [proposal for proposal, _ in _with_holders(connection, kind, where, values, None)]


def _with_holders(
    connection: sqlite3.Connection, kind: type[P], where: str, values: Sequence[Any], limit: int | None
) -> list[tuple[P, str]]:
    table = "proposals NOT INDEXED" if "number IN" in where else "proposals"  # or it would go through all of the kind
    select = f"SELECT number, holder, body FROM {table} WHERE kind = ? AND {where} ORDER BY number DESC LIMIT ?"
    steps = "SELECT body FROM steps WHERE proposal = ? ORDER BY position"
    return [
        (codec.load(kind, body, [step for (step,) in connection.execute(steps, (number,))]), holder)
        for number, holder, body in connection.execute(select, (kind.__name__, *values, limit or -1)).fetchall()
    ]


def _advance(connection: sqlite3.Connection, proposal: P, steps: Sequence[Step], holder: str) -> P:
    update = "UPDATE proposals SET state = ?, holder = ? WHERE id = ? RETURNING number"
    [(number,)] = connection.execute(update, (steps[-1].state, holder, proposal.id)).fetchall()
    try:
        rows = ((number, position, codec.dump(step)) for position, step in enumerate(steps, len(proposal.steps)))
        connection.executemany("INSERT INTO steps VALUES (?, ?, ?)", rows)
    except sqlite3.IntegrityError:
        raise Moved(f"{type(proposal).__name__} {proposal.id} was decided or changed just now. Look again.") from None
    if steps[-1].state == "published" and steps[-1].written:
        connection.execute("INSERT OR IGNORE INTO subjects VALUES (?, ?)", (steps[-1].written.path, number))
        for undone in _select(connection, Change, "id = ?", [getattr(proposal, "undoes", None)]):
            _advance(connection, undone, [Step("undone", proposal.decided_by or "", proposal.steps[0].note)], "")
    return _select(connection, type(proposal), "number = ?", [number])[0]


def _link(connection: sqlite3.Connection, proposal: P, session: str | None, call: str | None) -> P:
    if call:
        link = "INSERT INTO calls SELECT ?, ?, number FROM proposals WHERE id = ?"
        connection.execute(link, (session, call, proposal.id))
    return proposal


def author_of(proposal: Proposal) -> User:
    return User(proposal.user, proposal.attributes)


def origin(context: Context) -> dict[str, Any]:
    """The fields that say where a proposal came from."""
    user, attributes = context.user.name, dict(context.user.attributes)
    return dict(user=user, attributes=attributes, session=context.session, model=context.model, call=context.call)
