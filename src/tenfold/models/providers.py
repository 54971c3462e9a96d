"""From a name such as `anthropic:MODEL`, or from the keys that are set, to a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol
from urllib.parse import urlsplit

from tenfold.engine import Model
from tenfold.errors import ConfigError, did_you_mean

SILENT_SECONDS = 300  # a model may think this long between two pieces of a stream


@dataclass(frozen=True, slots=True)
class Provider:
    """Its key is in `<prefix>_API_KEY`, and `<prefix>_BASE_URL` moves it to another server."""

    prefix: str
    url: str
    default_model: str = ""
    context_window: int = 128_000
    may_take_images: bool = True


# In the order in which their keys are looked for.
PROVIDERS = {
    "anthropic": Provider("ANTHROPIC", "https://api.anthropic.com", "claude-sonnet-5-6", 200_000),
    "openai": Provider("OPENAI", "https://api.openai.com/v1", "gpt-6-sol"),
    "deepseek": Provider("DEEPSEEK", "https://api.deepseek.com", "deepseek-flash"),
    "gemini": Provider("GEMINI", "https://generativelanguage.googleapis.com/v1beta/openai", "gemini-flash-latest"),
    "qwen": Provider("DASHSCOPE", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "qwen-plus"),
    "local": Provider("", "", "HuggingFaceTB/SmolLM3-3B", 8_192, may_take_images=False),
}


class OpenModel(Model, Protocol):
    async def close(self) -> None: ...


def choose_model(name: str | None, environment: Mapping[str, str]) -> str:
    """The full name of the model to use: the one named, else that of the first key set, else the local one."""
    if not name:
        keyed = (kind for kind, provider in PROVIDERS.items() if environment.get(f"{provider.prefix}_API_KEY"))
        name = next(keyed, "local")
    kind, _, model = name.partition(":")
    if kind not in PROVIDERS:
        raise ConfigError(
            f"Unknown model {name!r}.{did_you_mean(kind, PROVIDERS)} "
            f"Write PROVIDER:MODEL, where PROVIDER is one of {', '.join(PROVIDERS)}."
        )
    return f"{kind}:{model or PROVIDERS[kind].default_model}"


def default_window(name: str) -> int:
    return PROVIDERS[name.partition(":")[0]].context_window


def may_take_images(name: str) -> bool:
    return PROVIDERS[name.partition(":")[0]].may_take_images


def open_model(name: str, window: int, options: dict[str, Any], environment: Mapping[str, str]) -> OpenModel:
    """`name` is from `choose_model`. Each SDK takes a second to import, so only the one in use is."""
    kind, _, model = name.partition(":")
    if kind == "local":
        from tenfold.models.local.model import LocalModel

        return LocalModel(name, window, model, options)

    import httpx2

    from tenfold.models.transport import Transport

    provider = PROVIDERS[kind]
    key_name = f"{provider.prefix}_API_KEY"
    url, own_server = address(provider, environment)
    key = environment.get(key_name, "").strip()
    if not key and (own_server or kind == "anthropic"):
        raise ConfigError(f"{name} needs a key: set {key_name}. Or use the model `local`, which needs none.")
    if not (key.isascii() and key.isprintable()):
        raise ConfigError(f"{key_name} holds characters that no key has. Copy it again.")
    # The engine retries, where it can also restart a stream and be interrupted.
    settings: dict[str, Any] = {"api_key": key or "none", "base_url": url, "max_retries": 0}
    settings["timeout"] = httpx2.Timeout(SILENT_SECONDS, connect=10)

    if kind == "anthropic":
        import anthropic

        from tenfold.models.anthropic import AnthropicMessages

        transport = Transport(anthropic, anthropic.AsyncAnthropic(**settings), key_name)
        return AnthropicMessages(name, window, model, options, transport)

    import openai

    from tenfold.models.openai_chat import ChatCompletions
    from tenfold.models.openai_responses import OpenAIResponses

    adapter = OpenAIResponses if kind == "openai" and own_server else ChatCompletions
    return adapter(name, window, model, options, Transport(openai, openai.AsyncOpenAI(**settings), key_name))


def address(provider: Provider, environment: Mapping[str, str]) -> tuple[str, bool]:
    """The URL to call, and whether it is the provider's own server."""
    variable = f"{provider.prefix}_BASE_URL"
    url = environment.get(variable, "").strip() or provider.url
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url, f".{parts.hostname}".endswith(f".{urlsplit(provider.url).hostname}")
    except ValueError:
        pass
    raise ConfigError(f"{variable} is not a URL such as http://127.0.0.1:11434/v1.")
