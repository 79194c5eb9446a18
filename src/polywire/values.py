"""The caller's side of a structured call."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

from msgspec import Struct

from .flows.call import Call
from .schema.partial import PartialJSON
from .streams import AsyncStream, Stream
from .types import GenerateResult, StreamEvent

T = TypeVar("T")


class Partial(Struct):
    """The answer so far, as plain dicts and lists. It is unchecked, and for display only."""

    type: ClassVar[Literal["partial"]] = "partial"
    value: Any


class Parsed(Struct, Generic[T]):
    """A validated value, and the result behind it."""

    type: ClassVar[Literal["parsed"]] = "parsed"
    value: T
    result: GenerateResult


class _Values(Generic[T]):
    def __init__(self, call: Call) -> None:
        self._call = call
        self._json = PartialJSON()

    def _after(self, event: StreamEvent) -> Partial | Parsed[T] | None:
        if event.type == "text_delta":
            if self._json.feed(event.text) and self._json.value:
                value = self._call.restored(self._json.value)
                return Partial(value) if value else None
        elif event.type == "done":
            return Parsed(event.result.parsed, event.result)
        elif event.type in ("restart", "usage", "tool_result"):
            self._json = PartialJSON()
        return None


class StructuredStream(_Values[T]):
    """Yields `Partial` values as the answer grows, then one `Parsed`."""

    def __init__(self, stream: Stream, call: Call) -> None:
        super().__init__(call)
        self._stream = stream

    def __iter__(self) -> Iterator[Partial | Parsed[T]]:
        return (item for event in self._stream if (item := self._after(event)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.close()


class AsyncStructuredStream(_Values[T]):
    """`StructuredStream`, for `async with` and `async for`."""

    def __init__(self, stream: AsyncStream, call: Call) -> None:
        super().__init__(call)
        self._stream = stream

    def __aiter__(self) -> AsyncIterator[Partial | Parsed[T]]:
        return (item async for event in self._stream if (item := self._after(event)))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stream.aclose()
