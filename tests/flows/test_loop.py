"""The tool loop."""

import asyncio
import contextvars
import datetime
import json
import threading
import time

import pytest
from support import (
    CHAT,
    FULL,
    GEMINI,
    INTERACTIONS,
    MESSAGES,
    PARIS,
    PNG,
    RESPONSES,
    WEATHER,
    XAI_RESPONSES,
    every_route,
    offline,
    warned,
)

import polywire as pw
from polywire import Message, ToolCall, Usage
from polywire.testing import HttpReply, Reply, render


def get_weather(city: str) -> dict:
    return {"city": city, "sky": "clear"}


def calling(*names, **arguments):
    return Reply(tool_calls=[ToolCall(f"c{n}", name, arguments) for n, name in enumerate(names)])


@every_route
@pytest.mark.parametrize("streamed", [False, True])
def test_a_round_trip_replays_the_native_turn(face, route, streamed):
    llm = face.provider(route, FULL, "Clear skies.")
    if streamed:
        seen = face(llm.stream_tools("Coat?", [get_weather]))
        kinds = [event.type for event in seen.events if not event.type.endswith("delta")]
        assert kinds == ["tool_call_start", "tool_call_done", "usage", "tool_result", "usage", "done"]
        result = seen.result
    else:
        result = face(llm.use_tools("Coat?", {"get_weather": get_weather}, tools=[WEATHER]))
    assert (result.text, result.usage) == ("Clear skies.", Usage(20, 10))
    assert [message.role for message in result.messages] == ["assistant", "tool", "assistant"]
    assert result.tool_results[0].value == {"city": "Paris", "sky": "clear"}
    sent = face.server.requests[1].data.decode()
    assert (FULL.reasoning if route.api == "chat" else "c2ln00000001") in sent
    assert "clear" in sent


def test_l9_each_failure_goes_back_as_an_error_result(face):
    def broken(city: str):
        raise RuntimeError(f"no data for {city}\nTraceback (most recent call last):\n  File x")

    def typed(city: int):
        raise AssertionError("must not run")

    llm = face.provider(MESSAGES, calling("get_weather", "broken", "missing", "typed", city="Oslo"), "Ok")
    result = face(llm.use_tools("Hi", [get_weather, broken, typed]))
    blocks = face.server.requests[1].body["messages"][2]["content"]
    assert [block["tool_use_id"] for block in blocks] == ["c0", "c1", "c2", "c3"]
    assert [block.get("is_error") for block in blocks] == [None, True, True, True]
    assert blocks[1]["content"] == "RuntimeError: no data for Oslo"
    assert "get_weather, broken" in blocks[2]["content"]
    assert "`city`: Expected `int`" in blocks[3]["content"]
    kinds = [type(one.exception) for one in result.tool_results]
    assert kinds == [type(None), RuntimeError, LookupError, ValueError]


def test_arguments_are_checked_against_a_tooldef():
    ran = []
    llm, _ = offline(CHAT, Reply.call("get_weather", city=3), "Ok")
    result = llm.use_tools("Hi", {"get_weather": lambda city: ran.append(city)}, tools=[WEATHER])
    assert (ran, result.messages[1].is_error) == ([], True)
    assert "not of type" in result.messages[1].text


def test_a_tool_that_changes_its_arguments_leaves_the_turn_intact():
    llm, script = offline(MESSAGES, Reply(tool_calls=[ToolCall("a", "f", {"x": [1]})], reasoning="Hm"), "Ok")
    result = llm.use_tools("Hi", {"f": lambda x: x.append(2)}, tools=[pw.ToolDef("f")])
    assert script.requests[1].body["messages"][1]["content"][1]["input"] == {"x": [1]}
    assert result.warnings == []


def test_l10_calls_run_together_with_context_and_keep_their_order(face):
    barrier, user = threading.Barrier(9, timeout=10), contextvars.ContextVar("user")

    def blocking():
        barrier.wait()
        time.sleep(0.05)
        return f"blocking {user.get()}"

    async def awaiting():
        await asyncio.to_thread(barrier.wait)
        return f"awaiting {user.get()}"

    llm = face.provider(CHAT, calling(*["blocking"] * 8, "awaiting"), "Ok")

    async def inside_a_loop():
        user.set("ada")
        result = llm.use_tools("Hi", [blocking, awaiting])
        return await result if face.is_async else result

    texts = [message.text for message in face(inside_a_loop()).messages[1:-1]]
    assert texts == [*["blocking ada"] * 8, "awaiting ada"]


def test_calls_can_run_one_at_a_time(face):
    log = []

    def step():
        log.append("in")
        time.sleep(0.02)
        log.append("out")

    face(face.provider(CHAT, calling("step", "step"), "Ok").use_tools("Hi", [step], parallel=False))
    assert log == ["in", "out", "in", "out"]


def test_l9_cancellation_reaches_the_tools(server):
    server.add(calling("wait", "wait"))
    cancelled = []

    async def main():
        async def wait():
            task.cancel()
            try:
                await asyncio.sleep(60)
            finally:
                cancelled.append(True)

        task = asyncio.create_task(server.async_provider().use_tools("Hi", [wait]))
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    assert (cancelled, len(server.requests)) == ([True, True], 1)


def test_approval_allows_or_denies_each_call(face):
    async def approve(call):
        return {"c0": True, "c1": False, "c2": "Too costly."}[call.id]

    llm = face.provider(CHAT, calling(*["get_weather"] * 3, city="Oslo"), "Ok")
    results = face(llm.use_tools("Hi", [get_weather], approve=approve)).tool_results
    assert [one.value is not None for one in results] == [True, False, False]
    assert results[2].message.text == "The user denied this call. Too costly."
    face.server.add(Reply(tool_calls=[PARIS]))
    with pytest.raises(pw.CallbackError, match="KeyError"):
        face(llm.use_tools("Hi", [get_weather], approve=approve))


@pytest.mark.parametrize("fields", [{"fault": "cut"}, {"stop": "max_tokens"}])
def test_l7_a_call_from_an_unfinished_turn_never_runs(face, fields):
    ran = []
    llm = face.provider(CHAT, Reply(tool_calls=[PARIS], **fields))
    seen = face(llm.stream_tools("Hi", {"get_weather": lambda city: ran.append(city)}))
    assert ran == []
    assert (seen.error.partial if seen.error else seen.result).stop_reason != "end"


def test_l8_only_the_first_round_is_forced_and_rounds_are_capped(face):
    llm = face.provider(CHAT, lambda request: Reply.call("get_weather", city="Oslo"))
    with pytest.raises(pw.RoundLimitError, match="max_rounds") as caught:
        face(llm.use_tools("Hi", [get_weather], tool_choice="required", max_rounds=3))
    assert [r.body.get("tool_choice") for r in face.server.requests] == ["required", None, None]
    partial = caught.value.partial
    assert (len(partial.messages), partial.usage.total) == (6, 45)
    assert llm.prepare([Message("user", "Hi"), *partial.messages]).warnings == []


def test_l8_forcing_with_a_thinking_budget_is_reported():
    fields = {"model": "claude-haiku-4-5", "reasoning": "low", "tool_choice": "required"}
    result = offline(MESSAGES, "Ok")[0].use_tools("Hi", [get_weather], **fields)
    assert warned(result) == {("changed_setting", "tool_choice")}


def test_u4_an_error_part_way_holds_the_work_done(face):
    llm = face.provider(CHAT, FULL, Reply(fault="quota"))
    with pytest.raises(pw.QuotaError) as caught:
        face(llm.use_tools("Hi", [get_weather]))
    partial = caught.value.partial
    assert [message.role for message in partial.messages] == ["assistant", "tool"]
    assert (partial.usage, partial.stop_reason) == (Usage(10, 5), "incomplete")


SEARCHING = [
    {"type": "text", "text": "Searching. "},
    {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "q"}},
]
PAUSED = HttpReply.json({"content": SEARCHING, "stop_reason": "pause_turn"})


def test_h13_a_paused_turn_is_resent_unchanged(face):
    result = face(face.provider(MESSAGES, PAUSED, "Found.").web_search("Hi", model="claude-opus-5"))
    assert face.server.requests[1].body["messages"][1:] == [{"role": "assistant", "content": SEARCHING}]
    assert (result.text, result.warnings) == ("Searching. Found.", [])
    (turn,) = result.messages
    assert turn.raw_content["blocks"] == [*SEARCHING, {"type": "text", "text": "Found."}]


def test_h13_pauses_count_as_rounds():
    llm, script = offline(MESSAGES, lambda request: PAUSED)
    with pytest.raises(pw.RoundLimitError):
        llm.web_search("Hi", max_rounds=4)
    assert len(script.requests) == 4


@pytest.mark.parametrize("route", [GEMINI, INTERACTIONS], ids=str)
def test_gemini_carries_on_with_its_token(face, route):
    body = json.loads(render(Reply("One, "), route.api, stream=False).body)
    if route is GEMINI:
        token = {"continuationToken": "dG9r"}
        body["candidates"][0] |= {"finishReason": "CONTINUATION", **token}
    else:
        token = {"continuation_token": "dG9r"}
        body |= {"status": "requires_continuation", **token}
    result = face(face.provider(route, HttpReply.json(body), "two.").use_tools("Count"))
    first, second = (request.body for request in face.server.requests)
    assert (result.text, second) == ("One, two.", first | token)


@pytest.mark.parametrize(
    ("route", "state", "then"),
    [
        (RESPONSES, {"previous_response_id": "resp_0"}, "resp_1"),
        (RESPONSES, {"conversation": "conv_1"}, "conv_1"),
        (INTERACTIONS, {"previous_interaction_id": "v1_0"}, "v1_1"),
    ],
)
def test_with_server_state_only_the_results_are_sent(face, route, state, then):
    result = face(face.provider(route, FULL, "Ok").use_tools("Hi", [get_weather], extensions=state))
    body = face.server.requests[1].body
    assert (body[next(iter(state))], result.warnings) == (then, [])
    assert [item["call_id"] for item in body["input"]] == ["call_a"]


@pytest.mark.parametrize(
    ("route", "fields"),
    [
        (XAI_RESPONSES, {"system": "Be brief.", "extensions": {"previous_response_id": "r"}}),
        (XAI_RESPONSES, {"extensions": {"background": True}}),
        (RESPONSES, {"extensions": {"previous_response_id": "r", "conversation": "c"}}),
        (MESSAGES, {"extensions": {"previous_response_id": "r"}}),
        (INTERACTIONS, {"extensions": {"store": False, "background": True}}),
    ],
)
def test_state_restrictions_are_caught_before_sending(route, fields):
    with pytest.raises(pw.InvalidRequestError, match=list(fields["extensions"])[-1]):
        offline(route)[0].prepare("Hi", **fields)


@every_route
def test_a_tool_can_return_an_image(face, route):
    llm = face.provider(route, Reply.call("look"), "A cat.")
    face(llm.use_tools("Hi", {"look": lambda: ["Taken now", pw.Image(PNG)]}))
    sent = face.server.requests[1].data
    assert b"iVBORw0KGgo" in sent
    assert b"Taken now" in sent


def test_a_result_that_the_model_cannot_take_becomes_an_error_result():
    sound = pw.Document(b"RIFF", "audio/wav")
    (result,) = offline(MESSAGES, Reply.call("f"), "Ok")[0].use_tools("Hi", {"f": lambda: sound}).tool_results
    assert (result.value, result.message.is_error) == (sound, True)


def test_a_function_behind_a_tooldef_still_gets_its_own_types():
    def after(day: datetime.date):
        return day + datetime.timedelta(1)

    llm, _ = offline(CHAT, Reply.call("after", day="2027-01-02"), "Ok")
    assert llm.use_tools("Hi", [after], tools=[pw.ToolDef("after")]).messages[1].text == '"2027-01-03"'


def test_the_deadline_ends_the_wait_for_a_tool(face):
    release = threading.Event()
    llm = face.provider(CHAT, Reply.call("wait"), deadline=0.5)
    with pytest.raises(pw.DeadlineError) as caught:
        face(llm.use_tools("Hi", {"wait": lambda: release.wait(60)}))
    release.set()
    assert "may have taken effect" in caught.value.partial.messages[1].text
