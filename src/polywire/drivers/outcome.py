from __future__ import annotations

from typing import Generic

from ..errors import PolywireError, StreamInterruptedError
from ..flows.effects import Effect, Flow, T
from ..types import Done, ErrorEvent, GenerateResult, StreamEvent


class Outcome(Generic[T]):
    """Steps a flow, and keeps how it ended."""

    __slots__ = ("_error", "_value", "ended", "flow")

    def __init__(self, flow: Flow[T]) -> None:
        self.flow = flow
        self.ended = False
        self._error: PolywireError | None = None

    def next_effect(self) -> Effect | None:
        try:
            return next(self.flow)
        except StopIteration as stop:
            self._value: T = stop.value
        except PolywireError as error:
            self._error = error
        self.ended = True
        return None

    def last_event(self) -> StreamEvent | None:
        if self._error:
            return ErrorEvent(self._error)
        return Done(self._value) if isinstance(self._value, GenerateResult) else None

    def value(self) -> T:
        if self._error:
            raise self._error
        if not self.ended:
            raise StreamInterruptedError("The stream has no result, because it was not read to its end.")
        return self._value
