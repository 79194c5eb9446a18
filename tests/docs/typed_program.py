"""What a user's type checker must see. It is checked, not run."""

from dataclasses import dataclass
from typing import Any, assert_type

from polywire import AsyncChat, Chat, GenerateResult, ToolCall, get_async_provider, get_provider


@dataclass
class Person:
    name: str


def weather(city: str) -> str:
    return city


llm = get_provider("openai/m", fallback=["anthropic/m"], timeout=5)
assert_type(llm.structured_output("Hi", Person, tools=[weather]), Person)
assert_type(llm.structured_output("Hi", list[Person]), list[Person])
assert_type(llm.structured_output("Hi", {"type": "object"}), Any)
assert_type(llm.structured_result("Hi", Person).value, Person)
assert_type(Chat.load("a.json", llm, tools=[weather]).extract("Hi", Person), Person)
llm.generate("Hi", max_tokens="many")  # type: ignore[arg-type]

for event in llm.stream([{"role": "user", "content": "Hi"}]):
    if event.type == "text_delta":
        assert_type(event.text, str)
    elif event.type == "tool_call_done":
        assert_type(event.tool_call, ToolCall)
    elif event.type == "done":
        assert_type(event.result, GenerateResult)

for item in llm.stream_structured("Hi", Person):
    if item.type == "parsed":
        assert_type(item.value, Person)


async def main() -> None:
    other = get_async_provider("openai/m")
    assert_type(await other.structured_output("Hi", Person), Person)
    async with AsyncChat(other).stream("Hi") as stream:
        async for text in stream.text:
            assert_type(text, str)
    async for result in other.map(["Hi"], concurrency=2):
        assert_type(result, GenerateResult)
