from contextlib import AsyncExitStack

import pytest

from tenfold import Tenfold
from tests.support.definitions import SHOP, write_files


@pytest.fixture
async def defined(tmp_path):
    """Open an app with those files as its definitions."""
    async with AsyncExitStack() as apps:

        async def create(files, databases, **settings):
            write_files(tmp_path / "definitions", files)
            config = {"home": "home", "workspace": "files", "definitions": "definitions", "databases": databases}
            return await apps.enter_async_context(Tenfold(config | settings))

        yield create


@pytest.fixture
def shop_on(new_database, defined):
    async def create(kind, files, **settings):
        database = new_database(kind, SHOP)
        app = await defined(files, {"main": {"url": database.url}}, **settings)
        app.database = database
        return app

    return create
