"""polywire, with default settings."""

from __future__ import annotations

import workloads as w

import polywire
from polywire import GenerateRequest, Message, ToolCall, ToolDef

ROUTES = {
    "responses": ("openai", "responses", "/v1"),
    "chat": ("openai", "chat", "/v1"),
    "anthropic": ("anthropic", "messages", ""),
    "gemini": ("gemini", "generate_content", ""),
}


class Driver:
    def __init__(self, dialect: w.Dialect, base_url: str, asynchronous: bool) -> None:
        vendor, api, path = ROUTES[dialect]
        make = polywire.get_async_provider if asynchronous else polywire.get_provider
        self.model = w.MODELS[dialect]
        self.llm = make(vendor, api=api, api_key=w.API_KEY, base_url=base_url + path)

    def prepare(self, conversation: w.Conversation) -> GenerateRequest:
        messages = []
        for r in conversation.rounds:
            messages += [
                Message("user", r.question),
                Message("assistant", "", tool_calls=[ToolCall(r.call_id, r.tool, r.arguments)]),
                Message("tool", r.result, tool_call_id=r.call_id, tool_name=r.tool),
                Message("assistant", r.answer),
            ]
        return GenerateRequest(
            model=self.model,
            system=conversation.system,
            messages=[*messages, Message("user", conversation.prompt)],
            tools=[ToolDef(*tool) for tool in conversation.tools],
            max_tokens=w.MAX_TOKENS,
        )

    def generate(self, request: GenerateRequest) -> str:
        return self.llm.generate(request).text

    async def agenerate(self, request: GenerateRequest) -> str:
        return (await self.llm.generate(request)).text

    def stream(self, request: GenerateRequest) -> str:
        with self.llm.stream(request) as stream:
            return "".join([e.text for e in stream if e.type == "text_delta"])

    async def astream(self, request: GenerateRequest) -> str:
        async with self.llm.stream(request) as stream:
            return "".join([e.text async for e in stream if e.type == "text_delta"])

    def stream_tool(self, request: GenerateRequest) -> w.Json:
        with self.llm.stream(request) as stream:
            (call,) = [e.tool_call for e in stream if e.type == "tool_call_done"]
            return call.arguments
