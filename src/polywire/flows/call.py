"""The state of one call, across all the requests that it makes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, Protocol

from msgspec import Struct

from ..dialects.base import Draft
from ..endpoint import Endpoint
from ..errors import PolywireError
from ..hooks import Hooks
from ..types import Attempt, Budget, Charge, GenerateResult, Loss, Message, ToolResult
from ..types.cost import total_usage
from ..wire.watchdog import Watchdog
from .effects import Flow

Recovery = Literal["raise", "restart", "continue"]


class Pacing(Protocol):
    """What spaces out the requests of many calls."""

    def admit(self, call: Call) -> Flow[None]: ...
    def slow_down(self, retry_after: float | None) -> None: ...


class Call(Struct, kw_only=True, eq=False):
    stream: bool
    deadline: float
    """By the monotonic clock."""
    recover: Recovery
    hooks: Sequence[Hooks]

    attempts: list[Attempt] = []
    charges: list[Charge] = []
    messages: list[Message] = []
    tool_results: list[ToolResult] = []
    warnings: dict[Loss, None] = {}

    may_reshape: bool = False
    """The caller maps a structured answer back, so its schema may change shape."""
    current: tuple[Endpoint, Draft] | None = None
    """Who is being asked, or was asked last."""
    spoiled: PolywireError | None = None
    """The failure of a stream whose content the caller has already seen."""
    on_commit: Callable[[list[Message]], None] | None = None
    """Gets the new messages whenever they make a history that is fit to keep."""

    budget: Budget | None = None
    watchdog: Watchdog | None = None
    pacer: Pacing | None = None
    json_answer: Any = None
    """A structured answer before it became the caller's type."""
    ledger: list[Charge] | None = None
    """A longer record of spending, such as a chat's, which the budget then applies to."""
    _committed: int = 0

    @property
    def may_repeat(self) -> bool:
        return self.spoiled is None or self.recover == "restart"

    def abort(self) -> None:
        """Ends the call from another thread."""
        self.deadline = 0.0
        if self.watchdog:
            self.watchdog.abort()

    def charge(self, charge: Charge) -> None:
        self.charges.append(charge)
        if self.ledger is not None:
            self.ledger.append(charge)

    def check_budget(self, provider: str, model: str) -> None:
        if self.budget:
            self.budget.check(self.ledger or self.charges, provider, model)

    def concluding(self, flow: Flow[GenerateResult]) -> Flow[GenerateResult]:
        """Puts all that the call did and spent on its result, or on its error."""
        try:
            result = yield from flow
        except PolywireError as error:
            if error.partial is None and (self.stream or self.charges):
                error.partial = GenerateResult.of_error(error)
            if error.partial:
                self._total(error.partial)
            raise
        if result.error is None:
            self.messages.append(result.message)
            self.commit()
        return self._total(result)

    def commit(self) -> None:
        if self.on_commit:
            self.on_commit(self.messages[self._committed :])
            self._committed = len(self.messages)

    def restored(self, value: Any) -> Any:
        """A structured answer, in the shape of the caller's own schema."""
        restore = self.current and self.current[1].restore_output
        return restore(value) if restore else value

    @contextmanager
    def after(self, earlier: GenerateResult | None) -> Iterator[None]:
        """While a turn is carried on, a failure's partial text includes the turn's start."""
        try:
            yield
        except PolywireError as error:
            if earlier is None:
                raise
            partial = error.partial = GenerateResult.of_error(error)
            partial.text = earlier.text + partial.text
            partial.reasoning = earlier.reasoning + partial.reasoning
            raise

    def _total(self, result: GenerateResult) -> GenerateResult:
        result.usage = total_usage(self.charges) if self.charges else result.usage
        if self.warnings:
            result.warnings = list(self.warnings | dict.fromkeys(result.warnings))
        result.charges, result.attempts = self.charges, self.attempts
        result.messages, result.tool_results = self.messages, self.tool_results
        return result
