from __future__ import annotations

from ..errors import PolywireError, StreamInterruptedError
from ..flows.effects import Emit, Flow, T
from ..types import Done, ErrorEvent, GenerateResult


def keeping(values: list[T], flow: Flow[T]) -> Flow[None]:
    """A driver's `for` loop would drop the value that a flow returns."""
    values.append((yield from flow))


class Outcome:
    """How a stream ended."""

    _ending: GenerateResult | PolywireError | None = None

    def announced(self, flow: Flow[GenerateResult]) -> Flow[None]:
        """`flow`, with its ending as a last event."""
        try:
            result = self._ending = yield from flow
        except PolywireError as error:
            self._ending = error
            yield Emit([ErrorEvent(error)])
            raise
        yield Emit([Done(result)])

    def result(self) -> GenerateResult:
        if isinstance(self._ending, GenerateResult):
            return self._ending
        raise self._ending or StreamInterruptedError("The stream has no result, because it was not read to its end.")
