"""tenfold changes: list, show, publish, reject and rollback."""

from typing import Annotated

import typer

from tenfold import Tenfold
from tenfold.app.internals import Internals
from tenfold.hosts.cli import options, review
from tenfold.mounts.history import heading
from tenfold.proposals.changes.dependencies import publish_first
from tenfold.proposals.records import OPERATOR, Change
from tenfold.text import visible

cli = typer.Typer(no_args_is_help=True, help="Review, publish and undo the changes that the agent has proposed.")

Id = Annotated[str, typer.Argument(metavar="ID", help="From `tenfold changes list`.")]


@cli.command("list")
def list_changes(
    state: review.State = None,
    limit: review.Limit = review.DEFAULT_LIMIT,
    config: options.Config = None,
    db: options.Db = None,
    user: review.Author = None,
    profile: options.Profile = None,
    as_json: options.Json = False,
) -> None:
    """List changes, those that wait first."""
    app = Tenfold(config, db=db, profile=profile)
    found = options.run_once(app, review.newest(app.changes, state, user, limit))
    review.print_list(found, "changes", _title, as_json=as_json)


@cli.command()
def show(
    id: Id,
    config: options.Config = None,
    db: options.Db = None,
    profile: options.Profile = None,
    as_json: options.Json = False,
) -> None:
    """Show a change as a diff, with where it came from and what became of it."""
    app = Tenfold(config, db=db, profile=profile)
    change = options.run_once(app, app.changes.get(id))
    if as_json:
        review.print_json(change)
        return
    from tenfold.hosts.cli.diff import print_diff

    title, *lines = heading(change)
    lines += (f"cause: {visible(step.detail)}" for step in change.steps if step.detail)
    lines += options.run_once(app, _warnings(app, change))
    print_diff(title.removeprefix("## "), lines, change.diff)


@cli.command()
def publish(
    id: Id,
    config: options.Config = None,
    db: options.Db = None,
    user: review.Decider = OPERATOR,
    profile: options.Profile = None,
    as_json: options.Json = False,
) -> None:
    """Write a change to its source, if that still holds what the change was based on."""
    app = Tenfold(config, db=db, profile=profile)
    change = options.run_once(app, app.changes.publish(id, by=options.as_utf8(user)))
    _report(change, f"Published {_where(change)}.", as_json=as_json)


@cli.command()
def reject(
    id: Id,
    reason: review.Reason = "",
    config: options.Config = None,
    db: options.Db = None,
    user: review.Decider = OPERATOR,
    profile: options.Profile = None,
    as_json: options.Json = False,
) -> None:
    """Reject a change. It stays in the history."""
    app = Tenfold(config, db=db, profile=profile)
    rejecting = app.changes.reject(id, options.as_utf8(reason), by=options.as_utf8(user))
    change = options.run_once(app, rejecting)
    _report(change, f"Rejected the change to {change.path}.", as_json=as_json)


@cli.command()
def rollback(
    id: Id,
    reason: review.Reason = "",
    config: options.Config = None,
    db: options.Db = None,
    user: review.Decider = OPERATOR,
    profile: options.Profile = None,
    as_json: options.Json = False,
) -> None:
    """Publish a new version that undoes a change, if the source still holds what that change wrote."""
    app = Tenfold(config, db=db, profile=profile)
    change = options.run_once(app, app.changes.rollback(id, options.as_utf8(reason), by=options.as_utf8(user)))
    _report(change, f"Rolled back {_where(change)}, as change {change.id}.", as_json=as_json)


async def _warnings(app: Tenfold, change: Change) -> list[str]:
    """Give what a person should know before they publish the change."""
    destinations = Internals(app).destinations
    if await destinations.is_outdated(change, beyond_scope=True):
        lines = ["The source has changed since, so publishing it would be a conflict."]
    else:
        first = await destinations.waits_for(change)
        lines = [visible(publish_first(first))] if first else []
    if (change.kind, change.state) == ("document", "waiting"):
        lines.append("Once it is published, every user can read it.")
    if (change.kind, change.state) == ("definition", "waiting"):
        lines.append("Once it is published, it guides the agent for every user, of every tenant.")
    return lines


def _title(change: Change) -> str:
    if change.undoes:
        return f"{change.path} (undoes {change.undoes})"
    is_new = change.kind != "field" and change.base is None
    return f"{change.path} (new {change.kind})" if is_new else change.path


def _where(change: Change) -> str:
    return change.path.replace("/drafts/", "/docs/published/", 1) if change.kind == "document" else change.path


def _report(change: Change, text: str, *, as_json: bool) -> None:
    if as_json:
        review.print_json(change)
    else:
        print(visible(f"{text} {change.steps[-1].note}".rstrip() if change.state == "published" else text))
