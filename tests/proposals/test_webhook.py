"""Notices, checked by the Standard Webhooks project's own verifier."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from tenfold import ConfigError, Tenfold
from tenfold.network.retries import Backoff
from tests.support.review import edit, request, write

SECRET = "whsec_" + base64.b64encode(b"k" * 32).decode()


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            if server.status == 200:
                server.notices.append(Webhook(SECRET).verify(body, dict(self.headers)))
            self.send_response(server.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.notices = 200, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        Path("workflows").mkdir()
        Path("workflows/a.py").write_text("from tenfold import workflow\n@workflow\ndef pay(to: str): ...")
        url = f"http://127.0.0.1:{server.server_port}/hook-token"
        Path("tenfold.toml").write_text(f'workflows = "workflows"\n[webhook]\nurl = "{url}"\nsecret = "{SECRET}"')
        yield server
        server.shutdown()


async def test_each_waiting_thing_is_told_once_without_its_data(receiver):
    async with Tenfold() as app:
        ann = app.session(user="<!channel>")
        ids = [await request(ann, "pay", to="Private"), await write(ann, "/drafts/a.md", "Private")]
        await request(ann, "pay", to="Private")
        await edit(ann, "/drafts/a.md", "Private", "Private too")
    assert [(each["type"], each["data"]["id"]) for each in receiver.notices] == [
        ("run.waiting", ids[0]),
        ("change.waiting", ids[1]),
    ]
    assert "Private" not in str(receiver.notices)
    assert receiver.notices[0]["text"] == f"A run of pay for &lt;!channel&gt; is waiting: tenfold runs show {ids[0]}"


async def test_a_notice_that_fails_costs_the_agent_nothing_and_goes_out_later(receiver, monkeypatch, caplog):
    monkeypatch.setattr("tenfold.proposals.webhook.BACKOFF", Backoff(attempts=2, first_pause=0, longest_pause=0))
    monkeypatch.setattr("tenfold.proposals.webhook.LEASE_SECONDS", 0)
    ids = []
    for receiver.status in (503, 200):
        async with Tenfold() as app:
            ids.append(await write(app, f"/drafts/{receiver.status}", "x"))
    assert [each["data"]["id"] for each in receiver.notices] == ids
    assert "HTTP 503" in caplog.text
    assert "hook-token" not in caplog.text


@pytest.mark.parametrize("setting", ['"ftp://a"', '{ url = "http://a", secret = "short" }', '{ uri = "http://a" }'])
def test_a_bad_setting_is_refused(setting):
    Path("tenfold.toml").write_text(f"webhook = {setting}")
    with pytest.raises(ConfigError, match=r"webhook\."):
        Tenfold()
