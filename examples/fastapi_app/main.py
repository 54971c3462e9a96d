"""The routes. The tenant always comes from the login, and never from the request."""

import logging
from collections.abc import Sequence
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Body, Depends, FastAPI, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from tenfold import Conflict, Run, Session, TenfoldError

from assistant import assistant
from shop import User, find_user

logger = logging.getLogger(__name__)


@asynccontextmanager
async def lifespan(app: FastAPI):
    async with assistant:
        yield


app = FastAPI(lifespan=lifespan)


def current_user(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> User:
    if user := find_user(bearer.credentials):
        return user
    raise HTTPException(401, "Unknown token.", {"WWW-Authenticate": "Bearer"})


CurrentUser = Annotated[User, Depends(current_user)]


def current_staff(user: CurrentUser) -> User:
    if not user.is_staff:
        raise HTTPException(403, "Only staff decide on runs.")
    return user


Staff = Annotated[User, Depends(current_staff)]


def identity(user: User) -> dict:
    """Say who a user is to Tenfold, where names must be unique across tenants."""
    return {"user": f"{user.tenant_id}/{user.name}", "attributes": {"tenant": user.tenant_id}}


async def own_session(user: User, session_id: str) -> Session:
    # Given an id that it does not know, Tenfold would start a session with it.
    if not any(each.id == session_id for each in await assistant.sessions(**identity(user))):
        raise HTTPException(404, "No such session.")
    return assistant.session(id=session_id, **identity(user))


@app.post("/ask")
async def ask(
    user: CurrentUser,
    question: Annotated[str | None, Body(pattern=r"\S", max_length=10_000)] = None,
    session: Annotated[str | None, Body()] = None,
):
    """Ask a question, in a new session or the one given. With only a session, carry on after a decision on its run."""
    if not question and not session:
        raise HTTPException(422, "Give a question, a session or both.")
    chat = await own_session(user, session) if session else assistant.session(**identity(user))
    try:
        answer = await chat.ask(question)
    except Conflict:
        raise HTTPException(409, "The session is busy.") from None
    if answer.status == "failed":  # The reason is for the operator, and may quote the model's provider.
        logger.error("Session %s failed: %s", answer.session, answer.reason)
    return {"session": answer.session, "status": answer.status, "text": answer.text, "runs": answer.runs}


@app.get("/sessions")
async def list_sessions(user: CurrentUser):
    sessions = await assistant.sessions(**identity(user))
    return {"sessions": [{"id": each.id, "title": each.title, "status": each.status} for each in sessions]}


@app.get("/sessions/{session_id}")
async def show_history(user: CurrentUser, session_id: str):
    session = await own_session(user, session_id)
    return {"turns": [{"question": turn.question, "answer": turn.answer} for turn in await session.history()]}


async def waiting_runs(staff: User) -> Sequence[Run]:
    # `assistant.runs` holds every tenant's runs, and lets anyone decide on them. The check is ours to make.
    return await assistant.runs.list(state="waiting", attributes={"tenant": staff.tenant_id})


async def waiting_run(staff: Staff, run_id: str) -> Run:
    for run in await waiting_runs(staff):
        if run.id == run_id:
            return run
    raise HTTPException(404, "No such run is waiting.")


WaitingRun = Annotated[Run, Depends(waiting_run)]


def describe(run: Run) -> dict:
    fields = ["id", "user", "workflow", "arguments", "risk", "state", "result", "reason"]
    return {field: getattr(run, field) for field in fields}


@app.get("/runs")
async def list_runs(staff: Staff):
    return {"runs": [describe(run) for run in await waiting_runs(staff)]}


@app.post("/runs/{run_id}/approve")
async def approve(staff: Staff, run: WaitingRun):
    try:
        return describe(await assistant.runs.approve(run.id, by=staff.name))
    except TenfoldError as error:  # A colleague may have just decided.
        raise HTTPException(409, str(error)) from None


@app.post("/runs/{run_id}/reject")
async def reject(staff: Staff, run: WaitingRun, reason: Annotated[str, Body(embed=True)]):
    try:
        return describe(await assistant.runs.reject(run.id, reason, by=staff.name))
    except TenfoldError as error:
        raise HTTPException(409, str(error)) from None
