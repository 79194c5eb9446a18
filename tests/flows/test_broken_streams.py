"""A stream succeeds only on the provider's completion signal."""

import json
import tracemalloc

import pytest
from msgspec.structs import replace
from support import CHAT, FULL, GEMINI, PARIS, drain, every_dialect, every_route, offline, sse

from polywire import (
    DeadlineError,
    MalformedResponseError,
    OverloadedError,
    PolywireError,
    QuotaError,
    RequestTimeoutError,
    ResponseTooLargeError,
    StreamInterruptedError,
    Usage,
)
from polywire.testing import HttpReply, Reply, render


def healthy(route, reply=FULL):
    return render(reply, route.api, stream=True)


def frames_before_signal(route):
    return len(healthy(route, replace(FULL, fault="cut")).chunks)


def assert_broken(streamed, kind):
    error = streamed.error
    assert isinstance(error, kind)
    assert streamed.events[-1].type == "error"
    assert streamed.events[-1].error is error
    assert not streamed.of("done") + streamed.of("tool_call_done")
    partial = error.partial
    assert (partial.text, partial.stop_reason) == (streamed.text, "incomplete")
    assert (partial.tool_calls, partial.error, partial.message.raw_content) == ([], error, None)


@every_route
def test_a_healthy_stream_equals_the_plain_reply(face, route):
    llm = face.provider(route, render(FULL, route.api, stream=False), healthy(route))
    plain, streamed = face(llm.generate("Hi")), face(llm.stream("Hi"))
    assert streamed.result.message == plain.message
    assert (streamed.text, plain.reasoning, plain.usage) == (FULL.text, FULL.reasoning, FULL.usage)
    assert [event.type for event in streamed.events[-3:]] == ["tool_call_done", "usage", "done"]
    assert json.loads("".join(e.text for e in streamed.of("tool_call_delta"))) == PARIS.arguments
    assert (plain.request_id, plain.stop_reason) == ("req_1", "tool_use")
    assert face.server.connections == 1


@every_dialect
@pytest.mark.parametrize("ending", ["end", "close", "reset"])
def test_s7_an_end_at_any_frame_raises(face, route, ending):
    frames = healthy(route).chunks
    llm = face.provider(route, max_retries=0)
    for kept in range(frames_before_signal(route) + 1):
        face.server.add(sse(*frames[:kept], then=ending))
        streamed = face(llm.stream("Hi"))
        assert_broken(streamed, StreamInterruptedError)
    assert streamed.text == FULL.text


@every_dialect
def test_s7_an_end_at_any_byte_raises(route):
    frames = healthy(route).chunks
    kept = frames_before_signal(route)
    body = b"".join(frames[:kept]) + frames[kept].rstrip()[:-1]
    for cut in range(len(body) + 1):
        llm, _ = offline(route, sse(body[:cut]))
        assert_broken(drain(llm.stream("Hi")), StreamInterruptedError)


@every_dialect
@pytest.mark.parametrize("fault", ["stall", "pings"])
def test_e6_silence_and_pings_time_out(face, route, fault):
    llm = face.provider(route, replace(FULL, fault=fault), timeout=0.3)
    streamed = face(llm.stream("Hi"))
    assert_broken(streamed, RequestTimeoutError)
    assert streamed.text == FULL.text
    assert len(face.server.requests) == 1


@pytest.mark.parametrize("ping", [b'data: {"choices": [{"delta": {}}]}\n\n', b"data: ", b"\n"])
def test_e6_empty_chunks_and_drips_are_not_progress(face, ping):
    reply = sse(*healthy(CHAT).chunks[:5], then="pings", ping=ping)
    assert_broken(face(face.provider(CHAT, reply, timeout=0.3).stream("Hi")), RequestTimeoutError)


def test_e6_the_deadline_ends_a_stream_that_keeps_going(face):
    more = b'data: {"choices": [{"delta": {"content": "a"}}]}\n\n'
    streamed = face(face.provider(CHAT, sse(more, then="pings", ping=more), deadline=0.5).stream("Hi"))
    assert_broken(streamed, DeadlineError)


@pytest.mark.parametrize("fault", ["stall", "pings"])
def test_e6_a_plain_call_times_out(face, fault):
    llm = face.provider(CHAT, Reply("Hello", fault=fault), timeout=0.2, max_retries=0)
    with pytest.raises(RequestTimeoutError, match="timeout"):
        face(llm.generate("Hi"))


@every_dialect
def test_a_server_that_lingers_after_the_last_frame_changes_nothing(face, route):
    # Gemini has no last frame, so it alone must close.
    reply = replace(healthy(route), then="end" if route is GEMINI else "pings")
    assert face(face.provider(route, reply).stream("Hi")).result.text == FULL.text


@every_dialect
def test_e1_an_error_frame_before_content_is_retried(face, route):
    opening = 0 if route is GEMINI else 1
    llm = face.provider(route, Reply("No", fault="overload", after=opening), "Yes")
    streamed = face(llm.stream("Hi"))
    assert (streamed.text, streamed.result.usage) == ("Yes", Usage(10, 5))
    assert [type(attempt.error) for attempt in streamed.result.attempts] == [OverloadedError]


@every_dialect
@pytest.mark.parametrize(
    ("fault", "kind"), [("overload", OverloadedError), ("quota", QuotaError), ("malformed", MalformedResponseError)]
)
def test_e2_a_fault_after_content_raises_and_is_not_retried(face, route, fault, kind):
    reply = replace(FULL, fault=fault, after=frames_before_signal(route))
    streamed = face(face.provider(route, reply, "Again").stream("Hi"))
    assert_broken(streamed, kind)
    assert streamed.text == FULL.text
    assert streamed.error.status in (None, 429, 503, 529)
    assert len(face.server.requests) == 1


@every_dialect
@pytest.mark.parametrize("body", [b"", b"<html>\n<b>Bad gateway</b>\n</html>", b"{}", b"[1]", b"null", b'{"a": '])
def test_a_200_that_is_no_answer_is_an_error(face, route, body):
    llm = face.provider(route, HttpReply(body), HttpReply(body), max_retries=0)
    assert_broken(face(llm.stream("Hi")), PolywireError)
    with pytest.raises(MalformedResponseError):
        face(llm.generate("Hi"))


@every_dialect
def test_e1_a_200_with_an_error_body_takes_its_status(face, route):
    body = json.dumps({"error": {"code": 503, "message": "Upstream is busy"}}, indent=2).encode()
    llm = face.provider(route, HttpReply(body), HttpReply(body), max_retries=0)
    with pytest.raises(OverloadedError, match="Upstream is busy") as caught:
        face(llm.generate("Hi"))
    assert caught.value.status == face(llm.stream("Hi")).error.status == 503


@every_dialect
def test_an_error_event_is_known_by_its_name_alone(route):
    llm, _ = offline(route, sse(b'event: error\ndata: {"message": "Busy", "code": 529}\n\n'))
    assert_broken(drain(llm.stream("Hi")), OverloadedError)


def test_a_plain_body_that_is_cut_short_is_retried(face):
    llm = face.provider(CHAT, Reply("Hello", fault="cut"), Reply("Hello", fault="reset"), "Whole")
    assert face(llm.generate("Hi")).text == "Whole"


def test_an_endless_event_is_refused_in_bounded_memory(face):
    reply = sse(b"data: ", *[b"x" * 2**20] * 200)
    llm = face.provider(CHAT, reply)
    tracemalloc.start()
    try:
        streamed = face(llm.stream("Hi"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_broken(streamed, ResponseTooLargeError)
    assert peak < 100 * 2**20
    assert len(face.server.requests) == 1


def test_limits_can_be_set(face):
    long = Reply("x" * 5000, piece_size=5000)
    assert_broken(face(face.provider(CHAT, long, max_event_bytes=999).stream("Hi")), ResponseTooLargeError)
    with pytest.raises(ResponseTooLargeError, match="max_response_bytes"):
        face(face.provider(CHAT, long, max_response_bytes=999).generate("Hi"))
