"""The simulator is faithful: the official SDKs read its healthy replies."""

import json

import anthropic
import openai
import pytest
from google import genai
from support import FULL, PARIS

ASK = [{"role": "user", "content": "Hi"}]
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*experimental")


@pytest.fixture(autouse=True)
def _replies(server):
    server.add(FULL, FULL)


def test_openai_responses(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="k") as client:
        plain = client.responses.create(model="m", input="Hi")
        with client.responses.stream(model="m", input="Hi") as stream:
            deltas = [event.delta for event in stream if event.type == "response.output_text.delta"]
            streamed = stream.get_final_response()
    assert "".join(deltas) == FULL.text
    for response in (plain, streamed):
        assert (response.output_text, response.usage.total_tokens) == (FULL.text, 15)
        assert json.loads(response.output[-1].arguments) == PARIS.arguments


def test_openai_chat(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="k") as client:
        plain = client.chat.completions.create(model="m", messages=ASK)
        with client.chat.completions.stream(model="m", messages=ASK) as stream:
            streamed = stream.get_final_completion()
    for response in (plain, streamed):
        message = response.choices[0].message
        assert (message.content, response.usage.total_tokens) == (FULL.text, 15)
        assert json.loads(message.tool_calls[0].function.arguments) == PARIS.arguments


def test_anthropic(server):
    with anthropic.Anthropic(base_url=server.url, api_key="k") as client:
        plain = client.messages.create(model="m", max_tokens=9, messages=ASK)
        with client.messages.stream(model="m", max_tokens=9, messages=ASK) as stream:
            streamed = stream.get_final_message()
    for message in (plain, streamed):
        thinking, text, call = message.content
        assert (thinking.thinking, text.text, call.input) == (FULL.reasoning, FULL.text, PARIS.arguments)
        assert (message.stop_reason, message.usage.output_tokens) == ("tool_use", 5)


@pytest.fixture
def google(server):
    with genai.Client(api_key="k", vertexai=False, http_options={"base_url": server.url}) as client:
        yield client


def test_gemini(google):
    plain = [google.models.generate_content(model="m", contents="Hi")]
    for chunks in (plain, list(google.models.generate_content_stream(model="m", contents="Hi"))):
        parts = [part for chunk in chunks for part in chunk.parts]
        assert "".join(part.text or "" for part in parts if not part.thought) == FULL.text
        assert [part.function_call.args for part in parts if part.function_call] == [PARIS.arguments]
        assert chunks[-1].candidates[0].finish_reason == "STOP"


def test_gemini_interactions(google):
    plain = google.interactions.create(model="m", input="Hi")
    assert (plain.steps[1].content[0].text, plain.steps[2].arguments) == (FULL.text, PARIS.arguments)
    events = list(google.interactions.create(model="m", input="Hi", stream=True))
    deltas = [event.delta for event in events if event.event_type == "step.delta"]
    assert "".join(delta.text for delta in deltas if delta.type == "text") == FULL.text
    assert events[-1].interaction.status == "requires_action"
