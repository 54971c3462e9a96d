"""Stream a request through a provider's SDK, and turn its failures into ones the engine can act on."""

import json
import re
import time
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

import httpx2

from tenfold.engine import ContextOverflow, ModelError
from tenfold.text import printable

Json = dict[str, Any]

# Few providers give an overflow a code of its own, so this goes by their wording.
_OVERFLOW = re.compile(
    r"prompt is too long|request_too_large|context[ _](length|window|size|limit)|maximum model length"
    r"|exceeds the maximum number of tokens|range of input length",
    re.IGNORECASE,
)
_PERMANENT = re.compile(r"insufficient_quota|invalid_request|invalid_prompt|authentication|permission_error")


class Transport:
    """The `anthropic` and `openai` SDKs have the same shape, so `sdk` is either."""

    def __init__(self, sdk: ModuleType, client: Any, key_name: str) -> None:
        self._sdk = sdk
        self._client = client
        self._key_name = key_name
        self._host = urlsplit(str(client.base_url)).netloc.rpartition("@")[2]

    async def events(self, path: str, body: Json) -> AsyncGenerator[Json]:
        """The events of the response as plain JSON, so that fields unknown to the SDK survive."""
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
            raise self.failure(error.body or error.message, error.status_code, error.response.headers) from None
        except (self._sdk.APIConnectionError, httpx2.HTTPError, json.JSONDecodeError) as error:
            cause = str(error.__cause__ or "") or str(error)
            raise ModelError(f"The connection to {self._host} failed: {cause}", transient=True) from None
        except self._sdk.APIError as error:
            raise self.failure(error.body or error.message) from None

    def failure(self, body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> ModelError:
        """Status 200 is an error inside a stream that began well."""
        answered = "failed" if status == 200 else f"answered {status}"
        said = _message(body)
        if len(key := self._client.api_key or "") > 8:
            said = said.replace(key, "***")  # before the cut, which could leave part of it
        message = f"{self._host} {answered}: {said[:500]}"
        if status in (401, 403):
            return ModelError(f"{message} (check {self._key_name})")
        if status == 404:
            return ModelError(f"{message} (check the model's name and the server's address)")
        if status == 413 or (status != 429 and _OVERFLOW.search(str(body))):
            return ContextOverflow(message)
        if status == 200:
            return ModelError(message, transient=not _PERMANENT.search(str(body)))
        transient = (status in (408, 409, 429) or status >= 500) and "insufficient_quota" not in str(body)
        return ModelError(message, transient=transient, retry_after=_retry_after(headers or {}))

    def cut_off(self) -> ModelError:
        return ModelError(f"The response from {self._host} ended before it was complete.", transient=True)

    async def close(self) -> None:
        await self._client.close()


@dataclass
class Adapter:
    """What every format needs. `model` is the provider's own name for it, and `options` join each request."""

    name: str
    context_window: int
    model: str
    options: Json
    transport: Transport

    async def close(self) -> None:
        await self.transport.close()


def _message(body: object) -> str:
    if isinstance(body, list) and body:
        return _message(body[0])
    if isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        return _message(inner)
    return " ".join(str(body).split())


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Retry-After is a number of seconds or a date."""
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None


def _encodable(value: Any) -> Any:
    """The log keeps lone surrogates, but UTF-8 cannot carry them."""
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, list):
        return [_encodable(item) for item in value]
    if isinstance(value, dict):
        return {printable(key): _encodable(item) for key, item in value.items()}
    return value
