"""The models that an app has."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from tenfold.config import ProvidersConfig
from tenfold.engine import Model, ModelError, Reply, Request
from tenfold.engine.ports import Emit
from tenfold.engine.retries import LONGEST_RETRY_SECONDS
from tenfold.models.images import ImagesIfTaken
from tenfold.models.providers import OpenModel, choose_model, default_window, may_take_images, open_model
from tenfold.store.settings import Settings


class Seat:
    """One model, which is opened when it is first needed."""

    def __init__(
        self,
        model: str | Model | None,
        window: int | None,
        options: dict[str, Any],
        environment: Mapping[str, str],
        providers: ProvidersConfig | None = None,
    ) -> None:
        self._given = None if isinstance(model, str) else model
        self._options, self._environment, self._providers = options, environment, providers
        self._open: OpenModel | None = None
        self.wrap: Callable[[Model], Model] = lambda model: model
        self.name = (
            self._given.name if self._given else choose_model(model if isinstance(model, str) else None, environment)
        )
        self.window = window or (self._given.context_window if self._given else default_window(self.name))

    @property
    def model(self) -> Model:
        if self._given:
            return self.wrap(self._given)
        if not self._open:
            model = open_model(self.name, self.window, self._options, self._environment, self._providers)
            self._open = ImagesIfTaken(model, may_take=may_take_images(self.name))
        return self.wrap(self._open)

    async def close(self) -> None:
        if self._open:
            await self._open.close()
            self._open = None


class Paced:
    """A model whose calls are `seconds` apart among all processes on one store. A provider's pause holds for all."""

    def __init__(self, model: Model, settings: Settings, seconds: float) -> None:
        self.name, self.context_window = model.name, model.context_window
        self._model, self._settings, self._seconds = model, settings, seconds

    async def reply(self, request: Request, emit: Emit) -> Reply:
        await asyncio.sleep(max(0, await self._settings.take_turn(self.name, self._seconds)))
        try:
            return await self._model.reply(request, emit)
        except ModelError as error:
            if error.retry_after:
                await self._settings.pause(self.name, min(error.retry_after, LONGEST_RETRY_SECONDS))
            raise
