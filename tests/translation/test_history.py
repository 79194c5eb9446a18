"""Any history becomes one that its target accepts."""

import copy
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from support import (
    CHAT,
    FULL,
    GEMINI,
    MESSAGES,
    PARIS,
    PNG,
    RESPONSES,
    ROUTES,
    XAI_RESPONSES,
    Route,
    every_route,
    offline,
    prepared,
    warned,
)

import polywire as pw
from polywire import Message, ToolCall
from polywire.testing import HttpReply, Reply

ASK = Message("user", "Hi")
REPAIRED = ("repaired_history", "messages")
PLACEHOLDER = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="


def calls(*ids, text=""):
    return Message("assistant", text, tool_calls=[ToolCall(id, "f", {}) for id in ids])


def result(id, text="Done"):
    return Message("tool", text, tool_call_id=id)


def turn_from(route, reply=FULL):
    return offline(route, reply)[0].generate("Hi").message


def pairs(body):
    """Each call and each result on the wire, in order, as (kind, id)."""
    if isinstance(body, list):
        return [pair for item in body for pair in pairs(item)]
    if not isinstance(body, dict):
        return []
    if body.get("type") in ("function_call", "tool_use") or "function" in body:
        return [("call", body.get("call_id") or body["id"])]
    for key, kind in (("functionCall", "call"), ("functionResponse", "result")):
        if key in body:
            return [(kind, body[key].get("id"))]
    if answered := body.get("call_id") or body.get("tool_use_id") or body.get("tool_call_id"):
        return [("result", answered)]
    return pairs(list(body.values()))


def assert_paired(body):
    sequence = pairs(body)
    ids = [id for kind, id in sequence if kind == "call"]
    assert ids == [id for kind, id in sequence if kind == "result"]
    named = [id for id in ids if id is not None]
    assert len(set(named)) == len(named)
    assert all(re.fullmatch(r"[\w-]+", id) for id in named)
    return ids


@every_route
def test_h1_orphans_are_repaired_and_named(route):
    request = prepared(route, [ASK, calls("lost"), ASK, result("trimmed", "Kept words")])
    assert assert_paired(request.body) == ["lost"]
    assert "Kept words" in json.dumps(request.body)
    assert all(any(id in loss.message for loss in request.warnings) for id in ("lost", "trimmed"))


def test_h2_results_come_in_call_order_ahead_of_the_text():
    history = [ASK, calls("a", "b"), result("b", "B"), Message("user", "Well?"), result("a", "A")]
    request = prepared(MESSAGES, history)
    assert [b.get("content") or b["text"] for b in request.body["messages"][2]["content"]] == ["A", "B", "Well?"]
    assert warned(request) == {REPAIRED}
    assert [next(iter(part)) for part in prepared(GEMINI, history).body["contents"][2]["parts"]] == [
        *["functionResponse"] * 2,
        "text",
    ]


def test_h3_blank_text_is_left_out_and_signed_blocks_stay():
    signed = turn_from(MESSAGES, replace(FULL, text="\n"))
    empty = turn_from(MESSAGES, Reply(""))
    history = [ASK, calls("a", text="\n"), result("a"), empty, ASK, signed, result("call_a")]
    turns = prepared(MESSAGES, history).body["messages"]
    kinds = [[block["type"] for block in turn["content"]] for turn in turns[1::2]]
    assert kinds == [["tool_use"], ["thinking", "tool_use"]]


def test_h4_blocks_go_back_in_order():
    blocks = [
        {"type": "thinking", "thinking": "", "signature": "s1"},
        {"type": "tool_use", "id": "a", "name": "f", "input": {}},
        {"type": "redacted_thinking", "data": "s2"},
        {"type": "tool_use", "id": "b", "name": "f", "input": {}},
    ]
    turn = turn_from(MESSAGES, HttpReply.json({"content": blocks, "stop_reason": "tool_use"}))
    assert prepared(MESSAGES, [ASK, turn, result("a"), result("b")]).body["messages"][1]["content"] == blocks


def test_h5_reasoning_returns_only_to_its_maker():
    history = [ASK, turn_from(XAI_RESPONSES), result("call_a")]
    away, back = prepared(RESPONSES, history), prepared(XAI_RESPONSES, history)
    assert ("c2ln" in json.dumps(away.body), warned(away)) == (False, {("dropped_reasoning", "messages")})
    assert ("c2ln" in json.dumps(back.body), warned(back)) == (True, set())


def test_h5_compatible_hosts_do_not_share_turns():
    def host(name):
        return offline(Route("", "compatible/m", "chat"), FULL, base_url=f"http://{name}/v1")[0]

    history = [ASK, host("a").generate("Hi").message, result("call_a")]
    assert "reasoning_content" not in host("b").prepare(history).body["messages"][1]


@every_route
@pytest.mark.parametrize("edit", [{"content": "New"}, {"tool_calls": [replace(PARIS, arguments={"city": "New"})]}])
def test_an_edited_turn_never_resends_its_old_form(route, edit):
    sent = json.dumps(prepared(route, [ASK, replace(turn_from(route), **edit), result("call_a")]).body)
    assert "New" in sent
    assert ("Let me look" if "content" in edit else "Paris") not in sent


def test_h6_only_an_unsigned_first_call_gets_the_placeholder():
    history = [ASK, calls("a", "b"), result("a"), result("b"), turn_from(GEMINI), result("call_a")]
    contents = prepared(GEMINI, history).body["contents"]
    assert [part.get("thoughtSignature") for part in contents[1]["parts"]] == [PLACEHOLDER, None]
    assert contents[3]["parts"][-1]["thoughtSignature"] == "c2ln00000001"


@pytest.mark.parametrize("route", [RESPONSES, CHAT, MESSAGES], ids=str)
@pytest.mark.parametrize("withheld", [[], [PARIS]])
def test_h7_reasoning_that_nothing_follows_is_left_out(route, withheld):
    cut = turn_from(route, Reply("", withheld, reasoning="Hm", stop="max_tokens"))
    request = prepared(route, [ASK, cut, ASK])
    assert request.body == prepared(route, [ASK, ASK]).body
    assert ("dropped_reasoning", "messages") in warned(request)


@pytest.mark.parametrize("encrypted", [{}, {"encrypted_content": "e"}])
def test_h8_without_store_a_bare_reasoning_id_is_never_sent(encrypted):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], **encrypted}
    text = {"type": "message", "id": "msg_1", "role": "assistant", "phase": "final_answer"}
    text["content"] = [{"type": "output_text", "text": "Hello"}]
    turn = turn_from(RESPONSES, HttpReply.json({"status": "completed", "output": [reasoning, text]}))
    assert prepared(RESPONSES, [ASK, turn, ASK]).body["input"][1:3] == [reasoning, text]
    body = prepared(RESPONSES, [ASK, turn, ASK], extensions={"store": False}).body
    assert body["include"] == ["reasoning.encrypted_content"]
    assert ("rs_1" in json.dumps(body)) == ("msg_1" in json.dumps(body)) == bool(encrypted)


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_h9_compatible_reasoning_is_read_and_echoed(field):
    call = {"id": "", "function": {"name": "f", "arguments": "null"}}
    choice = {"message": {field: "Hm", "tool_calls": [call]}, "finish_reason": "stop"}
    llm, _ = offline(Route("", "compatible/m", "chat"), HttpReply.json({"choices": [choice]}), base_url="http://h/v1")
    first = llm.generate("Hi")
    body = llm.prepare([ASK, first.message, result(first.tool_calls[0].id)]).body
    assert first.reasoning == body["messages"][1][field] == "Hm"
    assert assert_paired(body) == [first.tool_calls[0].id]


@every_route
def test_h10_ids_become_legal_unique_and_stable(route):
    native = turn_from(route)
    history = [ASK]
    for turn in (calls("x" * 70), calls("ls:0"), calls("ls:0"), calls("", ""), native, native):
        history += [turn, *(result(call.id) for call in turn.tool_calls)]
    body = prepared(route, history).body
    ids = assert_paired(body)
    assert len(ids) == 7
    assert max(map(len, ids)) <= 40 or route is MESSAGES
    assert assert_paired(prepared(route, history[:5]).body) == ids[:2]


@every_route
@pytest.mark.parametrize("arguments", ['{"q":', "[1]"])
def test_h11_broken_arguments_stay_here_and_an_object_goes(route, arguments):
    call = {"id": "a", "type": "function", "function": {"name": "f", "arguments": arguments}}
    turn = {"role": "assistant", "content": None, "tool_calls": [call]}
    history = [ASK, *pw.from_openai([turn]), result("a")]
    request = prepared(route, history)
    assert request.body == prepared(route, [ASK, calls("a"), result("a")]).body
    assert REPAIRED in warned(request)
    assert pw.to_openai(history)[1] == turn


@every_route
def test_h12_both_system_messages_arrive_in_order(route):
    request = prepared(route, [Message("system", "First"), ASK, Message("system", "Second"), ASK])
    assert re.findall("First|Second", json.dumps(request.body)) == ["First", "Second"]
    assert (REPAIRED in warned(request)) == (route.api not in ("chat", "responses"))


@every_route
def test_h15_a_lone_surrogate_is_replaced(route):
    llm, script = offline(route, "Ok")
    llm.generate([ASK, calls("a"), result("a", "ok\ud83d")])
    assert "ok\ufffd".encode() in script.requests[0].data


def test_a_final_assistant_turn_is_a_prefill_only_where_that_works():
    history = [ASK, Message("assistant", "Once ")]
    assert prepared(MESSAGES, history, model="claude-haiku-4-5").body["messages"][-1]["content"][0]["text"] == "Once"
    assert prepared(MESSAGES, history, model="claude-opus-4-6").body["messages"][-1]["role"] == "user"
    assert prepared(GEMINI, history).body["contents"][-1]["role"] == "user"


def test_a_thinking_budget_waits_for_the_end_of_a_foreign_tool_turn():
    history, fields = ([ASK, turn_from(CHAT), result("call_a")], {"model": "claude-haiku-4-5", "reasoning": "low"})
    assert "thinking" not in prepared(MESSAGES, history, **fields).body
    assert "thinking" in prepared(MESSAGES, [*history, Message("assistant", "Ok"), ASK], **fields).body


ids = st.sampled_from(["a", "b", "call_a", "ls:0", "", "é" * 70])
texts = st.sampled_from(["", " ", "Hi", "{}", "é\u2028"])
contents = texts | st.lists(texts | st.just(pw.Image(PNG)), max_size=2)
messages = st.one_of(
    st.builds(Message, st.just("user"), contents),
    st.builds(Message, st.just("system"), texts),
    st.builds(lambda ids, text: calls(*ids, text=text), st.lists(ids, max_size=3), texts),
    st.builds(Message, st.just("tool"), contents, tool_call_id=ids, is_error=st.booleans()),
    st.sampled_from(ROUTES).map(turn_from),
)


@every_route
@settings(max_examples=60)
@given(st.lists(messages, max_size=8), st.integers(0, 8))
def test_any_history_is_accepted_and_left_unchanged(route, history, position):
    history.insert(position, ASK)
    before = copy.deepcopy(history)
    body = prepared(route, history).body
    assert history == before
    assert len(assert_paired(body)) == sum(len(message.tool_calls) for message in history)
    own = [
        m
        for m in history
        if m.raw_content and route.name.startswith(m.raw_content["issuer"]) and m.raw_content["api"] == route.api
    ]
    assert json.dumps(body).count(FULL.reasoning) == len(own)
    assert json.dumps(body).count("c2ln00000001") == (0 if route.api == "chat" else len(own))
