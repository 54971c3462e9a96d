from contextlib import AsyncExitStack

import pytest

from tenfold import Tenfold


@pytest.fixture
async def embed(tmp_path):
    """Open an app from a config in code."""
    async with AsyncExitStack() as apps:

        async def create(config=None, **arguments):
            return await apps.enter_async_context(Tenfold({"home": tmp_path / "home", **(config or {})}, **arguments))

        yield create
