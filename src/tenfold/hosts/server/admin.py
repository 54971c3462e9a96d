"""What an admin manages: users, sources and the agent's instructions. And how it is being used."""

import asyncio
import json
import socket
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from pydantic import BaseModel, Field, JsonValue, computed_field

from tenfold.config import SourceConfig
from tenfold.hosts.jobs import telemetry
from tenfold.hosts.jobs.jobs import is_sync_due
from tenfold.hosts.server.caller import Admin, Body, Caller, missing
from tenfold.hosts.server.files import BYTES, FileName, received
from tenfold.mounts.database.address import without_password
from tenfold.records import new_id
from tenfold.runtime import DAY
from tenfold.store.accounts import NAME, REMOVED, Account, Role
from tenfold.web.addresses import may_reach, parse_url, private

routes = APIRouter(prefix="/api", tags=["admin"])

Name = Annotated[str, Path(pattern=f"^{NAME}$")]
Patterns = Annotated[
    list[Annotated[str, Field(pattern=r"^[^\x00{}]{1,200}$")]], Field(default_factory=list, max_length=50)
]


class Rights(Body):
    role: Role = "member"
    attributes: dict[str, JsonValue] = Field(default={})


class UserView(BaseModel):
    """The attributes of one who is `in_config` are the config's."""

    name: str
    role: str
    attributes: dict[str, Any]
    in_config: bool

    @computed_field
    def attributes_json(self) -> str:
        """For a browser, which would round a long number."""
        return json.dumps(self.attributes, ensure_ascii=False)


class Secret(BaseModel):
    token: str


class NewSource(Body):
    """A folder on the server, and a source that needs a secret, can be named only in the config."""

    kind: Literal["git", "site", "youtube"]
    url: Annotated[str, Field(pattern=r"^https?://[!-.0-~][!-~]*$", max_length=2000)]
    include: Patterns
    exclude: Patterns


class SourceView(BaseModel):
    name: str
    kind: str
    url: str
    in_config: bool
    files: int
    error: str
    skipped: dict[str, str]


class Sources(BaseModel):
    sources: list[SourceView]
    is_syncing: bool
    synced: float | None
    error: str


class Instructions(Body):
    text: Annotated[str, Field(max_length=20_000)]


class Usage(BaseModel):
    users: list[dict[str, Any]]
    errors: list[dict[str, Any]]
    feedback: list[dict[str, Any]]


@routes.get("/users")
async def list_users(caller: Admin) -> list[UserView]:
    accounts, config = caller.runtime.accounts, caller.runtime.config
    names = sorted({*(each.name for each in await accounts.list()), *config.users, *config.tokens})
    found = filter(None, [await accounts.admit(name) for name in names if not name.startswith("bot:")])
    return [_user_view(caller, account) for account in found]


def _user_view(caller: Caller, account: Account) -> UserView:
    own = caller.runtime.config.users.get(account.name)
    attributes = {**account.attributes} if own is None else own
    return UserView(name=account.name, role=account.role, attributes=attributes, in_config=own is not None)


@routes.put("/users/{name}")
async def put_user(caller: Admin, name: Name, rights: Rights) -> UserView:
    """Add one, or set their rights."""
    if name == caller.name and rights.role != "admin":
        raise HTTPException(409, "Only another admin can take your own role away.")
    await caller.runtime.accounts.put(account := Account(name, rights.role, rights.attributes))
    return _user_view(caller, account)


@routes.delete("/users/{name}", status_code=204)
async def remove_user(caller: Admin, name: Name) -> None:
    """They can no longer log in. Their sessions and files stay."""
    if name == caller.name:
        raise HTTPException(409, "Only another admin can remove you.")
    await caller.runtime.accounts.put(Account(name, REMOVED))


@routes.post("/users/{name}/{kind}")
async def issue(caller: Admin, name: Name, kind: Literal["link", "token"]) -> Secret:
    """A link's token logs a browser in once, within a day. A new `token` for programs ends all their other logins."""
    if name not in (each.name for each in await list_users(caller)):
        raise missing("user")
    if kind == "token" and name in caller.runtime.config.tokens:
        raise HTTPException(409, "Their token is in the config, and a new one would not end it. Change it there.")
    telemetry.event("login issued", kind=kind, user=name, by=caller.name)
    return Secret(token=await caller.runtime.accounts.issue(name, "link" if kind == "link" else "api"))


@routes.get("/sources")
async def list_sources(caller: Admin) -> Sources:
    runtime, views = caller.runtime, []
    errors = {each["id"]: each["error"] for each in await runtime.settings.get("sync outcomes", [])}
    with runtime.knowledge.snapshots.reading() as snapshot:
        for name, source in sorted(runtime.knowledge.sources().items()):
            entries, in_config = snapshot.sources.get(name, {}) if snapshot else {}, name in runtime.config.sources
            kind = next((each for each in ("git", "site", "youtube") if getattr(source, each)), "")
            view = SourceView(
                name=name,
                kind=kind or ("folder" if in_config else "upload"),
                url=without_password(getattr(source, kind)) if kind else "",
                in_config=in_config,
                files=sum(bool(each.file) for each in entries.values()),
                error=errors.pop(name, ""),
                skipped=dict([(key, each.problem) for key, each in entries.items() if each.problem][:100]),
            )
            views.append(view)
    synced, error = (await runtime.settings.get("sync done", {})).get("at"), errors.get("") or errors.get("(embedder)")
    return Sources(sources=views, is_syncing=await is_sync_due(runtime), synced=synced, error=error or "")


@routes.put("/sources/{name}", status_code=204)
async def add_source(caller: Admin, name: Name, source: NewSource) -> None:
    host, allowed = parse_url(source.url).host, caller.runtime.config.web.allow_private
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise HTTPException(400, f"There is no host {host}.") from None
    if not all(may_reach(host, str(each[4][0]), allowed) for each in found):
        raise private(host)
    fields = {source.kind: source.url, "include": source.include, "exclude": source.exclude}
    caller.runtime.knowledge.add(name, SourceConfig.model_validate({key: each for key, each in fields.items() if each}))
    await sync(caller)


@routes.put("/sources/{source}/files", status_code=204, openapi_extra=BYTES)
async def upload_to_source(caller: Admin, source: Name, name: FileName, request: Request) -> None:
    """It replaces any of its name, and every user can read it."""
    async with received(request, name) as file:
        await asyncio.to_thread(caller.runtime.knowledge.upload, source, [file])
    await sync(caller)


@routes.delete("/sources/{name}", status_code=204)
async def remove_source(caller: Admin, name: Name) -> None:
    await asyncio.to_thread(caller.runtime.knowledge.remove, name)
    await sync(caller)


@routes.post("/sync", status_code=202, response_class=Response)
async def sync(caller: Admin) -> None:
    await caller.runtime.settings.put("sync asked", new_id())
    caller.service.nudge.set()


@routes.get("/instructions")
async def get_instructions(caller: Admin) -> Instructions:
    runtime = caller.runtime
    return Instructions.model_construct(
        text=runtime.config.instructions or await runtime.settings.get("instructions", "")
    )


@routes.put("/instructions", status_code=204)
async def put_instructions(caller: Admin, instructions: Instructions) -> None:
    """They join the prompt of each new session."""
    if caller.runtime.config.instructions:
        raise HTTPException(409, "The instructions are set in the config, which wins. Change them there.")
    await caller.runtime.settings.put("instructions", instructions.text)


@routes.get("/usage")
async def usage(caller: Admin, days: Annotated[int, Query(ge=1, le=3650)] = 30) -> Usage:
    log, seconds = caller.runtime.usage, days * DAY
    return Usage(
        users=await log.by_user(seconds), errors=await log.errors(seconds), feedback=await log.feedback(seconds)
    )
