"""Workflows as files, their arguments, and what can go wrong in them."""

import fcntl
import json
import re
from pathlib import Path

import pytest

from tenfold import TenfoldError, workflow
from tests.support.results import listed, ok, refused
from tests.support.review import id_in, request

TYPED = '''
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal
from pydantic import AfterValidator, BaseModel, Field
from _rates import RATE

class Line(BaseModel):
    title: str
    quantity: int = 1

@workflow
async def book_order(
    day: date,
    /,
    lines: list[Line],
    price: Annotated[Decimal, Field(gt=0, description="In euros")],
    *,
    run: Run,
    schema: Literal["a", "b"] = "a",
    cents: Annotated[int, AfterValidator(lambda euros: euros * 100)] | None = None,
    copies: int = Field(2, le=5),
):
    """Book an order.

    It ships the same day."""
    print("noise")
    return dict(day=day.isoweekday(), total=price * lines[0].quantity * RATE, cents=cents, user=run.user, copies=copies)
'''


async def test_a_new_file_is_a_new_path_and_no_new_tool(office, code):
    app = await office()
    tools = json.dumps(app.tools())
    assert await ok(app, "List", path="/workflows") == "/workflows/pay  Pay someone."
    code(TYPED, "email.py"), code("RATE = 2", "_rates.py")
    assert await listed(app, "/workflows") == ["/workflows/book-order", "/workflows/pay"]
    assert json.dumps(app.tools()) == tools
    assert await ok(app, "Grep", pattern="same day") == "/workflows/book-order:5: It ships the same day."
    text = await ok(app, "Read", path="/workflows/book-order")
    assert '- schema (one of "a", "b"; default "a")' in text
    assert "required): In euros" in text
    assert "- lines (array of Line; required)" in text
    assert "- run" not in text
    assert "Risk: Moves money.\nApproval: a person must" in await ok(app, "Read", path="/workflows/pay")


async def test_arguments_are_checked_before_anyone_is_asked_and_bound_as_the_function_gets_them(office, code):
    code(TYPED), code("RATE = 2", "_rates.py")
    app = await office()
    good = dict(day="2026-01-05", lines=[{"title": "Tea", "quantity": "3"}], price="0.10", cents=7)
    for bad, why in [
        (dict(day="soon"), "day: Input should be a valid date"),
        (dict(price=0), "greater than 0"),
        (dict(lines=[{}]), "lines.0.title: Field required"),
        (dict(lines=[{"title": "A", "quantty": 1}]), "quantty"),
        (dict(copies=True), "true or false"),
        (dict(copies=6), "equal to 5"),
        (dict(prize=1), "Did you mean price"),
        (dict(run={"user": "boss"}), "no parameter 'run'"),
        (dict(price=float("nan")), "valid JSON"),
        (dict(day=json.loads("[" * 40 + "]" * 40)), "32 levels"),
    ]:
        assert why in await refused(app, "RunWorkflow", path="/workflows/book-order", args=good | bad)
    assert "Did you mean /workflows/pay" in await refused(app, "RunWorkflow", path="/workflows/pya")
    assert not await app.runs.list()

    text = await ok(app.session(user="ann"), "RunWorkflow", path="book_order", args=json.dumps(good))
    run = await app.runs.approve(id_in(text))
    assert run.arguments == good | dict(lines=[{"title": "Tea", "quantity": 3}], schema="a", copies=2)
    assert json.loads(run.result) == dict(day=1, total="0.60", cents=700, user="ann", copies=2)


async def test_a_person_sees_every_value_that_the_function_gets(office, code):
    code("""
    import datetime, functools, multiprocessing, pathlib, pydantic, sqlite3

    class Refund(pydantic.BaseModel):
        order_id: int = pydantic.Field(alias="orderId")
        cents: int = 5000
        tags: dict[str, set[str]]

    def by_keyword(function):
        return functools.wraps(function)(lambda **arguments: function(**arguments))

    def square(n):
        return n * n

    @workflow
    @by_keyword
    def refund(
        what: "Refund",
        out: pathlib.Path = "a.csv",
        note: str = None,
        at: datetime.datetime = pydantic.Field(default_factory=datetime.datetime.now),
    ) -> "OnlyForTypeCheckers":
        (database := sqlite3.connect(":memory:")).row_factory = sqlite3.Row
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return [at, database.execute("SELECT 1 AS a").fetchone(), pool.map(square, [3])]
    """)
    app = await office()
    [id] = {await request(app, "refund", what={"orderId": "7", "tags": {"a": [*"edcba"]}}) for _ in range(2)}
    run = await app.runs.approve(id)
    at, *rest = json.loads(run.result)
    what = {"orderId": 7, "cents": 5000, "tags": {"a": [*"abcde"]}}
    assert (run.arguments, rest) == (dict(what=what, out="a.csv", note=None, at=at), [{"a": 1}, [9]])


async def test_a_default_that_cannot_be_shown_exactly_must_be_given(office, code):
    code("""
    from pydantic import BaseModel, SecretStr

    class Login(BaseModel):
        token: SecretStr = SecretStr("real")
        cents: int = 5

    @workflow
    def act(login: Login = Login()):
        return login.token.get_secret_value()
    """)
    app = await office()
    for arguments in ({}, {"login": {}}):
        assert "cannot be shown" in await refused(app, "RunWorkflow", path="act", args=arguments)
    assert (await app.runs.approve(await request(app, "act", login={"token": "t", "cents": 1}))).result == "t"


async def test_an_approval_does_not_stretch_to_a_workflow_that_has_changed(office, code, payments):
    app = await office()
    id, source = await request(app, "pay", to="Bo"), Path("workflows/pay.py").read_text()
    for old, new in [
        ("100)", "100, wire: bool = True)"),
        ("money", "gold"),
        ("def pay", "def paid"),
        ("to: str", "to: int"),
    ]:
        Path("workflows/pay.py").write_text(source.replace(old, new))
        with pytest.raises(TenfoldError):
            await app.runs.approve(id)
    Path("workflows/pay.py").write_text(source.replace("= 100", "= 999"))
    await app.runs.approve(id)
    assert payments() == ["Bo 100"]


async def test_a_file_that_fails_to_import_breaks_nothing_else(office, code, monkeypatch, tenfold):
    monkeypatch.setattr("tenfold.mounts.workflows.folder.IMPORT_SECONDS", 5)
    broken = {
        "a.py": "def (",
        "b.py": "import no_such_package",
        "c.py": "sys.exit(1)",
        "d.py": "os._exit(7)",
        "e.py": "@workflow\ndef untyped(x): ...\n@workflow\ndef fine(): ...",
        "f.py": "@workflow\ndef lazy():\n    yield",
        "g.py": "raise KeyError('sk-secret')",
        "h.py": "class Odd: ...\n@workflow\ndef odd(x: Odd): ...",
        "i.py": "@workflow\ndef twin(): ...",
        "j.py": "@workflow\ndef twin(): ...",
        "k.py": "class A:\n    @staticmethod\n    @workflow\n    def lost(): ...",
        "m.py": "@workflow('risky')\ndef wrong(): ...",
    }
    for name, text in broken.items():
        code(text, name)
    app = await office('auto_approve = ["pya"]')
    report = tenfold("doctor", code=1).stdout
    assert all(
        each in report for each in ("SyntaxError", "'no_such_package' (line 3)", "exit code 7", "Did you mean pay")
    )
    code("time.sleep(600)", "l.py")
    *workflows, note = (await ok(app, "List", path="/workflows")).split("\n")
    assert workflows == ["/workflows/fine", "/workflows/pay  Pay someone."]
    assert re.findall(r"(\w)\.py", note) == [*"abcdefghklm", "j"]
    assert "sk-secret" not in note
    assert (await app.runs.approve(await request(app, "pay", to="Bo"))).state == "done"


@pytest.mark.parametrize(
    ("body", "state", "words"),
    [
        ("raise ValueError('No such order.')", "failed", "ValueError: No such order."),
        ("sys.exit(2)", "failed", "SystemExit: 2"),
        ("input()", "failed", "EOFError"),
        ("os.kill(os.getpid(), 9)", "unknown", "signal 9"),
        ("return (1 / n for n in (1, 0))", "failed", "ZeroDivisionError"),
        ("import tenfold; raise tenfold.TenfoldError('Paid.')", "failed", "refused by the workflow. Paid."),
        ("return None", "done", "is done."),
        ("return {(1, 2): object, 'n': float('nan')}", "done", "object"),
        ("loop = []; loop.append(loop); return loop", "done", "[[...]]"),
        ("return 'a\\0b\\ud800\\u2028'", "done", "ud800"),
    ],
)
async def test_each_way_that_a_run_can_end(office, code, body, state, words):
    code(f"@workflow(timeout=1)\ndef act():\n    {body}")
    app = await office('auto_approve = ["act"]')
    result = await app.call("RunWorkflow", {"path": "/workflows/act"})
    [run] = await app.runs.list()
    assert (run.state, run.decided_by, result.is_error) == (state, "auto_approve", state != "done")
    assert words in result.text
    assert "Traceback" not in await ok(app, "Read", path=f"/runs/{run.id}")


async def test_a_run_past_its_time_limit_is_stopped(office, code):
    body = "import fcntl; fcntl.flock(alive := open('alive', 'w'), fcntl.LOCK_EX); time.sleep(600)"
    code(f"@workflow(timeout=1)\ndef act():\n    {body}")
    app = await office('auto_approve = ["act"]')
    assert "time limit of 1 s" in await refused(app, "RunWorkflow", path="/workflows/act")
    assert [run.state for run in await app.runs.list()] == ["unknown"]
    with Path("alive").open() as alive:
        fcntl.flock(alive, fcntl.LOCK_EX)  # The lock is free only once the workflow's process is dead.


async def test_a_large_result_is_saved_in_its_users_workspace(office, code):
    code("@workflow\ndef dump():\n    return {'rows': [{'id': n, 'name': f'Name {n}'} for n in range(50_000)]}")
    app = await office()
    ann = app.session(user="ann")
    run = await app.runs.approve(await request(ann, "dump"))
    text = await ok(ann, "Read", path=f"/runs/{run.id}")
    assert len(text) < 2000
    assert "(50000 items)" in text.replace("50,000", "50000")
    file = ann.workspace / re.search(r'"/workspace/([^"]+)', text)[1]
    assert len(json.loads(file.read_text())["rows"]) == 50_000


async def test_a_request_that_repeats_an_unknown_one_has_its_idempotency_key(office, code):
    code("""
    @workflow
    def charge(run: Run):
        with open("keys", "a") as keys:
            print(run.idempotency_key, file=keys)
        if len(open("keys").readlines()) == 1:
            os._exit(1)
    """)
    app = await office()
    runs = []
    for _ in range(3):
        runs.append(await app.runs.approve(await request(app, "charge")))
        await app.runs.reject(await request(app, "charge"))
    first, second, third = Path("keys").read_text().split()
    assert first == second != third
    assert [(run.state, run.repeats) for run in runs] == [("unknown", None), ("done", runs[0].id), ("done", None)]


def test_a_marked_function_is_still_a_function():
    assert workflow(risk="None.")(lambda: 1)() == workflow(lambda: 1)() == 1
