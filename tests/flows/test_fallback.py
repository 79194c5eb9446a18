"""Moving to another provider, and recovering a stream that has delivered content."""

import json
import subprocess
import sys

import pytest
from msgspec.structs import replace
from support import CHAT, FULL, GEMINI, INTERACTIONS, PDF, RESPONSES, ROOT, XAI_CHAT, every_dialect, sse, warned

import polywire as pw
from polywire.testing import FakeServer, Reply, render


@pytest.fixture
def spare():
    with FakeServer() as server:
        yield server


@pytest.fixture
def pair(face, spare):
    def make(first, second, route=GEMINI, **options):
        other = face.provider(route, *second, server=spare, api_key="other-key-1", max_retries=0)
        return face.provider(RESPONSES, *first, fallback=[other], max_retries=0, **options)

    return make


@pytest.mark.parametrize(
    "reply",
    [
        *(Reply(fault=name) for name in ("overload", "rate_limit", "quota", "server_error")),
        *(Reply(fault=name, after=1) for name in ("overload", "stall", "reset")),
    ],
)
def test_an_outage_moves_on(face, pair, reply):
    result = face(pair([reply], ["Spare"], timeout=0.3).stream("Hi")).result
    assert (result.text, result.provider, result.model) == ("Spare", "gemini", "gemini-x")
    assert [(attempt.provider, attempt.model) for attempt in result.attempts] == [("openai", "gpt-x")]


@pytest.mark.parametrize("fault", ["invalid_request", "context_overflow", "authentication"])
def test_a_mistake_does_not(face, pair, spare, fault):
    with pytest.raises((pw.InvalidRequestError, pw.AuthenticationError)):
        face(pair([Reply(fault=fault)], ["Spare"]).generate("Hi"))
    assert spare.requests == []


def test_nothing_of_one_provider_reaches_another(face, pair, spare):
    llm = pair([Reply(fault="overload")], ["Spare"], headers={"x-own": "private"}, extensions={"user": "private"})
    fields = {"model": "private", "extensions": {"metadata": {"a": "private"}}, "extra_headers": {"x-a": "private"}}
    result = face(llm.generate("Hi", **fields))
    assert face.server.requests[0].data.count(b"private") == 3
    assert "private" not in repr(spare.requests)
    assert "test-key" not in repr(spare.requests)
    assert warned(result) == {("dropped_setting", "extensions"), ("dropped_setting", "extra_headers")}


def test_a_named_fallback_shares_a_key_only_within_its_vendor(face, spare, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "claude-key")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", spare.url)
    spare.add("Spare")
    fallback = ["openai/small", "anthropic/claude-x"]
    face.server.add(*[Reply(fault="quota")] * 2)
    make = pw.get_async_provider if face.is_async else pw.get_provider
    llm = make("openai/gpt-x", api_key="own-key", base_url=face.server.url, fallback=fallback)
    assert face(llm.generate("Hi")).provider == "anthropic"
    assert [request.body["model"] for request in face.server.requests] == ["gpt-x", "small"]
    assert spare.requests[0].headers["x-api-key"] == "claude-key"


def test_a_target_that_just_failed_is_tried_last_for_a_while(face, pair, monkeypatch):
    down = Reply(fault="overload")
    llm = pair([down, "Last resort", down, "Back"], ["a", "b", down, "c"])
    assert [face(llm.generate("Hi")).text for _ in range(4)] == ["a", "b", "Last resort", "c"]
    monkeypatch.setattr("polywire.flows.route.monotonic", lambda: float("inf"))
    assert face(llm.generate("Hi")).text == "Back"


def test_when_all_fail_the_error_lists_each_cause(face, pair):
    with pytest.raises(pw.FallbackError, match=r"(?s)gpt-x.*Overloaded.*gemini-x.*No quota") as caught:
        face(pair([Reply(fault="overload")], [Reply(fault="quota")]).generate("Hi"))
    assert [type(a.error) for a in caught.value.attempts] == [pw.OverloadedError, pw.QuotaError]


def test_a_fallback_that_cannot_take_the_request_is_passed_over(face, pair, spare):
    llm = pair([Reply(fault="overload")], ["Spare"], route=XAI_CHAT)
    with pytest.raises(pw.FallbackError, match="UnsupportedError"):
        face(llm.generate([pw.Message("user", [pw.Document(PDF)])]))
    assert spare.requests == []


def test_server_state_does_not_fall_back(face, pair):
    with pytest.raises(pw.OverloadedError):
        face(pair([Reply(fault="overload")], ["Spare"]).generate("Hi", extensions={"conversation": "c"}))


def test_a_fallback_in_the_loop_reruns_no_tool(face, pair, spare):
    ran = []
    llm = pair([FULL, Reply(fault="overload")], ["Sunny"])
    assert face(llm.use_tools("Hi", {"get_weather": lambda city: ran.append(city)})).text == "Sunny"
    assert ran == ["Paris"]
    assert b"c2ln00000001" not in spare.requests[0].data


CUT = Reply("Once upon", fault="cut")


def test_e2_by_default_delivered_content_ends_the_call(face, pair, spare):
    assert face(pair([CUT], ["Spare"]).stream("Hi")).error.partial.text == "Once upon"
    assert spare.requests == []


def test_restart_says_what_to_discard(face, pair):
    seen = face(pair([CUT], ["Long ago"], recover="restart").stream("Hi"))
    (restart,) = seen.of("restart")
    assert (restart.discarded, seen.text, seen.result.text) == ("Once upon", "Once uponLong ago", "Long ago")


def test_the_text_iterator_never_repeats(face):
    again = Reply("Once upon a time", piece_size=3)
    llm = face.provider(CHAT, CUT, Reply("Once", fault="cut"), again, recover="restart")
    assert "".join(face.collect(llm.stream("Hi").text)) == again.text
    for other in ("Long ago, far away", "Once"):
        face.server.add(CUT, other)
        with pytest.raises(pw.StreamInterruptedError, match="other words") as caught:
            face.collect(llm.stream("Hi").text)
        assert caught.value.partial.text == "Once upon"


@every_dialect
def test_continue_asks_again_with_the_text_so_far(face, route):
    llm = face.provider(route, CUT, Reply(" a time", stop="max_tokens"), " the end.", recover="continue")
    seen = face(llm.stream("Hi"))
    assert seen.text == seen.result.text == seen.result.message.text == "Once upon a time the end."
    assert (seen.result.stop_reason, warned(seen.result)) == ("end", {("approximated", "text")})
    last = face.server.requests[2].data.decode()
    assert last.index("Once upon a time") < last.index("Your answer was cut off")


def test_continue_is_bounded(face):
    assert face(face.provider(CHAT, lambda r: CUT, recover="continue").stream("Hi")).error.partial.text == CUT.text * 4


@pytest.mark.parametrize(
    ("reply", "fields"),
    [
        (replace(FULL, fault="cut_tool_call"), {}),
        (replace(FULL, stop="max_tokens"), {}),
        (CUT, {"json_schema": {"type": "object", "properties": {}}}),
        (CUT, {"extensions": {"response_format": {"type": "json_object"}}}),
    ],
)
def test_calls_and_json_are_never_continued(face, reply, fields):
    face(face.provider(CHAT, reply, "More", recover="continue").stream("Hi", **fields))
    assert len(face.server.requests) == 1


@pytest.mark.parametrize("route", [RESPONSES, INTERACTIONS], ids=str)
@pytest.mark.parametrize("overlap", [0, 2])
def test_a_resumable_stream_loses_and_doubles_nothing(face, route, overlap):
    chunks = render(FULL, route.api, stream=True).chunks
    frames = [json.loads(c.partition(b"data: ")[2]) for c in chunks if b"DONE" not in c]
    frames = [frame | {"event_id": f"e {n}"} for n, frame in enumerate(frames)]

    def three_at_a_time(request):
        after = int(request.path.rpartition("=")[2].removeprefix("e%20")) if "?" in request.path else -1
        return sse(*frames[max(0, after + 1 - overlap) : after + 4], b'data: {"ha', then="close")

    fields = {"extensions": {"background": True}}
    whole = face(face.provider(route, sse(*frames)).stream("Hi", **fields))
    seen = face(face.provider(route, three_at_a_time).stream("Hi", **fields))
    assert seen.events[:-1] == whole.events[:-1]
    assert seen.result.message == whole.result.message
    assert {request.method for request in face.server.requests[2:]} == {"GET"}


def test_a_stream_that_cannot_be_picked_up_raises(face):
    llm = face.provider(RESPONSES, CUT, lambda request: sse())
    seen = face(llm.stream("Hi", extensions={"background": True}))
    assert (seen.error.partial.text, len(face.server.requests)) == ("Once upon", 3)


def test_the_example_finishes_on_the_second_provider():
    command = [sys.executable, ROOT / "examples/dying_stream.py"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "scatters short wavelengths" in output
    assert "Finished by openai" in output


@pytest.mark.parametrize("fault", ["authentication", "invalid_request"])
def test_a_broken_fallback_does_not_hide_a_primary_that_is_back(face, pair, fault):
    llm = pair([Reply(fault="overload"), "Back"], [lambda request: Reply(fault=fault)])
    with pytest.raises(pw.PolywireError):
        face(llm.generate("Hi"))
    assert face(llm.generate("Hi")).text == "Back"
