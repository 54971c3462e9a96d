from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tenfold.demo.shop import build_demo
from tests.support.serving import Client, Running, enrol, obedient

SCOPES = """shared = ["products", "tenants"]
mask = { "customers.email" = "redact" }
scope = { orders = "tenant_id = :tenant", customers = "tenant_id = :tenant" }
"""
PEOPLE = dict(root=("admin", 1), amy=("member", 1), abe=("member", 1), rae=("reviewer", 1), zed=("reviewer", 2))


@pytest.fixture
def team(provider, tmp_path, monkeypatch):
    """Serve the demo shop under scopes. It gives the server, and a client for each of PEOPLE."""
    with ExitStack() as ending:

        def create(config="", top=""):
            file = build_demo(tmp_path / "shop")
            text = file.read_text("utf-8").replace("[databases.main]\n", f"[databases.main]\n{SCOPES}")
            file.write_text(f'model = "openai:m"\n{top}\n{text}\n[web]\nsearch = "none"\n{config}', "utf-8")
            monkeypatch.chdir(file.parent)
            provider.respond = obedient
            server = Running()
            ending.callback(lambda: server.end())
            tokens = enrol(PEOPLE)
            clients = {name: ending.enter_context(Client(server, token)) for name, token in tokens.items()}
            return SimpleNamespace(server=server.wait(), **clients)

        yield create
