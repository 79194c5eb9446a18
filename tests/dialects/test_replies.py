"""What each wire format can say, beyond a healthy reply."""

import json

import pytest
from support import CHAT, GEMINI, INTERACTIONS, MESSAGES, PARIS, RESPONSES, drain, every_dialect, offline, sse, warned

import polywire as pw
from polywire import ToolCall, Usage
from polywire.testing import HttpReply, Reply, render


def streamed(route, *frames, **fields):
    return drain(offline(route, sse(*frames, **fields))[0].stream("Hi"))


def plain(route, body):
    return offline(route, HttpReply.json(body))[0].generate("Hi")


def chunk(finish=None, **delta):
    return {"id": "c1", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def fragment(arguments, name=None, **fields):
    return chunk(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])


def candidate(*parts, **fields):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **fields}]}


def frames_of(route, reply):
    chunks = render(reply, route.api, stream=True).chunks
    return [json.loads(c.partition(b"data: ")[2]) for c in chunks if b"[DONE]" not in c]


A, B = ToolCall("a", "add", {"x": 1}), ToolCall("b", "add", {"x": 2})
CALL_STREAMS = {
    "s1 reused index": (
        [
            fragment('{"x":1}', "add", id="a", index=0),
            fragment('{"x":', "add", id="b", index=0),
            fragment("2}", index=0),
        ],
        [A, B],
    ),
    "s1 no index": ([fragment('{"x":', "add", id="a"), fragment("1}"), fragment('{"x":2}', "add", id="b")], [A, B]),
    "s2 repeated identity": ([fragment(piece, "add", id="a", index=0) for piece in ('{"x"', ":1}")], [A]),
    "s2 blank identity": ([fragment('{"x"', "add", id="a", index=0), fragment(":1}", "", id="", index=0)], [A]),
    "s2 changing id": ([fragment('{"x"', "add", id="a", index=0), fragment(":1}", id="z", index=0)], [A]),
    "s3 no arguments": ([fragment("", "add", id="a", index=0)], [ToolCall("a", "add", {})]),
    "late name": ([fragment('{"x"', id="a", index=0), fragment(":1}", "add", index=0)], [A]),
    "interleaved": (
        [
            fragment('{"x":', "add", id="a", index=0),
            fragment('{"x":', "add", id="b", index=1),
            fragment("1}", index=0),
            fragment("2}", index=1),
        ],
        [A, B],
    ),
}


@pytest.mark.parametrize("name", CALL_STREAMS)
def test_chat_call_fragments(face, name):
    frames, calls = CALL_STREAMS[name]
    seen = face(face.provider(CHAT, sse(*frames, chunk("tool_calls"))).stream("Hi"))
    assert seen.result.tool_calls == calls
    for call in calls:
        shown = "".join(event.text for event in seen.of("tool_call_delta") if event.id == call.id)
        assert json.loads(shown or "{}") == call.arguments


@pytest.mark.parametrize("route", [RESPONSES, MESSAGES, INTERACTIONS], ids=str)
def test_interleaved_calls(route):
    first, *middle = frames_of(route, Reply(tool_calls=[A, B], piece_size=2))
    index = "output_index" if route is RESPONSES else "index"
    a, b = ([frame for frame in middle if frame.get(index) == n] for n in (0, 1))
    mixed = [frame for pair in zip(a, b, strict=True) for frame in pair]
    seen = streamed(route, first, *mixed, *middle[len(mixed) :])
    assert seen.result.tool_calls == [A, B]
    assert "".join(e.text for e in seen.of("tool_call_delta") if e.id == "b") == '{"x":2}'


def test_calls_without_ids_get_distinct_ones():
    seen = streamed(CHAT, fragment('{"x":1}', "add"), fragment('{"x":2}', "add"), chunk("stop"))
    ids = [call.id for call in seen.result.tool_calls]
    assert ids == [event.id for event in seen.of("tool_call_start")]
    assert len(set(ids)) == 2


def test_s4_s5_bare_and_crowded_chunks():
    seen = streamed(
        CHAT,
        {"id": "", "choices": []},
        chunk("stop", reasoning_content="2+2", content="4"),
        {"choices": [{"index": 0, "content_filter_results": {}}]},
        {"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 1}},
    )
    assert [event.type for event in seen.events] == ["reasoning_delta", "text_delta", "usage", "done"]
    assert (seen.result.response_id, seen.result.stop_reason) == ("c1", "end")
    assert seen.result.usage == Usage(3, 1)


def test_s7_chat_ends_at_done_or_a_finish_reason():
    assert streamed(CHAT, chunk(content="Hi"), b"data: [DONE]\n\n").result.stop_reason == "other"
    assert streamed(CHAT, chunk("stop", content="Hi"), then="reset").result.text == "Hi"
    assert streamed(CHAT, b"data: [DONE]\n\n").error
    assert streamed(CHAT, chunk("end_turn", content="Hi")).error
    assert isinstance(streamed(CHAT, chunk("error", content="Hi")).error, pw.ServerError)


def test_a_server_that_ignores_stream_is_still_read():
    assert streamed(CHAT, render(Reply("Whole"), "chat", stream=False).body).text == "Whole"


def test_s8_responses_endings():
    *frames, last = frames_of(RESPONSES, Reply("Hello", [PARIS]))
    emptied = {**last, "response": {**last["response"], "output": []}}
    only_deltas = [frame for frame in frames if not frame["type"].endswith(".done")]
    for kept in (frames, only_deltas):
        result = streamed(RESPONSES, *kept, emptied).result
        assert (result.text, result.tool_calls) == ("Hello", [PARIS])
    error = {"code": "server_error", "message": "Gone wrong"}
    failed = {"type": "response.failed", "response": {"status": "failed", "error": error}}
    seen = streamed(RESPONSES, *frames, failed)
    assert (type(seen.error), seen.error.partial.text) == (pw.ServerError, "Hello")
    flat = {"type": "error", "code": "rate_limit_exceeded", "message": "Slow"}
    assert streamed(RESPONSES, flat).error.status == 429


@every_dialect
@pytest.mark.parametrize("stop", ["max_tokens", "refusal"])
def test_l7_what_the_model_decided_is_returned_without_calls(face, route, stop):
    reply = Reply("So far", [PARIS], stop=stop)
    llm = face.provider(route, reply, reply)
    seen = face(llm.stream("Hi"))
    assert not seen.of("tool_call_done")
    for result in (seen.result, face(llm.generate("Hi"))):
        assert result.stop_reason == ("max_tokens" if route is INTERACTIONS else stop)
        assert (result.text, result.tool_calls, result.usage) == ("So far", [], reply.usage)
        assert warned(result) == {("withheld_call", "tool_calls")}
        assert "get_weather" not in json.dumps(result.assistant_content)


@pytest.mark.parametrize("arguments", ['{"path":"a', "[1]", '{"a":1}{"a":2}'])
def test_l7_broken_arguments_are_withheld_whatever_the_label(arguments):
    frames = [fragment("{}", "f", id="a", index=0), fragment(arguments, "f", id="b", index=1)]
    result = streamed(CHAT, *frames, chunk("tool_calls")).result
    assert (result.stop_reason, result.tool_calls) == ("incomplete", [])


@pytest.mark.parametrize("route", [MESSAGES, INTERACTIONS], ids=str)
def test_a_call_whose_block_never_closed_is_withheld(route):
    frames = frames_of(route, Reply(tool_calls=[PARIS]))
    kept = [f for f in frames if f.get("type") != "content_block_stop" and f.get("event_type") != "step.stop"]
    assert streamed(route, *kept).result.tool_calls == []


@every_dialect
def test_s10_an_unknown_stop_reason_is_other(route):
    body = render(Reply("Hi"), route.api, stream=False).body
    for normal in (b'"stop"', b'"end_turn"', b'"STOP"', b'"completed"'):
        body = body.replace(normal, b'"eos_token"')
    result = plain(route, json.loads(body))
    assert (result.stop_reason, result.provider_stop_reason) == ("other", "eos_token")


def test_s9_textless_deltas_stay_on_their_block():
    first, start, *rest = frames_of(MESSAGES, Reply("Cited"))
    source = {"type": "web_search_result_location", "url": "https://a.example", "title": "A"}
    delta = {"type": "citations_delta", "citation": source}
    cite = {"type": "content_block_delta", "index": 0, "delta": delta}
    result = streamed(MESSAGES, first, start, cite, *rest).result
    assert result.assistant_content["blocks"] == [{"type": "text", "text": "Cited", "citations": [source]}]
    assert result.citations == [pw.Citation("https://a.example", "A", 0, 5)]


def test_s11_many_fragments_make_one_call():
    call = ToolCall("a", "write", {"text": "x" * 100_000})
    seen = drain(offline(CHAT, Reply(tool_calls=[call], piece_size=1))[0].stream("Hi"))
    assert seen.result.tool_calls == [call]
    assert len(seen.of("tool_call_delta")) > 100_000


def test_s12_byte_offsets_become_characters():
    grounding = {
        "groundingChunks": [{"web": {"uri": "https://a.example"}}],
        "groundingSupports": [{"segment": {"partIndex": 1, "endIndex": 5}, "groundingChunkIndices": [0]}],
    }
    parts = [{"text": "Voilà: "}, {"text": "Café au lait"}]
    body = candidate(*parts, finishReason="STOP", groundingMetadata=grounding)
    note = {"type": "url_citation", "url": "https://a.example", "start_index": 8, "end_index": 13}
    content = [{"type": "text", "text": "Voilà: Café au lait", "annotations": [note]}]
    interaction = {"status": "completed", "steps": [{"type": "model_output", "content": content}]}
    for result in (plain(GEMINI, body), streamed(GEMINI, body).result, plain(INTERACTIONS, interaction)):
        (citation,) = result.citations
        assert result.text[citation.start : citation.end] == "Café"


def test_geminis_stop_in_mid_stream_is_not_the_end():
    frames = [candidate({"text": "a"}, finishReason="STOP"), candidate({"text": "b"})]
    assert streamed(GEMINI, *frames).error.partial.text == "ab"
    assert streamed(GEMINI, frames[0], then="reset").error
    assert streamed(GEMINI, frames[0], b'data: {"cand').error
    assert streamed(GEMINI, *frames, frames[0]).result.text == "aba"


def test_vertex_streams_arguments_by_path():
    def piece(*entries):
        return candidate({"functionCall": {"partialArgs": list(entries), "willContinue": True}})

    frames = [
        candidate({"functionCall": {"name": "f", "willContinue": True}}),
        piece({"jsonPath": "$.a[0].b", "stringValue": "Pa"}),
        piece({"jsonPath": "$.a[0].b", "stringValue": "ris"}, {"jsonPath": "$.a[1]", "numberValue": 0}),
        piece({"jsonPath": "$['c d']", "nullValue": None}, {"jsonPath": "$.e", "boolValue": False}),
    ]
    seen = streamed(GEMINI, *frames, candidate({"functionCall": {}}, finishReason="STOP"))
    (call,), deltas = seen.result.tool_calls, [event.text for event in seen.of("tool_call_delta")]
    assert (deltas[0], json.loads("".join(deltas))) == ('{"a":[{"b":"Pa', call.arguments)
    assert call.arguments == {"a": [{"b": "Paris"}, 0], "c d": None, "e": False}
    assert streamed(GEMINI, *frames, candidate(finishReason="STOP")).result.tool_calls == []


def test_e5_an_empty_gemini_reply_says_why():
    blocked = {"promptFeedback": {"blockReason": "SAFETY"}}
    for result in (plain(GEMINI, blocked), streamed(GEMINI, blocked).result):
        assert (result.stop_reason, result.provider_stop_reason) == ("refusal", "SAFETY")
    result = plain(GEMINI, {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]})
    assert (result.stop_reason, result.provider_stop_reason) == ("other", "MALFORMED_FUNCTION_CALL")
    with pytest.raises(pw.MalformedResponseError, match="no candidates"):
        plain(GEMINI, {"usageMetadata": {"promptTokenCount": 1}})


def test_u1_running_totals_are_not_added():
    frames = [
        candidate({"text": "a"}) | {"usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": n}}
        for n in (1, 4, 9)
    ]
    assert streamed(GEMINI, *frames, candidate(finishReason="STOP")).result.usage == Usage(10, 9)


@pytest.mark.parametrize(
    ("route", "usage", "expected"),
    [
        (
            MESSAGES,
            {"input_tokens": 5, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20, "output_tokens": 1},
            Usage(125, 1, 100, 20),
        ),
        (
            CHAT,
            {"prompt_tokens": 125, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 100}},
            Usage(125, 1, 100),
        ),
        (
            CHAT,
            {
                "prompt_tokens": 1,
                "completion_tokens": 2,
                "total_tokens": 93,
                "completion_tokens_details": {"reasoning_tokens": 90},
            },
            Usage(1, 92, reasoning=90),
        ),
        (
            RESPONSES,
            {"input_tokens": 1, "output_tokens": 92, "output_tokens_details": {"reasoning_tokens": 90}},
            Usage(1, 92, reasoning=90),
        ),
        (
            GEMINI,
            {"promptTokenCount": 1, "candidatesTokenCount": 2, "thoughtsTokenCount": 90},
            Usage(1, 92, reasoning=90),
        ),
    ],
)
def test_u2_u3_cache_is_input_and_reasoning_is_output(route, usage, expected):
    body = json.loads(render(Reply("Hi"), route.api, stream=False).body)
    body["usageMetadata" if route is GEMINI else "usage"] = usage
    assert plain(route, body).usage == expected


def test_usages_add():
    assert sum([Usage(1, 2), Usage(3, 4, cached_input=2), Usage()]) == Usage(4, 6, 2, total=10)


def test_arguments_that_never_came_are_not_taken_for_none():
    created, added, *_, last = frames_of(RESPONSES, Reply(tool_calls=[A]))
    emptied = {**last, "response": {**last["response"], "output": []}}
    restated = {"type": "response.function_call_arguments.done", "output_index": 0, "arguments": '{"x":1}'}
    assert streamed(RESPONSES, created, added, restated, emptied).result.tool_calls == [A]
    assert streamed(RESPONSES, created, added, emptied).result.tool_calls == []
    assert streamed(CHAT, fragment("", "add", id="a"), b"data: [DONE]\n\n").result.tool_calls == []


def test_chat_endings_that_need_a_second_look():
    assert streamed(CHAT, chunk("tool_calls", content="Hi")).result.stop_reason == "other"
    assert streamed(CHAT, chunk("end_turn", content="Hi"), b"data: [DONE]\n\n").result.stop_reason == "end"


def test_a_failure_that_the_request_caused_is_not_retryable():
    failed = {"status": "failed", "error": {"code": "failed_to_download_image", "message": "No"}}
    assert isinstance(
        streamed(RESPONSES, {"type": "response.failed", "response": failed}).error, pw.InvalidRequestError
    )
