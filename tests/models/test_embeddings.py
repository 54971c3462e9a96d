import pytest

from tests.support.provider import embeddings, error
from tests.support.results import ok


@pytest.fixture
def app_with(agent, tmp_path, keys):
    (tmp_path / "notes").mkdir()
    for number in range(70):
        (tmp_path / f"notes/{number}.md").write_text("an automobile" if number == 41 else f"the soup is {number}")
    return lambda embedder: agent(f'[sources.notes]\npath = "notes"\n[knowledge]\nembedder = "{embedder}"')


def embed(body):
    return embeddings([[float("automobile" in text or text == "car"), 0.1] for text in body["input"]])


@pytest.mark.parametrize(
    ("embedder", "most", "status", "rejected"),
    [("qwen:text-embedding-v4", 10, 400, 0), ("openai:m", 32, 413, 1), ("openai:m", 5, 422, 4)],
)
async def test_batches_fit_the_server(app_with, sync, provider, embedder, most, status, rejected):
    provider.respond = lambda body: error(status, "Too many") if len(body["input"]) > most else embed(body)
    app = await app_with(embedder)
    assert sync(app) == ""
    assert sum(len(body["input"]) > most for body in provider.requests) == rejected
    assert "/41.md" in (await ok(app, "Grep", pattern="car", mode="ranked")).splitlines()[0]


async def test_a_fault_that_is_not_the_size_is_reported(app_with, sync, provider):
    provider.respond = lambda _: error(400, "No such model")
    assert "No such model" in sync(await app_with("openai:m"))


async def test_a_sync_waits_out_a_rate_limit_and_a_search_does_not(app_with, sync, provider, monkeypatch):
    limit, waits = error(429, "Quota exceeded.", details=[{"retryDelay": "40s"}]), []
    app = await app_with("gemini:m")
    monkeypatch.setattr("time.sleep", waits.append)
    provider.respond = lambda body: embed(body) if 40 in waits else limit
    assert sync(app) == ""
    provider.respond = lambda _: limit
    assert "by words alone" in await ok(app, "Grep", pattern="soup", mode="ranked")
    assert waits.count(40) == 1
