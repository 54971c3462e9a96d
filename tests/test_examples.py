"""The apps in examples/ run as their README says, and keep their tenants apart."""

import importlib
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from json import dumps
from pathlib import Path
from typing import ClassVar

import httpx2
import pytest

from tenfold.testing import MountSuite
from tests.conftest import PROVIDER_VARIABLES
from tests.support.postgres import free_port
from tests.support.provider import Provider
from tests.support.serving import eventually, obedient

EXAMPLES = Path(__file__).parents[1] / "examples"
SEED = {
    "fastapi_app": ["seed.py"],
    "django_app": ["manage.py migrate --run-syncdb --skip-checks", "manage.py seed --skip-checks"],
}
SERVE = {"fastapi_app": "-m uvicorn main:app --port {}", "django_app": "manage.py runserver --noreload {}"}
# Django's own hasher is slow on purpose.
QUICK_SETTINGS = "from shop.settings import *\nPASSWORD_HASHERS = ['django.contrib.auth.hashers.MD5PasswordHasher']"


def seeded_copy(name, folder, environment=None):
    """Copy an example and make its database. Give each user's token or password."""
    shutil.copytree(EXAMPLES / name, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("shop.db", ".tenfold"))
    for command in SEED[name]:
        printed = subprocess.check_output([sys.executable, *command.split()], cwd=folder, env=environment, text=True)
    return {user.lower(): secret for user, secret in (line.split("=") for line in printed.splitlines())}


class Visitor(httpx2.Client):
    """A client of either app. FastAPI's takes JSON and a token, and Django's takes forms and a login."""

    def __init__(self, example, url):
        super().__init__(base_url=url, timeout=60, verify=False)
        self.is_django = example == "django_app"

    def log_in(self, name, secret):
        if self.is_django:
            self.get("/login")
            self.submit("/login", username=name, password=secret)
        else:
            self.headers["authorization"] = f"Bearer {secret}"
        return self

    def submit(self, route, **fields):
        if self.is_django:
            return self.post(route, data=fields, headers={"x-csrftoken": self.cookies.get("csrftoken", "")})
        return self.post(route, json=fields)

    def ask(self, **fields):
        return self.submit("/ask", **fields).raise_for_status().json()

    def have_called(self, tool, **arguments):
        """Have the model make this call, in a new session."""
        return self.ask(question=f"{tool} {dumps(arguments)}")

    def ask_for_refund(self, order):
        answer = self.have_called("RunWorkflow", path="/workflows/refund-order", args={"order_id": order})
        assert answer["status"] == "waiting"
        [run] = answer["runs"]
        return answer["session"], run

    def ids(self, kind):
        return [each["id"] for each in self.get(f"/{kind}").raise_for_status().json()[kind]]


class Shop:
    """A running example. Its users are `ann` and `lei` of one tenant, and `bob` and `eva` of the other.

    `lei` and `eva` are staff. Orders 1 and 2 are the first tenant's, and order 3 is the other's.
    """

    def __init__(self, folder, visitor, secrets):
        self.folder, self.visitor = folder, visitor
        self.ann, self.lei, self.bob, self.eva = (visitor().log_in(*each) for each in secrets.items())

    def status_of(self, order):
        with closing(sqlite3.connect(self.folder / "shop.db")) as db:
            return db.execute("SELECT status FROM orders WHERE id = ?", [order]).fetchone()[0]


@contextmanager
def serving(name, folder):
    with ExitStack() as stack:
        provider, port = stack.enter_context(closing(Provider())), free_port()
        provider.respond = obedient
        environment = {key: value for key, value in os.environ.items() if not key.endswith(PROVIDER_VARIABLES)}
        environment |= dict(OPENAI_API_KEY="sk-test", OPENAI_BASE_URL=f"{provider.url}/v1")
        environment |= dict(DJANGO_SECRET_KEY="test", DJANGO_SETTINGS_MODULE="quick_settings")
        (folder / "quick_settings.py").write_text(QUICK_SETTINGS, "utf-8")
        secrets = seeded_copy(name, folder, environment)
        server = subprocess.Popen([sys.executable, *SERVE[name].format(port).split()], cwd=folder, env=environment)
        stack.enter_context(server)
        stack.callback(server.kill)

        def visitor():
            return stack.enter_context(Visitor(name, f"http://127.0.0.1:{port}"))

        def is_listening():
            assert server.poll() is None
            try:
                return httpx2.get(f"http://127.0.0.1:{port}/sessions", verify=False, timeout=60)
            except httpx2.ConnectError:
                return False

        eventually(is_listening, 90)
        yield Shop(folder, visitor, secrets)


@pytest.fixture(scope="module", params=sorted(SERVE))
def shop(request, tmp_path_factory):
    with serving(request.param, tmp_path_factory.mktemp(request.param)) as running:
        yield running


def test_a_wrong_secret_or_none_gets_nothing(shop):
    for stranger in shop.visitor(), shop.visitor().log_in("lei", "a guess"):
        responses = [stranger.get("/sessions"), stranger.get("/runs"), stranger.submit("/ask", question="Hello?")]
        assert {each.status_code for each in responses} <= ({302, 403} if stranger.is_django else {401})


def test_tenants_see_only_their_own_rows(shop):
    query = "SELECT group_concat(item) FROM orders"
    assert "\nteapot,oolong\n" in shop.ann.have_called("QueryData", sql=query)["text"]
    assert "\ngrinder\n" in shop.bob.have_called("QueryData", sql=query)["text"]
    for table in "users", "accounts", "shop_user", "shop_account", "django_session":
        assert f"No table {table} " in shop.ann.have_called("QueryData", sql=f"SELECT * FROM {table}")["text"]


def test_tenants_see_only_their_own_files(shop):
    assert shop.ann.have_called("List", path="/crm")["text"] == "Said: /crm/acme  Acme Ltd\n/crm/birch  Birch Cafe"
    assert shop.bob.have_called("List", path="/crm")["text"] == "Said: /crm/zeta  Zeta Inc"
    assert "arrived cracked" in shop.ann.have_called("Read", path="/crm/acme")["text"]
    assert "no such path" in shop.bob.have_called("Read", path="/crm/acme")["text"]


def test_a_session_is_continued_and_read_by_its_user_alone(shop):
    session = shop.ann.ask(question="First?")["session"]
    assert shop.ann.ask(question="Second?", session=session)["session"] == session
    for other in shop.lei, shop.bob:
        assert session not in other.ids("sessions")
        assert other.get(f"/sessions/{session}").status_code == 404
        assert other.submit("/ask", question="Third?", session=session).status_code == 404
    assert session in shop.ann.ids("sessions")
    assert shop.ann.get(f"/sessions/{session}").json()["turns"] == [
        {"question": "First?", "answer": "Said: First?"},
        {"question": "Second?", "answer": "Said: Second?"},
    ]


@pytest.mark.parametrize("fields", [{}, {"question": " "}, {"question": "?" * 10_001}], ids=["none", "blank", "long"])
def test_a_bad_question_is_refused(shop, fields):
    assert shop.ann.submit("/ask", **fields).status_code == 422


def test_a_refund_waits_for_the_tenants_own_staff_and_runs_once(shop):
    session, run = shop.ann.ask_for_refund(1)
    assert run in shop.lei.ids("runs")
    assert run not in shop.eva.ids("runs")
    assert shop.ann.get("/runs").status_code == 403
    for decision in "approve", "reject":
        assert shop.ann.submit(f"/runs/{run}/{decision}", reason="No.").status_code == 403
        assert shop.eva.submit(f"/runs/{run}/{decision}", reason="No.").status_code == 404
    assert shop.status_of(1) == "paid"

    with ThreadPoolExecutor(4) as threads:
        first, *others = sorted(threads.map(shop.lei.submit, [f"/runs/{run}/approve"] * 4), key=lambda r: r.status_code)
    assert (first.json()["state"], first.json()["result"]) == ("done", "Refunded order 1.")
    assert {each.status_code for each in others} <= {404, 409}
    assert shop.status_of(1) == "refunded"
    assert "Refunded order 1." in shop.ann.ask(session=session)["text"]


def test_a_rejected_refund_does_not_run_and_the_model_is_told_why(shop):
    session, run = shop.ann.ask_for_refund(2)
    assert shop.lei.submit(f"/runs/{run}/reject", reason="It was drunk.").json()["state"] == "rejected"
    assert "It was drunk." in shop.ann.ask(session=session)["text"]
    assert shop.status_of(2) == "paid"


def test_even_an_approved_refund_cannot_reach_another_tenants_order(shop):
    _, run = shop.ann.ask_for_refund(3)
    decided = shop.lei.submit(f"/runs/{run}/approve").json()
    assert (decided["state"], decided["result"]) == ("failed", "There is no paid order 3.")
    assert shop.status_of(3) == "paid"


@pytest.mark.parametrize("shop", ["django_app"], indirect=True)
def test_64_requests_on_16_threads_each_get_their_own_answer(shop):
    def search(visitor):
        answer = visitor.have_called("Grep", pattern="teapot|grinder")
        return answer["status"], sorted(re.findall(r"(/[\w/]+):\d", answer["text"]))

    with ThreadPoolExecutor(16) as threads:
        found = list(threads.map(search, [shop.ann, shop.bob] * 32))
    assert found == [("done", ["/crm/acme", "/orders/1/item"]), ("done", ["/crm/zeta", "/orders/3/item"])] * 32


class TestCrm(MountSuite):
    user: ClassVar = dict(user="1/ann", attributes={"tenant": 1})
    other_user: ClassVar = dict(user="2/bob", attributes={"tenant": 2})

    @pytest.fixture(autouse=True)
    def _in_the_fastapi_app(self, tmp_path, monkeypatch):
        seeded_copy("fastapi_app", tmp_path)
        monkeypatch.syspath_prepend(tmp_path)
        yield
        del sys.modules["assistant"], sys.modules["shop"]

    def make_mount(self):
        return importlib.import_module("assistant").Crm()
