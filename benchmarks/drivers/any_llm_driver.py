"""any-llm, with one reused provider object. It has no accumulator, so fragments are joined."""

from __future__ import annotations

import json
from typing import Any

import wire
import workloads as w
from any_llm import AnyLLM

ROUTES = {"chat": ("openai", "/v1"), "anthropic": ("anthropic", ""), "gemini": ("gemini", "")}


def _delta(chunk: Any) -> str:
    return (chunk.choices[0].delta.content or "") if chunk.choices else ""


class Driver:
    def __init__(self, dialect: w.Dialect, base_url: str, asynchronous: bool) -> None:
        provider, version = ROUTES[dialect]
        self.model = w.MODELS[dialect]
        self.llm = AnyLLM.create(provider, api_key=w.API_KEY, api_base=base_url + version)

    def prepare(self, conversation: w.Conversation) -> w.Json:
        return wire.chat(conversation) | {"model": self.model}

    def generate(self, request: w.Json) -> str:
        return self.llm.completion(**request).choices[0].message.content

    async def agenerate(self, request: w.Json) -> str:
        return (await self.llm.acompletion(**request)).choices[0].message.content

    def stream(self, request: w.Json) -> str:
        return "".join(map(_delta, self.llm.completion(**request, stream=True)))

    async def astream(self, request: w.Json) -> str:
        chunks = await self.llm.acompletion(**request, stream=True)
        return "".join([_delta(c) async for c in chunks])

    def stream_tool(self, request: w.Json) -> w.Json:
        fragments = [
            call.function.arguments or ""
            for chunk in self.llm.completion(**request, stream=True)
            for choice in chunk.choices
            for call in choice.delta.tool_calls or ()
        ]
        return json.loads("".join(fragments))
