"""The official Google Gen AI SDK. It uses aiohttp by itself when that is installed."""

from __future__ import annotations

import wire
import workloads as w
from google import genai
from google.genai import types


class Driver:
    def __init__(self, dialect: w.Dialect, base_url: str, asynchronous: bool) -> None:
        options = types.HttpOptions(base_url=base_url)
        self.client = genai.Client(vertexai=False, api_key=w.API_KEY, http_options=options)
        self.models = self.client.aio.models if asynchronous else self.client.models

    def prepare(self, conversation: w.Conversation) -> w.Json:
        functions = [
            types.FunctionDeclaration(name=n, description=d, parameters_json_schema=s) for n, d, s in conversation.tools
        ]
        config = types.GenerateContentConfig(
            system_instruction=conversation.system,
            max_output_tokens=w.MAX_TOKENS,
            tools=[types.Tool(function_declarations=functions)] if functions else None,
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        )
        contents = [types.Content.model_validate(c) for c in wire.gemini_contents(conversation)]
        return {"model": w.MODELS["gemini"], "contents": contents, "config": config}

    def generate(self, request: w.Json) -> str:
        return self.models.generate_content(**request).text

    async def agenerate(self, request: w.Json) -> str:
        return (await self.models.generate_content(**request)).text

    def stream(self, request: w.Json) -> str:
        return "".join(c.text for c in self.models.generate_content_stream(**request))

    async def astream(self, request: w.Json) -> str:
        return "".join([c.text async for c in await self.models.generate_content_stream(**request)])

    def stream_tool(self, request: w.Json) -> w.Json:
        return list(self.models.generate_content_stream(**request))[-1].function_calls[0].args
