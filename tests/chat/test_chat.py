"""A chat's history is always fit to send, and keeps the work that was done."""

import asyncio
import dataclasses

import pytest
from support import CHAT, FULL, GEMINI, MESSAGES, PARIS, PNG, WEATHER, chat_on, offline

import polywire as pw
from polywire import Message, ToolCall, Usage
from polywire.testing import Reply


def get_weather(city: str) -> str:
    return "Sunny"


@dataclasses.dataclass
class Advice:
    coat: bool


def roles(chat):
    return " ".join(message.role for message in chat.messages)


def test_turns_build_a_history_and_totals(face):
    llm = face.provider(MESSAGES, FULL, "No coat.", "A cat.", Reply.value({"coat": False}))
    chat = chat_on(llm, system="Be brief.", tools=[get_weather], max_tokens=50)
    assert face(chat.send("Coat?")).text == "No coat."
    assert face(chat.stream(["And this?", pw.Image(PNG)])).text == "A cat."
    assert face(chat.extract("Sum up.", Advice)) == Advice(False)
    assert roles(chat) == "user assistant tool assistant user assistant user assistant"
    assert chat.usage == Usage(40, 20)
    last = face.server.requests[-1].body
    assert (last["system"], last["max_tokens"], len(last["messages"])) == ("Be brief.", 50, 7)


def test_a_failed_turn_leaves_no_trace(face):
    chat = chat_on(face.provider(CHAT, Reply("Hal", [PARIS], fault="cut")), tools=[get_weather])
    assert face(chat.stream("Hi")).error
    assert chat.messages == []


def test_tools_that_ran_stay_recorded_and_the_turn_can_be_finished(face):
    chat = chat_on(face.provider(CHAT, FULL, Reply(fault="quota"), "Sunny."), tools=[get_weather])
    with pytest.raises(pw.QuotaError):
        face(chat.send("Hi"))
    assert (roles(chat), chat.usage.total) == ("user assistant tool", 15)
    result = face(chat.send())
    assert (result.text, result.warnings, len(chat.messages)) == ("Sunny.", [], 4)


@pytest.mark.parametrize(
    ("last_seen", "kept"),
    [("tool_call_done", ""), ("tool_result", "user assistant tool"), ("done", "user assistant tool assistant")],
)
def test_an_abandoned_stream_keeps_whole_steps(last_seen, kept):
    chat = pw.Chat(offline(CHAT, FULL, "Sunny.")[0], tools=[get_weather])
    with chat.stream("Hi") as stream:
        next(event for event in stream if event.type == last_seen)
    assert roles(chat) == kept


def test_cancelling_records_which_tools_finished():
    async def main():
        async def slow():
            await asyncio.sleep(0.05)
            task.cancel()
            await asyncio.sleep(60)

        chat.settings["tools"] = [get_weather, slow]
        task = asyncio.create_task(chat.send("Hi"))
        await asyncio.wait([task])

    script = offline(CHAT, Reply(tool_calls=[PARIS, ToolCall("b", "slow")]))[1]
    chat = pw.AsyncChat(pw.get_async_provider("openai/m", api_key="k", transport=script))
    asyncio.run(main())
    texts = [message.text for message in chat.messages[2:]]
    assert texts == ["Sunny", "The call was interrupted. It may have taken effect."]


def test_the_provider_can_change_between_a_call_and_its_result(face):
    claude = face.provider(MESSAGES, FULL, "Sunny.", "Again.")
    chat = chat_on(claude, tools=[WEATHER])
    (call,) = face(chat.send("Hi")).tool_calls
    chat.llm = face.provider(GEMINI)
    assert face(chat.send(Message("tool", "Sunny", tool_call_id=call.id))).provider == "gemini"
    chat.llm = claude
    face(chat.send("Again?"))
    assert [b"c2ln00000001" in request.data for request in face.server.requests] == [False, False, True]


def test_mistakes_are_named():
    llm = offline(CHAT)[0]
    with pytest.raises(pw.ConfigurationError, match="get_provider"):
        pw.Chat(llm, extensions={"seed": 1})
    with pytest.raises(pw.ConfigurationError, match="AsyncLLMProvider"):
        pw.AsyncChat(llm).stream("Hi")
    with pytest.raises(pw.InvalidRequestError, match="empty"):
        pw.Chat(llm).send(" ")
