"""Headers reach the provider that they are for, and nothing else."""

import logging
from contextlib import closing

import pytest

from tenfold import ConfigError
from tests.models.test_adapters import text_block
from tests.support.provider import Provider, Response, chat, embeddings, error, messages

SOURCE = '[sources.notes]\npath = "notes"\n[knowledge]\nembedder = "openai:e"\n'


async def test_headers_come_from_the_env_file_and_the_config_has_the_last_word(connect, provider, tmp_path):
    (tmp_path / ".env").write_text('ANTHROPIC_CUSTOM_HEADERS="X-Team: a: b\\nAnthropic-Workspace-Id: old"\nID=wrkspc_1')
    provider.respond = lambda _: messages(text_block("Hi."))
    await (await connect("anthropic")).ask("Go")
    assert (provider.headers["x-team"], provider.headers["anthropic-workspace-id"]) == ("a: b", "old")
    config = '[providers.anthropic.headers]\nanthropic-workspace-id = "${ID}"'
    await (await connect("anthropic", config=config)).ask("Go")
    assert (provider.headers["x-team"], provider.headers.get_all("anthropic-workspace-id")) == ("a: b", ["wrkspc_1"])


async def test_each_model_gets_its_own_providers_headers_only(agent, provider, keys, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: for-openai\nAuthorization: Bearer for-openai")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "project-for-openai")
    (tmp_path / ".env").write_text("OPENAI_ORG_ID=org-for-openai\nDEEPSEEK_CUSTOM_HEADERS=X-Fast: for-deepseek")
    provider.respond = lambda _: chat("Hi.")
    app = await agent('model = "openai:m"\nfast_model = "deepseek"')
    await app.ask("Hello")
    assert "for-openai" not in str(provider.headers)
    assert (provider.headers["x-fast"], provider.headers["authorization"]) == (
        "for-deepseek",
        "Bearer sk-test-key-1234",
    )
    await app.ask("Why?")
    assert (str(provider.headers).count("for-openai"), provider.headers["x-fast"]) == (4, None)


async def test_an_embedder_on_another_server_has_headers_of_its_own(agent, provider, tmp_path, monkeypatch, sync):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: for-openai")
    (tmp_path / ".env").write_text("EMBEDDER_CUSTOM_HEADERS=X-Own: for-the-embedder")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.md").write_text("tea")
    provider.respond = lambda _: error(401, f"Bad headers: {provider.headers['x-own']}")
    errors = sync(await agent(f'{SOURCE}embedder_url = "{provider.url}"'))
    assert (provider.headers["x-own"], provider.headers["x-gateway"]) == ("for-the-embedder", None)
    assert "Bad headers: ***" in errors

    provider.respond = lambda _: embeddings([[1.0]])
    sync(await agent(f'{SOURCE}[providers.openai.headers]\nx-team = "tea"'))
    assert [provider.headers[name] for name in ("x-own", "x-gateway", "x-team")] == [None, "for-openai", "tea"]


@pytest.mark.parametrize(("model", "prefix"), [("anthropic", "ANTHROPIC"), ("openai:m", "OPENAI")])
async def test_a_value_that_a_server_repeats_is_not_shown_logged_or_stored(
    connect, provider, monkeypatch, caplog, model, prefix
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv(f"{prefix}_CUSTOM_HEADERS", "X-A: Bearer hunter2-token\nX-B: hunter2\\b\nX-C: e")
    repeated = Response(status=503, error={"seen": ["hunter2-token", "hunter2\\b"]})
    app = await connect(model, repeated, error(400, "Refused Bearer hunter2-token here"))
    *events, answer = [event async for event in app.session().stream("Go")]
    assert answer.reason.endswith("Refused *** here")
    assert "hunter2" not in repr((events, await app._runtime.storage.store.log(answer.session), caplog.text))


async def test_headers_do_not_follow_a_redirect(connect, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: hunter2")
    with closing(Provider()) as other:
        other.respond = lambda _: chat("Hi.")
        moved = Response(status=307, error={}, headers={"location": other.url})
        assert "answered 307" in (await (await connect("openai:m", moved)).ask("Go")).reason
        assert other.requests == []


@pytest.mark.parametrize("text", ["hunter2", "X A hunter2: b", "X-A: hunter2é"])
async def test_a_malformed_variable_is_named_and_not_repeated(connect, monkeypatch, text):
    monkeypatch.setenv("GEMINI_CUSTOM_HEADERS", text)
    with pytest.raises(ConfigError, match="GEMINI_CUSTOM_HEADERS") as raised:
        await (await connect("gemini")).ask("Go")
    assert "hunter2" not in str(raised.value)
