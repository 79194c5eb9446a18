"""The official Anthropic SDK, through its cheapest typed path: `create(stream=True)`."""

from __future__ import annotations

import os
from typing import Any

import anthropic
import wire
import workloads as w


def _delta(event: Any) -> str:
    return event.delta.text if event.type == "content_block_delta" else ""


class Driver:
    def __init__(self, dialect: w.Dialect, base_url: str, asynchronous: bool) -> None:
        http = anthropic.DefaultAioHttpClient() if os.environ.get("PEERBENCH_AIOHTTP") else None
        make = anthropic.AsyncAnthropic if asynchronous else anthropic.Anthropic
        self.messages = make(api_key=w.API_KEY, base_url=base_url, http_client=http).messages

    def prepare(self, conversation: w.Conversation) -> w.Json:
        return wire.anthropic(conversation)

    def generate(self, request: w.Json) -> str:
        return self.messages.create(**request).content[0].text

    async def agenerate(self, request: w.Json) -> str:
        return (await self.messages.create(**request)).content[0].text

    def stream(self, request: w.Json) -> str:
        return "".join(map(_delta, self.messages.create(**request, stream=True)))

    async def astream(self, request: w.Json) -> str:
        events = await self.messages.create(**request, stream=True)
        return "".join([_delta(e) async for e in events])

    def stream_tool(self, request: w.Json) -> w.Json:
        with self.messages.stream(**request) as stream:
            return stream.get_final_message().content[0].input
