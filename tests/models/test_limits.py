import pytest

from tenfold.models.providers import choose_model, default_window
from tests.models.test_adapters import text_block
from tests.support.provider import messages


def test_the_window_follows_the_models_name():
    windows = {
        "anthropic": 1_000_000,
        "anthropic:claude-opus-4-6": 1_000_000,
        "anthropic:claude-haiku-4-5-20251001": 200_000,
        "anthropic:claude-sonnet-4-20250514": 200_000,
        "openai:anthropic/claude-sonnet-4.6": 1_000_000,
        "openai:databricks-claude-opus-4-6": 1_000_000,
        "openai:prod-gpt-6-sol": 1_050_000,
        "openai:qwen3-4b-gemini-3-distill": 128_000,
        "openai": 1_050_000,
        "openai:gpt-5.4-mini": 272_000,
        "openai:gpt-5-2025-08-07": 272_000,
        "openai:gpt-5.3-chat-latest": 128_000,
        "openai:gpt-4o": 128_000,
        "openai:qwen3:8b": 128_000,
        "gemini": 1_048_576,
        "deepseek": 1_000_000,
        "qwen": 1_000_000,
        "local:models/deepseek-v4.gguf": 8_192,
    }
    assert {name: default_window(choose_model(name, {})) for name in windows} == windows


async def test_a_long_conversation_is_not_summarised_while_it_fits(connect, provider):
    long = messages(text_block("One."))
    long.events[0]["message"]["usage"]["input_tokens"] = 400_000
    app = await connect("anthropic", long, messages(text_block("Two.")), messages(text_block("Three.")))
    await app.ask("word " * 100_000)
    assert (await app.ask("And?")).text == "Two."


@pytest.mark.parametrize(
    ("model", "tokens"),
    [("claude-sonnet-5-6", 128_000), ("claude-haiku-4-5", 64_000), ("claude-opus-4-1", 32_000), ("other", 16_000)],
)
async def test_a_reply_may_be_as_long_as_the_model_allows(connect, provider, model, tokens):
    await (await connect(f"anthropic:{model}", messages(text_block("Hi.")))).ask("Go")
    assert provider.requests[0]["max_tokens"] == tokens
