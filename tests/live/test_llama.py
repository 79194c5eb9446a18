"""A real model behind llama.cpp's server."""

import dataclasses
import math
import subprocess
import sys

import pytest
from local_server import serve
from support import ROOT, WEATHER, chat_on

from polywire import ConnectionFailedError, ContextOverflowError, get_provider

pytestmark = pytest.mark.timeout(1200)
every_api = pytest.mark.parametrize("api", ["chat", "responses", "messages"])
CAPITAL = "What is the capital of France?"
COAT = "What is the weather in Paris?"


@every_api
def test_text_plain_and_streamed(face, llama, api):
    llm = llama(api)
    plain, streamed = face(llm.generate(CAPITAL)), face(llm.stream(CAPITAL))
    assert "Paris" in plain.text
    assert plain.text == streamed.text == streamed.result.text
    assert plain.stop_reason == streamed.result.stop_reason == "end"
    assert plain.usage.output > 0


@every_api
def test_tool_call_plain_and_streamed(face, llama, api):
    llm = llama(api)
    streamed = face(llm.stream(COAT, tools=[WEATHER]))
    assert {event.id for event in streamed.of("tool_call_delta")} == {streamed.result.tool_calls[0].id}
    for result in (face(llm.generate(COAT, tools=[WEATHER])), streamed.result):
        assert [(c.name, c.arguments) for c in result.tool_calls] == [("get_weather", {"city": "Paris"})]
        assert result.stop_reason == "tool_use"


def test_overflow_is_typed(face, llama):
    with pytest.raises(ContextOverflowError):
        face(llama().generate("word " * 5000))


def test_the_example_answers(llama_url):
    command = [sys.executable, ROOT / "examples/local_model.py", CAPITAL]
    assert "Paris" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


@every_api
def test_a_tool_loop(face, llama, api):
    def get_weather(city: str) -> str:
        """Today's weather."""
        return f"It is 18 degrees and sunny in {city}."

    result = face(llama(api).stream_tools(COAT, [get_weather])).result
    assert result.tool_results[0].call.arguments == {"city": "Paris"}
    assert "18" in result.text


@dataclasses.dataclass
class Person:
    name: str
    age: int
    city: str


def test_a_typed_extraction(face, llama):
    prompt = "Extract as JSON: Ada is 36 and lives in London."
    assert face(llama().structured_output(prompt, Person)) == Person("Ada", 36, "London")


def test_a_chat_moves_across_dialects_through_save_and_load(face, llama, tmp_path):
    chat = chat_on(llama("chat"))
    face(chat.send("My name is Ada. Say hello."))
    for api, prompt in (("messages", CAPITAL), ("responses", "What is my name?")):
        chat.save(tmp_path / "chat.json")
        chat = type(chat).load(tmp_path / "chat.json", llama(api))
        face(chat.send(prompt))
    assert "Paris" in chat.messages[3].text
    assert "Ada" in chat.messages[5].text


def test_a_request_falls_back_when_its_server_has_stopped(llama_url):
    spare = get_provider("compatible/smol", api="messages", base_url=llama_url)
    with serve() as url:
        llm = get_provider("compatible/smol", base_url=url, fallback=[spare], max_retries=0)
        assert not llm.generate(CAPITAL).attempts
    result = llm.generate(CAPITAL)
    assert "Paris" in result.text
    assert [type(attempt.error) for attempt in result.attempts] == [ConnectionFailedError]


def test_embeddings_keep_their_order(face, llama):
    texts = [f"{n}" for n in range(70)]
    vectors = face(llama().embed(texts)).vectors
    (alone,) = face(llama().embed(texts[66])).vectors
    assert min(range(70), key=lambda n: math.dist(vectors[n], alone)) == 66


@every_api
def test_the_named_vendor_counts_lists_and_shows_truncation(llama_url, api):
    llm = get_provider("llamacpp/smol", api=api, base_url=llama_url)
    assert llm.generate("Write a long story.", max_tokens=8).stop_reason == "max_tokens"
    if api == "messages":
        assert llm.count_tokens(CAPITAL) > 5
    else:
        assert [model.id for model in llm.list_models()] == ["smol"]
