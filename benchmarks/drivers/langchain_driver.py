"""LangChain chat models. Tool chunks are summed with `+`, as its documentation shows."""

from __future__ import annotations

import functools
import operator
from typing import Any

import wire
import workloads as w
from langchain_core.messages import convert_to_messages

Request = tuple[Any, list[Any]]


class Driver:
    def __init__(self, dialect: w.Dialect, base_url: str, asynchronous: bool) -> None:
        options = {"model": w.MODELS[dialect], "api_key": w.API_KEY, "max_tokens": w.MAX_TOKENS}
        if dialect == "anthropic":
            from langchain_anthropic import ChatAnthropic

            self.model = ChatAnthropic(base_url=base_url, **options)
        else:
            from langchain_openai import ChatOpenAI

            options["use_responses_api"] = dialect == "responses"
            self.model = ChatOpenAI(base_url=f"{base_url}/v1", **options)

    def prepare(self, conversation: w.Conversation) -> Request:
        body = wire.chat(conversation)
        model = self.model.bind_tools(body["tools"]) if conversation.tools else self.model
        return model, convert_to_messages(body["messages"])

    def generate(self, request: Request) -> str:
        return request[0].invoke(request[1]).text

    async def agenerate(self, request: Request) -> str:
        return (await request[0].ainvoke(request[1])).text

    def stream(self, request: Request) -> str:
        return "".join(chunk.text for chunk in request[0].stream(request[1]))

    async def astream(self, request: Request) -> str:
        return "".join([chunk.text async for chunk in request[0].astream(request[1])])

    def stream_tool(self, request: Request) -> w.Json:
        return functools.reduce(operator.add, request[0].stream(request[1])).tool_calls[0]["args"]
