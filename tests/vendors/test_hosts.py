import re

import pytest
from support import PARIS, WEATHER, check_body, needs_shared, recorded_reply, recordings, warned

import polywire as pw
from polywire import Message
from polywire.testing import HttpReply, Reply, ScriptedProvider

HISTORY = [
    Message("user", "Hi"),
    Message("assistant", tool_calls=[PARIS]),
    Message("tool", "Sunny", tool_call_id="call_a"),
    Message("user", "And?"),
]


@needs_shared
@pytest.mark.parametrize("vendor", ["groq", "deepseek", "mistral", "openrouter", "together", "ollama", "llamacpp"])
def test_we_send_what_the_host_accepted_and_read_what_it_said(vendor):
    cases = [case for case in recordings() if case["vendor"] == vendor and case["kind"] != "error"]
    accepted = [case["request"] for case in cases if case["request"]]
    fields = {field for request in accepted for field in request["body"]}
    settings = {"max_tokens": 9, "tools": [WEATHER], "temperature": 1}
    settings = {name: value for name, value in settings.items() if name in fields}
    settings |= {"reasoning": "high"} if fields & {"reasoning", "reasoning_effort"} else {}
    ours = ScriptedProvider(name=f"{vendor}/m").prepare(HISTORY, stream="stream" in fields, **settings)
    assert ours.body.keys() <= fields
    if "localhost" not in ours.url:
        assert ours.url in {request["url"] for request in accepted}
    for case in cases:
        llm = ScriptedProvider(recorded_reply(case), name=f"{vendor}/m")
        result = llm.generate("Hi") if case["kind"] == "generate" else llm.stream("Hi").result
        assert result.stop_reason == case["expected"].get("stop_reason", result.stop_reason)


@pytest.mark.parametrize("vendor", ["ollama", "llamacpp", "vllm"])
def test_a_local_server_needs_no_key_and_has_no_price(vendor):
    request = pw.get_provider(f"{vendor}/m").prepare(HISTORY)
    check_body("openai-chat", request.body)
    assert (request.url.startswith("http://localhost:"), "authorization" in request.headers) == (True, False)
    assert ScriptedProvider("Hi", name=f"{vendor}/gpt-4o").generate("Hi").cost is None


def test_h10_mistral_gets_its_ids_and_its_order_of_turns():
    messages = ScriptedProvider(name="mistral/m").prepare(HISTORY).body["messages"]
    assert [message["role"] for message in messages] == ["user", "assistant", "tool", "assistant", "user"]
    assert re.fullmatch("[a-zA-Z0-9]{9}", messages[2]["tool_call_id"])
    assert messages[1]["tool_calls"][0]["id"] == messages[2]["tool_call_id"]


def test_deepseek_gets_its_schema_in_the_prompt():
    llm = ScriptedProvider(Reply.value({"city": "Oslo"}), name="deepseek/m")
    parsed = llm.structured_result(HISTORY, WEATHER.parameters)
    body = llm.requests[0].body
    assert (body["response_format"], body["messages"][2]["reasoning_content"]) == ({"type": "json_object"}, "")
    assert '"required":["city"]' in body["messages"][0]["content"]
    assert warned(parsed.result) == {("weakened_schema", "json_schema")}


def test_togethers_eos_is_a_normal_end():
    reply = HttpReply.json({"choices": [{"message": {"content": "Hi"}, "finish_reason": "eos"}]})
    assert ScriptedProvider(reply, name="together/m").generate("Hi").stop_reason == "end"


def test_a_user_adds_or_overrides_a_vendor(monkeypatch):
    monkeypatch.setenv("ACME_KEY", "k")
    api = pw.Api("chat", pw.Quirks(max_stops=0), models={"^big": {"max_stops": 1}})
    own = [pw.Vendor(name, "https://acme.example/v1", ["ACME_KEY"], [api]) for name in ("acme", "groq")]
    for name, stop in (("acme/small", None), ("groq/big", ["a"])):
        request = pw.get_provider(name, vendors=own).prepare("Hi", stop="a")
        assert (request.url, request.body.get("stop")) == ("https://acme.example/v1/chat/completions", stop)
