import textwrap

import pytest

HEAD = "import asyncio, os, sys, time\nfrom tenfold import Run, workflow\n"
PAY = '''
@workflow(risk="Moves money.")
def pay(to: str, cents: int = 100) -> str:
    """Pay someone."""
    with open("payments", "a") as payments:
        payments.write(f"{to} {cents}\\n")
    return "Paid."
'''


@pytest.fixture
def code(tmp_path):
    """Put a file in the workflows' folder."""
    (tmp_path / "workflows").mkdir()

    def put(text, name="more.py"):
        (tmp_path / "workflows" / name).write_text(HEAD + textwrap.dedent(text), "utf-8")

    put(PAY, "pay.py")
    return put


@pytest.fixture
def office(agent, code):
    return lambda config="", **arguments: agent(f'workflows = "workflows"\n{config}', "business", **arguments)


@pytest.fixture
def payments(tmp_path):
    return lambda: (tmp_path / "payments").read_text().splitlines() if (tmp_path / "payments").exists() else []
