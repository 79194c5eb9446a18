"""Each portable field reaches each wire format, or is reported."""

import copy
import json

import pytest
from support import (
    CHAT,
    GEMINI,
    INTERACTIONS,
    MESSAGES,
    PARIS,
    RESPONSES,
    WEATHER,
    XAI_CHAT,
    XAI_RESPONSES,
    check_body,
    every_route,
    offline,
    prepared,
    warned,
)

import polywire as pw
from polywire import GenerateRequest, Message

SCHEMA = {**WEATHER.parameters, "additionalProperties": False}
HISTORY = [
    Message("user", "Weather?"),
    Message("assistant", "Looking.", tool_calls=[PARIS]),
    Message("tool", "Sunny", tool_call_id="call_a"),
]
EVERYTHING = GenerateRequest(
    messages=HISTORY,
    system="Be brief.",
    max_tokens=99,
    temperature=0,
    top_p=0.5,
    tools=[WEATHER],
    tool_choice={"name": "get_weather"},
    json_schema={"name": "place", "schema": SCHEMA, "strict": True},
)
FUNCTION = {"name": "get_weather", "description": "Today's weather."}
OUTPUT = {"name": "place", "schema": SCHEMA, "strict": True}
BODIES = {
    "responses": {
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": "Weather?"},
            {"type": "message", "role": "assistant", "content": "Looking."},
            {"type": "function_call", "call_id": "call_a", "name": "get_weather", "arguments": '{"city":"Paris"}'},
            {"type": "function_call_output", "call_id": "call_a", "output": "Sunny"},
        ],
        "max_output_tokens": 99,
        "temperature": 0,
        "top_p": 0.5,
        "tools": [{"type": "function", **FUNCTION, "parameters": WEATHER.parameters, "strict": False}],
        "tool_choice": {"type": "function", "name": "get_weather"},
        "text": {"format": {"type": "json_schema", **OUTPUT}},
    },
    "chat": {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Weather?"},
            {
                "role": "assistant",
                "content": "Looking.",
                "tool_calls": [
                    {
                        "id": "call_a",
                        "type": "function",
                        "function": {"name": "get_weather", "arguments": '{"city":"Paris"}'},
                    }
                ],
            },
            {"role": "tool", "tool_call_id": "call_a", "content": "Sunny"},
        ],
        "max_completion_tokens": 99,
        "temperature": 0,
        "top_p": 0.5,
        "tools": [{"type": "function", "function": {**FUNCTION, "parameters": WEATHER.parameters}}],
        "tool_choice": {"type": "function", "function": {"name": "get_weather"}},
        "response_format": {"type": "json_schema", "json_schema": OUTPUT},
    },
    "messages": {
        "system": "Be brief.",
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Weather?"}]},
            {
                "role": "assistant",
                "content": [
                    {"type": "text", "text": "Looking."},
                    {"type": "tool_use", "id": "call_a", "name": "get_weather", "input": {"city": "Paris"}},
                ],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "call_a", "content": "Sunny"}]},
        ],
        "max_tokens": 99,
        "temperature": 0,
        "top_p": 0.5,
        "tools": [{**FUNCTION, "input_schema": WEATHER.parameters}],
        "tool_choice": {"type": "tool", "name": "get_weather"},
        "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
    },
    "generate_content": {
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [
            {"role": "user", "parts": [{"text": "Weather?"}]},
            {
                "role": "model",
                "parts": [
                    {"text": "Looking."},
                    {
                        "functionCall": {"id": "call_a", "name": "get_weather", "args": {"city": "Paris"}},
                        "thoughtSignature": "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=",
                    },
                ],
            },
            {
                "role": "user",
                "parts": [
                    {"functionResponse": {"id": "call_a", "name": "get_weather", "response": {"result": "Sunny"}}}
                ],
            },
        ],
        "tools": [{"functionDeclarations": [{**FUNCTION, "parametersJsonSchema": WEATHER.parameters}]}],
        "toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["get_weather"]}},
        "generationConfig": {
            "maxOutputTokens": 99,
            "temperature": 0,
            "topP": 0.5,
            "responseMimeType": "application/json",
            "responseJsonSchema": SCHEMA,
        },
    },
    "interactions": {
        "system_instruction": "Be brief.",
        "input": [
            {"type": "user_input", "content": [{"type": "text", "text": "Weather?"}]},
            {"type": "model_output", "content": [{"type": "text", "text": "Looking."}]},
            {"type": "function_call", "id": "call_a", "name": "get_weather", "arguments": {"city": "Paris"}},
            {"type": "function_result", "call_id": "call_a", "name": "get_weather", "result": "Sunny"},
        ],
        "tools": [{"type": "function", **FUNCTION, "parameters": WEATHER.parameters}],
        "generation_config": {
            "max_output_tokens": 99,
            "temperature": 0,
            "top_p": 0.5,
            "tool_choice": {"allowed_tools": {"mode": "any", "tools": ["get_weather"]}},
        },
        "response_format": {"type": "text", "mime_type": "application/json", "schema": SCHEMA},
    },
}


def at(body, path):
    for key in path.split("."):
        body = body.get(key) if isinstance(body, dict) else None
    return body


@every_route
def test_e7_every_field_is_spelled_for_an_unlisted_model(route):
    request = prepared(route, EVERYTHING)
    body = {key: value for key, value in request.body.items() if key not in ("model", "include")}
    assert body == BODIES[route.api]
    assert {loss.kind for loss in request.warnings} <= {"approximated"}


@every_route
def test_l5_input_is_unchanged_and_requests_are_identical(route):
    before = copy.deepcopy(EVERYTHING)
    llm, script = offline(route, "a", "b")
    for _ in range(2):
        llm.generate(EVERYTHING, stop="END", extensions={"tools": []})
    assert before == EVERYTHING
    assert script.requests[0].data == script.requests[1].data


@every_route
def test_nothing_unset_is_sent(route):
    request = prepared(route, "Hi")
    own = {"model", "input", "messages", "contents", "include"}
    expected = {"max_tokens": 32_000} if route is MESSAGES else {}
    assert {key: value for key, value in request.body.items() if key not in own} == expected
    assert request.warnings == []


@every_route
@pytest.mark.parametrize("choice", ["auto", "none", "required"])
def test_tool_choices(route, choice):
    body = prepared(route, "Hi", tools=[WEATHER], tool_choice=choice).body
    spelled = "any" if choice == "required" and route.api not in ("chat", "responses") else choice
    assert f'"{spelled}"' in json.dumps(body).lower()


STOPS = list("abcdef")
DROPPED, CHANGED = "dropped_setting", "changed_setting"
THINKING = "generationConfig.thinkingConfig"


@pytest.mark.parametrize(
    ("route", "model", "fields", "path", "sent", "loss"),
    [
        (RESPONSES, "gpt-x", {"stop": "a"}, "stop", None, DROPPED),
        (XAI_RESPONSES, "grok-x", {"stop": "a"}, "stop", None, DROPPED),
        (CHAT, "gpt-4o", {"stop": STOPS}, "stop", STOPS[:4], DROPPED),
        (CHAT, "gpt-5-mini", {"stop": "a"}, "stop", None, DROPPED),
        (XAI_CHAT, "grok-3", {"stop": "ab"}, "stop", ["ab"], None),
        (XAI_CHAT, "grok-4.3", {"stop": "a"}, "stop", None, DROPPED),
        (MESSAGES, "claude-x", {"stop": STOPS}, "stop_sequences", STOPS, None),
        (GEMINI, "gemini-x", {"stop": STOPS}, "generationConfig.stopSequences", STOPS[:5], DROPPED),
        (INTERACTIONS, "gemini-x", {"stop": "a"}, "generation_config.stop_sequences", ["a"], None),
        (RESPONSES, "gpt-x", {"max_tokens": 5}, "max_output_tokens", 16, CHANGED),
        (RESPONSES, "o3", {"temperature": 0.2}, "temperature", None, DROPPED),
        (RESPONSES, "gpt-5.4", {"temperature": 0.2}, "temperature", 0.2, None),
        (RESPONSES, "gpt-5.5", {"temperature": 0.2}, "temperature", None, DROPPED),
        (MESSAGES, "claude-x", {"stop": ["\n", "a"]}, "stop_sequences", ["a"], DROPPED),
        (GEMINI, "gemini-x", {"tool_choice": "auto", "web_search": pw.WebSearch()}, "toolConfig", None, None),
        (
            GEMINI,
            "gemini-x",
            {"tools": [pw.ToolDef("f", strict=True)]},
            "toolConfig.functionCallingConfig.mode",
            "VALIDATED",
            None,
        ),
        (RESPONSES, "gpt-5.4", {"top_p": 0.2, "reasoning": "low"}, "top_p", None, DROPPED),
        (MESSAGES, "claude-x", {"temperature": 1.5}, "temperature", 1, CHANGED),
        (MESSAGES, "claude-opus-4-8", {"temperature": 0}, "temperature", None, DROPPED),
        (MESSAGES, "claude-sonnet-4-20250514", {"temperature": 0}, "temperature", 0, None),
        (MESSAGES, "claude-haiku-4-5", {"top_p": 1, "temperature": 0}, "top_p", None, DROPPED),
        (MESSAGES, "claude-x", {"temperature": 0, "reasoning": "low"}, "temperature", None, DROPPED),
        (
            MESSAGES,
            "claude-opus-5-5",
            {"tool_choice": "required", "tools": [WEATHER]},
            "tool_choice.type",
            "auto",
            CHANGED,
        ),
        (RESPONSES, "gpt-x", {"reasoning": "high"}, "reasoning.effort", "high", None),
        (CHAT, "o3", {"reasoning": "max"}, "reasoning_effort", "high", CHANGED),
        (CHAT, "gpt-4o", {"reasoning": "low"}, "reasoning_effort", None, DROPPED),
        (XAI_RESPONSES, "grok-x", {"reasoning": "minimal"}, "reasoning.effort", "low", CHANGED),
        (MESSAGES, "claude-opus-4-8", {"reasoning": "max"}, "output_config.effort", "max", None),
        (MESSAGES, "claude-opus-4-8", {"reasoning": "none"}, "thinking.type", "disabled", None),
        (MESSAGES, "claude-opus-5-5", {"reasoning": "none"}, "thinking.type", "adaptive", CHANGED),
        (MESSAGES, "claude-haiku-4-5", {"reasoning": "low"}, "thinking.budget_tokens", 2048, None),
        (
            MESSAGES,
            "claude-haiku-4-5",
            {"reasoning": "high", "max_tokens": 4000},
            "thinking.budget_tokens",
            2000,
            CHANGED,
        ),
        (MESSAGES, "claude-haiku-4-5", {"reasoning": "low", "max_tokens": 99}, "thinking", None, DROPPED),
        (GEMINI, "gemini-3-flash", {"reasoning": "low"}, f"{THINKING}.thinkingLevel", "LOW", None),
        (GEMINI, "gemini-2.5-flash", {"reasoning": "none"}, f"{THINKING}.thinkingBudget", 0, None),
        (INTERACTIONS, "gemini-x", {"reasoning": "max"}, "generation_config.thinking_level", "xhigh", CHANGED),
        (MESSAGES, "claude-x", {"cache": "1h"}, "cache_control", {"type": "ephemeral", "ttl": "1h"}, None),
        (RESPONSES, "gpt-x", {"cache": True}, "cache", None, None),
        (GEMINI, "gemini-x", {"cache": "1h"}, "cache", None, DROPPED),
    ],
)
def test_a_setting_is_sent_or_reported(route, model, fields, path, sent, loss):
    request = prepared(route, "Hi", model=model, **fields)
    assert at(request.body, path) == sent
    assert warned(request) == ({(loss, next(iter(fields)))} if loss else set())


def test_anthropics_newer_version_has_no_sampling():
    request = offline(MESSAGES, api_version="2026-10-21")[0].prepare("Hi", temperature=0)
    check_body("anthropic", request.body, anthropic_version="2026-10-21")
    assert request.headers["anthropic-version"] == "2026-10-21"
    assert warned(request) == {(DROPPED, "temperature")}


def test_strict_refuses_a_loss_before_sending():
    llm, script = offline(RESPONSES, "Hi", strict=True)
    with pytest.raises(pw.LossError, match="stop"):
        llm.generate("Hi", stop="a")
    assert script.requests == []


def test_a_result_carries_its_requests_warnings():
    assert warned(offline(RESPONSES, "Hi")[0].generate("Hi", stop="a")) == {(DROPPED, "stop")}
    assert warned(offline(GEMINI, "Hi")[0].generate("Hi", stop="a")) == {("approximated", "stop")}


@every_route
def test_a_failed_tool_result_is_marked(route):
    failed = Message("tool", "Boom", tool_call_id="call_a", is_error=True)
    request = prepared(route, [*HISTORY[:2], failed])
    marks = {"messages": '"is_error": true', "interactions": '"is_error": true'}
    mark = {**marks, "generate_content": '{"error": "Boom"}'}.get(route.api, "[TOOL ERROR] Boom")
    assert mark in json.dumps(request.body)
    assert (("approximated", "is_error") in warned(request)) == (route.api not in marks)


def test_gemini_gets_a_json_result_as_an_object():
    body = prepared(GEMINI, [*HISTORY[:2], Message("tool", '{"c": 2}', tool_call_id="call_a")]).body
    assert body["contents"][2]["parts"][0]["functionResponse"]["response"] == {"c": 2}


@pytest.mark.parametrize(
    ("route", "block"),
    [
        (RESPONSES, {"type": "input_file", "file_id": "f1"}),
        (XAI_RESPONSES, {"type": "input_file", "file_id": "f1"}),
        (CHAT, {"type": "file", "file": {"file_id": "f1"}}),
        (MESSAGES, {"type": "document", "source": {"type": "file", "file_id": "f1"}}),
        (GEMINI, {"fileData": {"fileUri": "f1"}}),
        (INTERACTIONS, {"type": "document", "uri": "f1"}),
    ],
)
def test_file_ids(route, block):
    body = prepared(route, [Message("user", "Read it.", file_ids=["f1"])]).body
    assert json.dumps(block) in json.dumps(body)


def test_extensions_merge_beside_our_settings():
    extensions = {"generationConfig": {"topK": 3}, "tools": [{"codeExecution": {}}], "store": True}
    body = prepared(GEMINI, "Hi", max_tokens=9, tools=[WEATHER], extensions=extensions).body
    assert body["generationConfig"] == {"maxOutputTokens": 9, "topK": 3}
    assert (body["tools"][1], body["store"]) == ({"codeExecution": {}}, True)
    body = prepared(RESPONSES, "Hi", json_schema=SCHEMA, extensions={"text": {"verbosity": "low"}}).body
    assert body["text"].keys() == {"format", "verbosity"}


@pytest.mark.parametrize(
    ("prompt", "fields", "named"),
    [
        ("Hi", {"max_token": 5}, "max_tokens"),
        ("Hi", {"max_tokens": 0}, "max_tokens"),
        ("Hi", {"temperature": "hot"}, "temperature"),
        ("Hi", {"temperature": float("nan")}, "temperature"),
        ("Hi", {"tool_choice": "any"}, "required"),
        ("Hi", {"tool_choice": "required"}, "tools"),
        ("Hi", {"tool_choice": {"name": "other"}, "tools": [WEATHER]}, "other"),
        ("Hi", {"tools": [WEATHER, WEATHER]}, "Rename"),
        ("Hi", {"tools": [pw.ToolDef("a b")]}, "a b"),
        ("Hi", {"extensions": {"stream": True}}, "stream"),
        ("Hi", {"extensions": {"a": object()}}, "JSON"),
        (" ", {}, "nothing to send"),
        (7, {}, "Expected text"),
        ([Message("robot", "Hi")], {}, "role"),
        ([Message("user", 7)], {}, "content"),
        ([Message("tool", "7")], {}, "tool_call_id"),
        ([Message("assistant", tool_calls=[{"id": "a"}])], {}, "malformed"),
    ],
)
def test_a_bad_request_fails_before_sending(face, prompt, fields, named):
    with pytest.raises(pw.InvalidRequestError, match=named):
        face(face.provider(CHAT).generate(prompt, **fields))
    assert face.server.requests == []


def test_none_means_absent():
    assert Message("assistant", None, tool_calls=None, file_ids=None) == Message("assistant")
    assert prepared(RESPONSES, "Hi", tools=[pw.ToolDef("f", None, None, None)]).warnings == []


def test_a_missing_model_is_named():
    with pytest.raises(pw.InvalidRequestError, match="openai/<model>"):
        pw.get_provider("openai", api_key="k").prepare("Hi")
