"""The views, all behind LoginRequiredMiddleware. The tenant always comes from the login, and never from the request."""

import logging

from django import forms
from django.core.exceptions import PermissionDenied
from django.http import Http404, JsonResponse
from django.views.decorators.http import require_GET, require_POST
from tenfold import BlockingSession, Conflict, Run, TenfoldError

from shop.assistant import assistant
from shop.models import User

logger = logging.getLogger(__name__)


def identity(user: User) -> dict:
    """Say who a user is to Tenfold. A username can pass to someone else, so this goes by the primary key."""
    return {"user": f"{user.tenant_id}/{user.pk}", "attributes": {"tenant": user.tenant_id}}


def own_session(user: User, session_id: str) -> BlockingSession:
    # Given an id that it does not know, Tenfold would start a session with it.
    if not any(each.id == session_id for each in assistant.sessions(**identity(user))):
        raise Http404
    return assistant.session(id=session_id, **identity(user))


class AskForm(forms.Form):
    question = forms.CharField(required=False, empty_value=None, max_length=10_000)
    session = forms.CharField(required=False)

    def clean(self):
        if not any(self.cleaned_data.values()):
            raise forms.ValidationError("Give a question, a session or both.")


@require_POST
def ask(request):
    """Ask a question, in a new session or the one given. With only a session, carry on after a decision on its run."""
    form = AskForm(request.POST)
    if not form.is_valid():
        return JsonResponse({"detail": form.errors}, status=422)
    question, session_id = form.cleaned_data["question"], form.cleaned_data["session"]
    session = own_session(request.user, session_id) if session_id else assistant.session(**identity(request.user))
    try:
        answer = session.ask(question)
    except Conflict:
        return JsonResponse({"detail": "The session is busy."}, status=409)
    if answer.status == "failed":  # The reason is for the operator, and may quote the model's provider.
        logger.error("Session %s failed: %s", answer.session, answer.reason)
    return JsonResponse({"session": answer.session, "status": answer.status, "text": answer.text, "runs": answer.runs})


@require_GET
def list_sessions(request):
    sessions = assistant.sessions(**identity(request.user))
    return JsonResponse(
        {"sessions": [{"id": each.id, "title": each.title, "status": each.status} for each in sessions]}
    )


@require_GET
def show_history(request, session_id):
    turns = own_session(request.user, session_id).history()
    return JsonResponse({"turns": [{"question": turn.question, "answer": turn.answer} for turn in turns]})


def waiting_runs(user: User) -> list[Run]:
    # `assistant.runs` holds every tenant's runs, and lets anyone decide on them. The check is ours to make.
    if not user.is_staff:
        raise PermissionDenied
    return assistant.runs.list(state="waiting", attributes={"tenant": user.tenant_id})


def waiting_run(user: User, run_id: str) -> Run:
    for run in waiting_runs(user):
        if run.id == run_id:
            return run
    raise Http404


def describe(run: Run) -> dict:
    fields = ["id", "user", "workflow", "arguments", "risk", "state", "result", "reason"]
    return {field: getattr(run, field) for field in fields}


@require_GET
def list_runs(request):
    return JsonResponse({"runs": [describe(run) for run in waiting_runs(request.user)]})


@require_POST
def approve(request, run_id):
    run = waiting_run(request.user, run_id)
    try:
        return JsonResponse(describe(assistant.runs.approve(run.id, by=request.user.username)))
    except TenfoldError as error:  # A colleague may have just decided.
        return JsonResponse({"detail": str(error)}, status=409)


@require_POST
def reject(request, run_id):
    run, reason = waiting_run(request.user, run_id), request.POST.get("reason", "")
    try:
        return JsonResponse(describe(assistant.runs.reject(run.id, reason, by=request.user.username)))
    except TenfoldError as error:
        return JsonResponse({"detail": str(error)}, status=409)
