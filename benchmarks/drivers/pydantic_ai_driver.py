"""Pydantic AI's direct model requests, with no Agent."""

from __future__ import annotations

from typing import Any

import workloads as w
from pydantic_ai import direct
from pydantic_ai import messages as m
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition


def _model(dialect: w.Dialect, base_url: str) -> Model:
    """Imports only the provider in use, as a user would."""
    name = w.MODELS[dialect]
    if dialect == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(name, provider=AnthropicProvider(api_key=w.API_KEY, base_url=base_url))
    if dialect == "gemini":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(name, provider=GoogleProvider(api_key=w.API_KEY, base_url=base_url))
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    make = OpenAIChatModel if dialect == "chat" else OpenAIResponsesModel
    return make(name, provider=OpenAIProvider(api_key=w.API_KEY, base_url=f"{base_url}/v1"))


def _delta(event: Any) -> str:
    if event.event_kind == "part_delta":
        return event.delta.content_delta
    return event.part.content if event.event_kind == "part_start" else ""


class Driver:
    def __init__(self, dialect: w.Dialect, base_url: str, asynchronous: bool) -> None:
        self.model = _model(dialect, base_url)

    def prepare(self, conversation: w.Conversation) -> w.Json:
        history: list[m.ModelMessage] = []
        for r in conversation.rounds:
            history += [
                m.ModelRequest([m.UserPromptPart(r.question)]),
                m.ModelResponse([m.ToolCallPart(r.tool, r.arguments, r.call_id)]),
                m.ModelRequest([m.ToolReturnPart(r.tool, r.result, r.call_id)]),
                m.ModelResponse([m.TextPart(r.answer)]),
            ]
        prompt = m.UserPromptPart(conversation.prompt)
        tools = [ToolDefinition(name=n, description=d, parameters_json_schema=s) for n, d, s in conversation.tools]
        return {
            "model": self.model,
            "messages": [*history, m.ModelRequest([prompt], instructions=conversation.system)],
            "model_settings": {"max_tokens": w.MAX_TOKENS},
            "model_request_parameters": ModelRequestParameters(function_tools=tools),
        }

    def generate(self, request: w.Json) -> str:
        return direct.model_request_sync(**request).text

    async def agenerate(self, request: w.Json) -> str:
        return (await direct.model_request(**request)).text

    def stream(self, request: w.Json) -> str:
        with direct.model_request_stream_sync(**request) as stream:
            return "".join(map(_delta, stream))

    async def astream(self, request: w.Json) -> str:
        async with direct.model_request_stream(**request) as stream:
            return "".join([_delta(e) async for e in stream])

    def stream_tool(self, request: w.Json) -> w.Json:
        with direct.model_request_stream_sync(**request) as stream:
            for _ in stream:
                pass
            return stream.response.tool_calls[0].args_as_dict()
