"""The caller's side of a streamed call."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from typing import Self

from .drivers import blocking
from .drivers.outcome import Outcome
from .errors import PolywireError, StreamInterruptedError
from .flows.effects import Flow
from .types import GenerateResult, StreamEvent, TextDelta


class _TextOnly:
    """Picks out the text. It cannot take text back, so a restart must begin with the same words."""

    def __init__(self) -> None:
        self._already_given = ""
        self._cause: PolywireError | None = None

    def new_in(self, event: StreamEvent) -> str:
        given = self._already_given
        if type(event) is TextDelta:
            if not given:
                return event.text
            if event.text[: len(given)] != given[: len(event.text)]:
                raise self._diverged()
            self._already_given = given[len(event.text) :]
            return event.text[len(given) :]
        if event.type == "restart":
            self._already_given, self._cause = event.discarded + given, event.error
        elif given and event.type in ("tool_call_done", "usage", "done"):
            raise self._diverged()
        return ""

    def _diverged(self) -> PolywireError:
        error = StreamInterruptedError(
            f"The answer restarted with other words, which `.text` cannot take back. Iterate the "
            f"events and handle `restart`, or use recover='continue'. The cause: {self._cause}"
        )
        error.partial = self._cause.partial if self._cause else None
        return error


class Stream:
    """Iterate it for events, or `.text` for text alone. The first step sends the request.

    Leaving the `with` block closes the connection. If the answer breaks off, iteration raises.
    """

    def __init__(self, flow: Flow[GenerateResult]) -> None:
        self._outcome = Outcome()
        self._text = _TextOnly()
        self._events: Generator[StreamEvent, None, None] = blocking.events(self._outcome.announced(flow))

    def __iter__(self) -> Iterator[StreamEvent]:
        return self._events

    def __next__(self) -> StreamEvent:
        return next(self._events)

    @property
    def text(self) -> Iterator[str]:
        return filter(None, map(self._text.new_in, self._events))

    @property
    def result(self) -> GenerateResult:
        """The whole answer, after reading whatever is left. Raises if there is none."""
        for _ in self._events:
            pass
        return self._outcome.result()

    def close(self) -> None:
        self._events.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncStream:
    """`Stream`, for `async with` and `async for`. `await wait()` reads to the end, and `aclose()` closes it."""

    def __init__(self, flow: Flow[GenerateResult]) -> None:
        from .drivers import awaiting

        self._outcome = Outcome()
        self._text = _TextOnly()
        self._events: AsyncGenerator[StreamEvent, None] = awaiting.events(self._outcome.announced(flow))

    def __aiter__(self) -> AsyncIterator[StreamEvent]:
        return self._events

    async def __anext__(self) -> StreamEvent:
        return await anext(self._events)

    @property
    def text(self) -> AsyncIterator[str]:
        return (text async for event in self._events if (text := self._text.new_in(event)))

    @property
    def result(self) -> GenerateResult:
        """The whole answer, once the stream has been read to its end. Raises if there is none."""
        return self._outcome.result()

    async def wait(self) -> GenerateResult:
        """Reads whatever is left, and gives the whole answer."""
        async for _ in self._events:
            pass
        return self.result

    async def aclose(self) -> None:
        await self._events.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
