"""The state of one call, across all the requests that it makes."""

from __future__ import annotations

from math import inf
from time import monotonic

from ..dialects.base import Draft
from ..endpoint import Endpoint
from ..errors import PolywireError
from ..types import Attempt, Charge, GenerateResult, Usage


class Call:
    def __init__(self, *, stream: bool, deadline: float | None) -> None:
        self.stream = stream
        self.deadline = monotonic() + deadline if deadline else inf
        self.attempts: list[Attempt] = []
        self.charges: list[Charge] = []
        self.may_reshape = False
        """The caller maps a structured answer back, so its schema may change shape."""
        self.current: tuple[Endpoint, Draft] | None = None
        """Who is being asked, or was asked last."""
        self.spoiled: PolywireError | None = None
        """The failure of a stream whose content the caller has already seen."""

    @property
    def may_repeat(self) -> bool:
        return self.spoiled is None

    def total(self, result: GenerateResult) -> GenerateResult:
        """Puts what the whole call used and tried on its result."""
        usages = [charge.usage for charge in self.charges]
        result.usage = sum(usages[1:], usages[0]) if usages else Usage()
        result.charges, result.attempts = tuple(self.charges), tuple(self.attempts)
        return result
