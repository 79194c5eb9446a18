"""LiteLLM's `completion` functions."""

from __future__ import annotations

import json
from typing import Any

import litellm
import wire
import workloads as w

litellm.telemetry = False
ROUTES = {
    "responses": ("openai/responses", "/v1"),
    "chat": ("openai", "/v1"),
    "anthropic": ("anthropic", ""),
    "gemini": ("gemini", "/v1beta"),
}


def _delta(chunk: Any) -> str:
    return (chunk.choices[0].delta.content or "") if chunk.choices else ""


class Driver:
    def __init__(self, dialect: w.Dialect, base_url: str, asynchronous: bool) -> None:
        prefix, version = ROUTES[dialect]
        model = f"{prefix}/{w.MODELS[dialect]}"
        self.route = {"model": model, "api_base": base_url + version, "api_key": w.API_KEY}

    def prepare(self, conversation: w.Conversation) -> w.Json:
        return wire.chat(conversation) | self.route

    def generate(self, request: w.Json) -> str:
        return litellm.completion(**request).choices[0].message.content

    async def agenerate(self, request: w.Json) -> str:
        return (await litellm.acompletion(**request)).choices[0].message.content

    def stream(self, request: w.Json) -> str:
        return "".join(map(_delta, litellm.completion(**request, stream=True)))

    async def astream(self, request: w.Json) -> str:
        return "".join([_delta(c) async for c in await litellm.acompletion(**request, stream=True)])

    def stream_tool(self, request: w.Json) -> w.Json:
        reply = litellm.stream_chunk_builder(list(litellm.completion(**request, stream=True)))
        return json.loads(reply.choices[0].message.tool_calls[0].function.arguments)
