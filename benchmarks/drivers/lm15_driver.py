"""lm15, with its pool widened so that all fan-out streams run at once."""

from __future__ import annotations

from typing import Any

import lm15
import workloads as w
from lm15 import Message, Request, transports

CLASSES = {"responses": "OpenAILM", "chat": "OpenAIChatLM", "anthropic": "AnthropicLM", "gemini": "GeminiLM"}


def _delta(event: Any) -> str:
    return event.delta.text if event.type == "delta" and event.delta.type == "text" else ""


class Driver:
    def __init__(self, dialect: w.Dialect, base_url: str, asynchronous: bool) -> None:
        make = getattr(lm15, ("Async" if asynchronous else "") + CLASSES[dialect])
        transport = transports.StdlibAsyncTransport if asynchronous else transports.StdlibTransport
        self.model = w.MODELS[dialect]
        self.lm = make(
            api_key=w.API_KEY,
            base_url=base_url + ("/v1beta" if dialect == "gemini" else "/v1"),
            transport=transport(max_connections=1000),
        )

    def prepare(self, conversation: w.Conversation) -> Request:
        messages = []
        for r in conversation.rounds:
            messages += [
                Message.user(r.question),
                Message.assistant(lm15.ToolCallPart(r.call_id, r.tool, r.arguments)),
                Message.tool(lm15.tool_result(r.call_id, r.result, name=r.tool)),
                Message.assistant(r.answer),
            ]
        return Request(
            model=self.model,
            system=conversation.system,
            messages=(*messages, Message.user(conversation.prompt)),
            tools=tuple(lm15.FunctionTool(*tool) for tool in conversation.tools),
            config=lm15.Config(max_tokens=w.MAX_TOKENS),
        )

    def generate(self, request: Request) -> str:
        return self.lm.complete(request).text

    async def agenerate(self, request: Request) -> str:
        return (await self.lm.complete(request)).text

    def stream(self, request: Request) -> str:
        return "".join(map(_delta, self.lm.stream(request)))

    async def astream(self, request: Request) -> str:
        return "".join([_delta(e) async for e in self.lm.stream(request)])

    def stream_tool(self, request: Request) -> w.Json:
        return lm15.materialize_response(self.lm.stream(request), request).tool_calls[0].input
