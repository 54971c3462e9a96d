"""A server's address with its key and headers, and an SDK's client that sends those and nobody else's."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from tenfold.config.schema import checked_headers
from tenfold.errors import ConfigError
from tenfold.models.failures import Failures

# OpenAI's SDK makes a header of each of these variables.
_OPENAI_VARIABLES = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A server to call.

    The names of `headers` are in lower case, and `key_name` tells a person where the key is set.
    """

    url: str = field(repr=False)
    key: str = field(repr=False)
    key_name: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def failures(self, server: str = "") -> Failures:
        host = urlsplit(self.url).netloc.rpartition("@")[2]
        # A short key is a stand-in for a server that needs none, and is often a word of its errors, such as "ollama".
        keys = [self.key] if len(self.key) > 8 else []
        return Failures(server or host, self.key_name, (*keys, *self.headers.values()))

    def client_settings(self, sdk: ModuleType) -> dict[str, Any]:
        """Return the arguments for a client of the `anthropic` or the `openai` SDK. Tenfold does its own retrying."""
        key = self.key or "none"
        headers = self._openai_headers(key, sdk.Omit()) if sdk.__name__ == "openai" else dict(self.headers)
        return {"api_key": key, "base_url": self.url, "max_retries": 0, "default_headers": headers}

    def _openai_headers(self, key: str, omit: object) -> dict[str, object]:
        """Build the headers for OpenAI's SDK, which would otherwise send others what was exported for OpenAI."""
        exported = re.findall(r"(?m)^([^:\n]*):", os.environ.get("OPENAI_CUSTOM_HEADERS", ""))
        headers = {name.strip().lower(): omit for name in exported}
        headers |= {"authorization": f"Bearer {key}", "content-type": "application/json", **self.headers}
        for name in _OPENAI_VARIABLES:  # the SDK's own value gives way only to one under the very same spelling
            headers[name] = headers.pop(name.lower(), omit)
        return headers

    @property
    def follows_redirects(self) -> bool:
        """Tell whether redirects are safe to follow. One would carry the headers to whichever host it names."""
        return not self.headers


def read_endpoint(url: str, prefix: str, environment: Mapping[str, str], headers: Mapping[str, str]) -> Endpoint:
    """Read the key from `<prefix>_API_KEY` and headers from `<prefix>_CUSTOM_HEADERS`.

    The given headers outrank those.
    """
    key_name = f"{prefix}_API_KEY"
    key = environment.get(key_name, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise ConfigError(f"{key_name} holds characters that no key has. Copy it again.")
    return Endpoint(url, key, key_name, {**_headers_in(environment, prefix), **headers})


def _headers_in(environment: Mapping[str, str], prefix: str) -> dict[str, str]:
    """Parse headers in the form that the SDKs read, with one `Name: value` on each line."""
    variable = f"{prefix}_CUSTOM_HEADERS"
    lines = [line.partition(":") for line in environment.get(variable, "").split("\n") if line.strip()]
    if not all(colon for _, colon, _ in lines):
        raise ConfigError(f"{variable} should have one `Name: value` on each line.")
    own = _OPENAI_VARIABLES if prefix == "OPENAI" else {}
    headers = {name: environment[each] for name, each in own.items() if environment.get(each)}
    try:
        return checked_headers(headers | {name.strip(): value for name, _, value in lines})
    except ValueError as error:
        raise ConfigError(f"{' or '.join([variable, *own.values()])} {error}.") from None
