"""Legal oddities of framing change nothing."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from support import DIALECTS, FULL, drain, every_dialect, offline, sse

from polywire import MalformedResponseError, ToolCall, Usage
from polywire.testing import Reply, render

ODD = replace(FULL, text="é\u2028😀\x85 data: \r\n\n")


def body_of(route, reply=ODD):
    return b"".join(render(reply, route.api, stream=True).chunks).replace(b"\r\n", b"\n")


def read(route, *chunks):
    return drain(offline(route, sse(*chunks))[0].stream("Hi"))


def indented(match):
    lines = json.dumps(json.loads(match[1]), indent=1).encode().split(b"\n")
    return b"\n".join(b"data: " + line for line in lines)


FORMS = {
    "crlf": lambda body: body.replace(b"\n", b"\r\n"),
    "cr": lambda body: body.replace(b"\n", b"\r"),
    "bom": lambda body: b"\xef\xbb\xbf" + body,
    "comments": lambda body: b": hi\n\n" + body.replace(b"\n\n", b"\n: data: {\n\n\n\n"),
    "no space": lambda body: re.sub(rb"(?m)^(data|event): ", rb"\1:", body),
    "multi-line": lambda body: re.sub(rb"(?m)^data: (\{.*)$", indented, body),
    "other fields": lambda body: re.sub(rb"(?m)^data", b"id: 7\nretry: 5\nnew: x\ndata", body),
    "no event names": lambda body: re.sub(rb"(?m)^event: .*\n", b"", body),
    "no last blank line": lambda body: body.rstrip(),
    "pings": lambda body: body.replace(b"\n\n", b"\n\nevent: ping\ndata: ping\n\n"),
}


@every_dialect
@pytest.mark.parametrize("form", FORMS)
def test_s6_each_form_reads_the_same(face, route, form):
    expected = read(route, body_of(route))
    body = FORMS[form](body_of(route))
    thirds = [body[i : i + 3] for i in range(0, len(body), 3)]
    streamed = face(face.provider(route, sse(*thirds)).stream("Hi"))
    assert streamed.events[:-1] == expected.events[:-1]
    assert streamed.result.message == expected.result.message
    assert streamed.text == ODD.text


@given(st.sampled_from(DIALECTS), st.sampled_from(list(FORMS)), st.lists(st.integers(0, 3000)))
def test_s6_any_split_reads_the_same(route, form, cuts):
    body, cuts = FORMS[form](body_of(route)), sorted(cuts)
    chunks = [body[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    assert read(route, *chunks).events[:-1] == read(route, body).events[:-1]


@every_dialect
def test_a_surrogate_pair_may_be_split_across_deltas(face, route):
    reply = Reply("a<>b", [ToolCall("c", "f", {"k": "<>"})], piece_size=1)
    body = body_of(route, reply).replace(b"<", rb"\ud83d").replace(b">", rb"\ude00")
    streamed = face(face.provider(route, sse(body)).stream("Hi"))
    assert streamed.text == streamed.result.text == "a😀b"
    assert streamed.result.tool_calls[0].arguments == {"k": "😀"}
    assert "".join(event.text for event in streamed.of("tool_call_delta")) == '{"k":"😀"}'


@every_dialect
def test_a_lone_surrogate_becomes_a_replacement_character(route):
    streamed = read(route, body_of(route, Reply("a<", piece_size=1)).replace(b"<", rb"\ud83d"))
    assert streamed.text == streamed.result.text == "a\ufffd"


@every_dialect
def test_s10_an_unknown_event_is_passed_on_raw(route):
    new = b'event: novel\ndata: {"type": "novel", "delta": 3}\n\n'
    streamed = read(route, body_of(route).replace(b"\n\n", b"\n\n" + new, 1))
    assert [event.data for event in streamed.of("raw")] == [{"type": "novel", "delta": 3}]
    assert streamed.result.text == ODD.text


@every_dialect
def test_u4_missing_usage_is_unknown(route):
    streamed = read(route, body_of(route, Reply("Hi", usage=None)))
    assert (streamed.result.usage, streamed.of("usage")) == (Usage(), [])


@every_dialect
@pytest.mark.parametrize("line", [b'dta: {"a": 1}', b"Bad Gateway", b"data: \xff", b"data: 3"])
def test_a_damaged_line_is_never_skipped(route, line):
    body = body_of(route).replace(b"\n\n", b"\n\n" + line + b"\n\n", 1)
    assert isinstance(read(route, body).error, MalformedResponseError)
