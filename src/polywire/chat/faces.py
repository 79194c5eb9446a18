from __future__ import annotations

from typing import Unpack

from ..drivers import blocking
from ..provider import AsyncLLMProvider, LLMProvider, awaiting
from ..provider.base import Schema, StructuredFields, T, ToolFields
from ..streams import AsyncStream, Stream
from ..types import GenerateResult
from .base import BaseChat, Said


class Chat(BaseChat[LLMProvider]):
    """A system prompt, tools and a history. Every turn runs the tool loop."""

    _provider_type = LLMProvider

    def send(self, content: Said = None, **fields: Unpack[ToolFields]) -> GenerateResult:
        """Says something and gets the answer. With no content, carries on from the history."""
        return blocking.run(self._turn(content, fields))

    def stream(self, content: Said = None, **fields: Unpack[ToolFields]) -> Stream:
        """`send`, as events."""
        return Stream(self._turn(content, fields, stream=True))

    def extract(self, content: Said, schema: type[T] | Schema, **fields: Unpack[StructuredFields]) -> T:
        """`send`, for a validated value."""
        value: T = blocking.run(self._turn(content, fields, schema)).parsed
        return value


class AsyncChat(BaseChat[AsyncLLMProvider]):
    """`Chat`, for asyncio."""

    _provider_type = AsyncLLMProvider

    async def send(self, content: Said = None, **fields: Unpack[ToolFields]) -> GenerateResult:
        return await awaiting.run(self._turn(content, fields))

    def stream(self, content: Said = None, **fields: Unpack[ToolFields]) -> AsyncStream:
        return AsyncStream(self._turn(content, fields, stream=True))

    async def extract(self, content: Said, schema: type[T] | Schema, **fields: Unpack[StructuredFields]) -> T:
        value: T = (await awaiting.run(self._turn(content, fields, schema))).parsed
        return value
