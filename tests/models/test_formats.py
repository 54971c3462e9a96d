"""Which of OpenAI's formats a server gets, and what each provider needs in another model's turns."""

import json

import pytest

from tenfold import ConfigError
from tenfold.models.providers import open_model
from tests.models.test_adapters import FUNCTION, READ, REASONING, output_message, piece
from tests.support.provider import Response, chat, chunk, error, responses

NEEDS_RESPONSES = error(
    400,
    "Function tools with reasoning_effort are not supported for gpt-6-sol in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
)
RESPONSES = '[providers.openai]\nformat = "responses"'


def in_either_format(body):
    return responses(output_message("responses")) if "input" in body else chat("chat")


def formats(provider):
    return ["responses" if "input" in body else "chat" for body in provider.requests]


async def test_the_config_chooses_the_format_before_the_environment(connect, provider, monkeypatch):
    provider.respond = in_either_format
    monkeypatch.setenv("OPENAI_API_FORMAT", "responses")
    assert (await (await connect("openai:m")).ask("Go")).text == "responses"
    assert (await (await connect("openai:m", config='[providers.openai]\nformat = "chat"')).ask("Go")).text == "chat"
    assert (await (await connect("deepseek")).ask("Go")).text == "chat"
    monkeypatch.setenv("OPENAI_API_FORMAT", "completions")
    with pytest.raises(ConfigError, match="OPENAI_API_FORMAT should be 'chat' or 'responses'"):
        await (await connect("openai:m")).ask("Go")


async def test_a_gateway_that_asks_for_responses_gets_them_from_then_on(connect, provider):
    app = await connect("openai:gpt-6-sol", NEEDS_RESPONSES, responses(FUNCTION), responses(output_message("Done.")))
    assert (await app.ask("Go")).text == "Done."
    assert formats(provider) == ["chat", "responses", "responses"]


async def test_a_gateway_with_neither_format_has_both_its_errors_shown(connect):
    answer = await (await connect("openai:gpt-6-sol", NEEDS_RESPONSES, error(404, "No such route"))).ask("Go")
    assert "Function tools" in answer.reason
    assert "No such route" in answer.reason


async def test_azures_path_gets_responses_with_encrypted_reasoning(connect, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/openai/v1/")
    provider.respond = in_either_format
    assert (await (await connect("openai:gpt-6-sol")).ask("Go")).text == "responses"
    assert provider.path == "/openai/v1/responses"
    assert provider.requests[0]["include"] == ["reasoning.encrypted_content"]


@pytest.mark.parametrize(
    ("url", "first"),
    [
        ("https://shop.openai.azure.com/openai/v1/", "OpenAIResponses"),
        ("https://shop.services.ai.azure.com/openai/v1", "OpenAIResponses"),
        ("https://shop.cognitiveservices.azure.com/openai/v1", "OpenAIResponses"),
        ("https://shop.openai.azure.us/openai/v1", "OpenAIResponses"),
        ("https://shop.openai.azure.com/openai/deployments/main", "ChatCompletions"),
        ("https://api.groq.com/openai/v1", "ChatCompletions"),
    ],
)
async def test_azure_is_known_by_its_host_whatever_the_deployment_is_called(url, first):
    model = open_model("openai:main", 9000, {}, {"OPENAI_BASE_URL": url})  # which sends nothing
    assert type(getattr(model, "_in_use", model)).__name__ == first
    await model.close()


async def test_reasoning_that_is_only_an_id_is_not_sent_back(connect, provider):
    bare = {"type": "reasoning", "id": "rs_1", "summary": []}
    await (await connect("openai:gpt", responses(bare, FUNCTION), responses(output_message("Done.")))).ask("Go")
    assert [item.get("id") for item in provider.requests[1]["input"]] == [None] * 3
    assert "include" not in provider.requests[1]


async def test_a_session_outlives_a_change_of_format(connect, provider):
    thoughtful = Response([chunk({"reasoning_content": "Hm."}), *chat("One.").events])
    session = (await (await connect("openai:m", thoughtful)).ask("Go")).session
    app = await connect("openai:m", responses(REASONING, output_message("Two.")), config=RESPONSES)
    assert (await app.session(id=session).ask("Again")).text == "Two."
    assert (await (await connect("openai:m", chat("Three."))).session(id=session).ask("Again")).text == "Three."
    assert "One." in json.dumps(provider.requests[1])
    assert "Two." in json.dumps(provider.requests[2])


def assistant_turns(provider):
    return [each for each in provider.requests[-1]["messages"] if each["role"] == "assistant"]


def signatures(turn):
    return [call.get("extra_content", {}).get("google", {}).get("thought_signature") for call in turn["tool_calls"]]


@pytest.mark.parametrize("main", ["gemini:gemini-pro-latest", "openai:google/gemini-3-pro"])
async def test_gemini_gets_a_placeholder_for_the_fast_models_signature(agent, provider, keys, main):
    def signed(signature):
        first = piece(0, "a", "List", "{}", extra_content={"google": {"thought_signature": signature}})
        return Response([first, piece(1, "b", "List", "{}"), chunk(finish="tool_calls")])

    provider.queue += [signed("fast"), signed("main"), chat("Nine.")]
    app = await agent(f'model = "{main}"\nfast_model = "gemini"\n[limits]\nfast_steps = 1')
    assert (await app.ask("When do we open?")).text == "Nine."
    assert [*map(signatures, assistant_turns(provider))] == [["skip_thought_signature_validator", None], ["main", None]]


@pytest.mark.parametrize(
    ("model", "reasoning"),
    [("deepseek", ""), ("openai:deepseek/deepseek-v4-pro", ""), ("openai:kimi-k2.5", " "), ("qwen", None)],
)
async def test_deepseek_and_kimi_get_blank_reasoning_on_another_models_turns(connect, provider, model, reasoning):
    session = (await (await connect("openai:m", chat(calls=[("Read", READ)]), chat("One."))).ask("Go")).session
    await (await connect(model, chat("Two."))).session(id=session).ask("Again")
    assert [turn.get("reasoning_content") for turn in assistant_turns(provider)] == [reasoning] * 2
    assert "extra_content" not in json.dumps(provider.requests[-1])
