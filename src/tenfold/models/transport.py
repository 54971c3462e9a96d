"""Stream a request through a provider's SDK, and turn its failures into ones the engine can act on."""

import json
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import httpx2

from tenfold.models.failures import Failures
from tenfold.text import printable

Json = dict[str, Any]


class Transport:
    """Sends requests through `sdk`, which is `anthropic` or `openai`. The two have the same shape."""

    def __init__(self, sdk: ModuleType, client: Any, failures: Failures) -> None:
        self._sdk = sdk
        self._client = client
        self.failures = failures

    async def events(self, path: str, body: Json) -> AsyncGenerator[Json]:
        """Yield the response's events as plain JSON, so that fields unknown to the SDK survive."""
        try:
            stream = await self._client.post(
                path,
                body=_encodable({**body, "stream": True}),
                cast_to=object,
                stream=True,
                stream_cls=self._sdk.AsyncStream[object],
            )
            async with stream:
                async for event in stream:
                    if isinstance(event, dict):
                        yield event
        except self._sdk.APIStatusError as error:
            said = error.body or error.message
            raise self.failures.answered(said, error.status_code, error.response.headers) from None
        except (self._sdk.APIConnectionError, httpx2.HTTPError, json.JSONDecodeError) as error:
            raise self.failures.disconnected(error) from None
        except self._sdk.APIError as error:
            raise self.failures.answered(error.body or error.message) from None

    async def close(self) -> None:
        await self._client.close()


@dataclass
class Adapter:
    """The base of each format's adapter. `model` is the provider's own name for it, and `options` join each request."""

    name: str
    context_window: int
    model: str
    options: Json
    transport: Transport

    async def close(self) -> None:
        await self.transport.close()


def _encodable(value: Any) -> Any:
    """Make a value safe to encode as UTF-8, which cannot carry the lone surrogates that the log keeps."""
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, list):
        return [_encodable(item) for item in value]
    if isinstance(value, dict):
        return {printable(key): _encodable(item) for key, item in value.items()}
    return value
