import pytest


@pytest.fixture
def texts(tmp_path):
    """Write files into the folder of the source `texts`."""

    def write(files):
        for name, content in files.items():
            (file := tmp_path / "texts" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "texts"

    return write


@pytest.fixture
def synced(agent):
    """An app that has been synced once. Its `sync()` gives each source's outcome."""

    async def create(config='[sources.texts]\npath = "texts"', **arguments):
        app = await agent(config, "knowledge", **arguments)
        knowledge = app._runtime.knowledge
        app.sync = lambda *only, full=False: {each.id: each for each in knowledge.sync(only, print, full=full)}
        app.first = app.sync()
        return app

    return create
