"""Real provider traffic reads as its recording says, however its bytes arrive."""

import random
import re

import pytest
from msgspec import to_builtins
from support import ROUTES, drain, needs_shared, recorded_reply, recordings, replaying, route_of

from polywire import PolywireError

pytestmark = needs_shared
by_dialect = pytest.mark.parametrize("dialect", [*map(str, ROUTES), "compatible-chat"])


def cases(dialect, *kinds):
    found = [
        case
        for case in recordings()
        if case["dialect"] == dialect and case["kind"] in kinds and case["operation"] in ("generate", "stream")
    ]
    assert found
    return found


def differences(case, result):
    expected = case["expected"]
    wire_ids = [call["id"] for call in expected.get("tool_calls", [])]
    calls = [
        {"id": wire_id and call.id, "name": call.name, "arguments": call.arguments}
        for call, wire_id in zip(result.tool_calls, [*wire_ids, *[""] * 99], strict=False)
    ]
    got = {
        "text": result.text,
        "reasoning": result.reasoning,
        "refusal": result.refusal,
        "tool_calls": calls,
        "stop_reason": result.stop_reason,
        "usage": {key: getattr(result.usage, key) for key in expected.get("usage", {})},
        "response_id": result.response_id,
        "citation_urls": list(dict.fromkeys(citation.url for citation in result.citations)),
    }
    return [(case["id"], key, got[key], want) for key, want in expected.items() if got[key] != want]


def essentials(streamed):
    result = streamed.result
    events = [event for event in streamed.events if event.type != "done"]
    return events, result.message, result.usage, result.citations, to_builtins(result.raw)


@by_dialect
def test_replies_read_as_expected(face, dialect):
    wrong = []
    llm = face.provider(route_of({"dialect": dialect}), max_retries=0)
    for case in cases(dialect, "generate", "stream"):
        face.server.add(recorded_reply(case))
        if case["kind"] == "generate":
            result = face(llm.generate("Hi"))
        else:
            streamed = face(llm.stream("Hi"))
            assert streamed.error is None, case["id"]
            result = streamed.result
            assert [event.tool_call for event in streamed.of("tool_call_done")] == result.tool_calls
            if streamed.text != result.text:
                wrong.append((case["id"], "deltas", streamed.text, result.text))
        wrong += differences(case, result)
    face.routes.discard(route_of({"dialect": "compatible-chat"}))
    assert wrong == []


def test_errors_keep_their_status_and_words(face):
    errors = [c for c in recordings() if c["kind"] == "error" and c["operation"] != "count_tokens"]
    assert len(errors) > 100
    for case in errors:
        llm = face.provider(route_of(case), recorded_reply(case), max_retries=0)
        if case["operation"] == "stream":
            error = face(llm.stream("Hi")).error
        else:
            with pytest.raises(PolywireError) as caught:
                face(llm.generate("Hi"))
            error = caught.value
        expected = case["expected"]
        assert " ".join(expected["message"].split()) in str(error), case["id"]
        assert error.status >= 400 if expected["status"] == 200 else error.status == expected["status"]
    face.routes.clear()


@by_dialect
def test_any_split_gives_the_same_stream(dialect):
    rng = random.Random(dialect)
    for case in cases(dialect, "stream"):
        body = case["response"]["body"].encode()
        whole = essentials(drain(replaying(case).stream("Hi")))
        every_byte = [range(len(body))] if len(body) < 4000 else []
        for cuts in [sorted(rng.sample(range(len(body)), len(body) // 60)), *every_byte]:
            chunks = [body[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
            assert essentials(drain(replaying(case, chunks).stream("Hi"))) == whole, case["id"]


COMPLETION_SIGNAL = (
    rb'"(response\.(completed|incomplete)|message_stop|interaction\.completed)"'
    rb'|"finish_?[rR]eason": ?"(?!end_turn)\w|data: \[DONE\]'
)


@by_dialect
def test_a_cut_before_the_completion_signal_raises(dialect):
    rng = random.Random(dialect)
    for case in cases(dialect, "stream"):
        body = case["response"]["body"].encode()
        full = drain(replaying(case).stream("Hi"))
        signal = re.search(COMPLETION_SIGNAL, body).end() - 1
        frame_ends = [found.end() for found in re.finditer(rb"\r?\n\r?\n", body[:signal])]
        for cut in {0, signal, *frame_ends[-3:], *rng.sample(range(signal), 8)}:
            streamed = drain(replaying(case, body[:cut]).stream("Hi"))
            assert streamed.error, (case["id"], cut)
            assert streamed.error.partial.text == streamed.text
            assert full.text.startswith(streamed.text)
            assert not streamed.error.partial.tool_calls
            assert not streamed.of("tool_call_done") + streamed.of("done")
