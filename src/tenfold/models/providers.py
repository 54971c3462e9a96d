"""Open a model by a name such as `anthropic:MODEL`, or by the keys that are set."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Protocol
from urllib.parse import urlsplit

from tenfold.config.schema import OpenAIStyleConfig, ProviderConfig, ProvidersConfig
from tenfold.engine import Model
from tenfold.errors import ConfigError, did_you_mean
from tenfold.models.endpoints import Endpoint, read_endpoint
from tenfold.models.limits import context_window

SILENT_SECONDS = 300  # a model may think this long between two pieces of a stream


@dataclass(frozen=True, slots=True)
class Provider:
    """A provider of models. Its key is in `<prefix>_API_KEY`, and `<prefix>_BASE_URL` moves it to another server.

    `context_window` is assumed for a model whose name is not known.
    """

    prefix: str
    url: str
    default_model: str = ""
    context_window: int = 128_000


# In the order in which their keys are looked for.
PROVIDERS = {
    "anthropic": Provider("ANTHROPIC", "https://api.anthropic.com", "claude-sonnet-5-6", 200_000),
    "openai": Provider("OPENAI", "https://api.openai.com/v1", "gpt-6-sol"),
    "deepseek": Provider("DEEPSEEK", "https://api.deepseek.com", "deepseek-flash"),
    "gemini": Provider("GEMINI", "https://generativelanguage.googleapis.com/v1beta/openai", "gemini-flash-latest"),
    "qwen": Provider("DASHSCOPE", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "qwen-plus"),
    "local": Provider("", "", "HuggingFaceTB/SmolLM3-3B", 8_192),
}


class OpenModel(Model, Protocol):
    async def close(self) -> None: ...


def choose_model(name: str | None, environment: Mapping[str, str]) -> str:
    """Return the model's full name: the one given, else that of the first key that is set, else the local one."""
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
    kind, _, model = name.partition(":")
    return (None if kind == "local" else context_window(model)) or PROVIDERS[kind].context_window


def open_model(
    name: str,
    window: int,
    options: dict[str, Any],
    environment: Mapping[str, str],
    providers: ProvidersConfig | None = None,
) -> OpenModel:
    """Open the model that `choose_model` named.

    Each SDK takes a second to import, so only the one in use is imported.
    """
    kind, _, model = name.partition(":")
    if kind == "local":
        from tenfold.models.local.model import LocalModel

        return LocalModel(name, window, model, options)

    import httpx2

    from tenfold.models.transport import Transport

    config: ProviderConfig = getattr(providers or ProvidersConfig(), kind)
    endpoint = provider_endpoint(kind, environment, config)
    _, own_server = address(PROVIDERS[kind], environment)
    if not endpoint.key and (own_server or kind == "anthropic"):
        raise ConfigError(f"{name} needs a key: set {endpoint.key_name}. Or use the model `local`, which needs none.")

    def connect(sdk: ModuleType, client_class: Any) -> Transport:
        client = client_class(
            **endpoint.client_settings(sdk),
            timeout=httpx2.Timeout(SILENT_SECONDS, connect=10),
            http_client=sdk.DefaultAsyncHttpxClient(follow_redirects=endpoint.follows_redirects),
        )
        return Transport(sdk, client, endpoint.failures())

    if kind == "anthropic":
        import anthropic

        from tenfold.models.anthropic import AnthropicMessages

        return AnthropicMessages(name, window, model, options, connect(anthropic, anthropic.AsyncAnthropic))

    import openai

    from tenfold.models.formats import EitherFormat, is_azure_v1
    from tenfold.models.openai_chat import ChatCompletions
    from tenfold.models.openai_responses import OpenAIResponses

    chosen = _chosen_format(PROVIDERS[kind], environment, config)
    transport = connect(openai, openai.AsyncOpenAI)
    chat = ChatCompletions(name, window, model, options, transport)
    responses = OpenAIResponses(name, window, model, options, transport)
    if chosen:
        return chat if chosen == "chat" else responses
    if own_server:
        return responses if kind == "openai" else chat
    return EitherFormat(responses, chat) if is_azure_v1(endpoint.url, model) else EitherFormat(chat, responses)


def _chosen_format(provider: Provider, environment: Mapping[str, str], config: ProviderConfig) -> str:
    if isinstance(config, OpenAIStyleConfig) and config.format:
        return config.format
    variable = f"{provider.prefix}_API_FORMAT"
    chosen = environment.get(variable, "").strip()
    if chosen not in ("", "chat", "responses"):
        raise ConfigError(f"{variable} should be 'chat' or 'responses'.")
    return chosen


def provider_endpoint(kind: str, environment: Mapping[str, str], config: ProviderConfig) -> Endpoint:
    url, _ = address(PROVIDERS[kind], environment)
    return read_endpoint(url, PROVIDERS[kind].prefix, environment, config.headers)


def address(provider: Provider, environment: Mapping[str, str]) -> tuple[str, bool]:
    """Return the URL to call, and whether it is the provider's own server."""
    variable = f"{provider.prefix}_BASE_URL"
    url = environment.get(variable, "").strip() or provider.url
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url, f".{parts.hostname}".endswith(f".{urlsplit(provider.url).hostname}")
    except ValueError:
        pass
    raise ConfigError(f"{variable} is not a URL such as http://127.0.0.1:11434/v1.")
