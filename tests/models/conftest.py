import pytest


@pytest.fixture
def waits(monkeypatch):
    """The engine's waits between attempts, which are recorded and not sat through."""
    seconds = []

    async def record(_, wait):
        seconds.append(wait)

    monkeypatch.setattr("tenfold.engine.ports.Clock.sleep", record)
    return seconds


@pytest.fixture
def keys(monkeypatch):
    for prefix in ("ANTHROPIC", "DEEPSEEK", "GEMINI", "DASHSCOPE"):
        monkeypatch.setenv(f"{prefix}_API_KEY", "sk-test-key-1234")


@pytest.fixture
def sync():
    """Sync an app's sources, and give the errors as one text."""
    return lambda app: " ".join(each.error or "" for each in app._runtime.knowledge.sync((), print, full=False)).strip()


@pytest.fixture
def connect(provider, open_app, shop, monkeypatch, waits, keys):
    async def create(model, *queue, config=""):
        provider.queue += queue
        if model == "openai:gpt":  # as if the stand-in were OpenAI's own server
            monkeypatch.setattr("tenfold.models.providers.address", lambda *_: (provider.url, True))
        return await open_app(shop, config, model=model)

    return create
