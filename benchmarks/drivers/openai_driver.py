"""The official OpenAI SDK, through its cheapest typed path: `create(stream=True)`."""

from __future__ import annotations

import json
import os
from typing import Any

import openai
import wire
import workloads as w


class Driver:
    def __init__(self, dialect: w.Dialect, base_url: str, asynchronous: bool) -> None:
        http = openai.DefaultAioHttpClient() if os.environ.get("PEERBENCH_AIOHTTP") else None
        make = openai.AsyncOpenAI if asynchronous else openai.OpenAI
        self.client = make(api_key=w.API_KEY, base_url=f"{base_url}/v1", http_client=http)
        self.chat = dialect == "chat"
        self.create = (self.client.chat.completions if self.chat else self.client.responses).create

    def prepare(self, conversation: w.Conversation) -> w.Json:
        return (wire.chat if self.chat else wire.responses)(conversation)

    def _text(self, reply: Any) -> str:
        return reply.choices[0].message.content if self.chat else reply.output_text

    def _delta(self, event: Any) -> str:
        if self.chat:
            return (event.choices[0].delta.content or "") if event.choices else ""
        return event.delta if event.type == "response.output_text.delta" else ""

    def generate(self, request: w.Json) -> str:
        return self._text(self.create(**request))

    async def agenerate(self, request: w.Json) -> str:
        return self._text(await self.create(**request))

    def stream(self, request: w.Json) -> str:
        return "".join(map(self._delta, self.create(**request, stream=True)))

    async def astream(self, request: w.Json) -> str:
        return "".join([self._delta(e) async for e in await self.create(**request, stream=True)])

    def stream_tool(self, request: w.Json) -> w.Json:
        if self.chat:
            with self.client.chat.completions.stream(**request) as stream:
                call = stream.get_final_completion().choices[0].message.tool_calls[0].function
        else:
            with self.client.responses.stream(**request) as stream:
                call = stream.get_final_response().output[0]
        return json.loads(call.arguments)
