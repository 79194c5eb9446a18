from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextvars import Context
from math import inf

# Each sweep looks at every alarm, so those that fall due close together share one.
_SECONDS_BETWEEN_SWEEPS = 0.02


class Alarms:
    """Many alarms on one of the loop's timers. Nearly all are cancelled, which then costs the loop nothing."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._due: dict[Callable[[], None], float] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._next_sweep = inf

    def set(self, ring: Callable[[], None], seconds: float) -> None:
        when = self._due[ring] = self._loop.time() + seconds
        if when < self._next_sweep:
            self._sweep_at(when)

    def cancel(self, ring: Callable[[], None]) -> None:
        self._due.pop(ring, None)

    def _sweep_at(self, when: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._next_sweep = when
        # An empty context, or the timer would keep one caller's variables alive.
        self._timer = self._loop.call_at(when, self._sweep, context=Context())

    def _sweep(self) -> None:
        now = self._loop.time()
        for ring in [ring for ring, when in self._due.items() if when <= now]:
            del self._due[ring]
            ring()
        self._next_sweep = inf
        if self._due:
            self._sweep_at(max(min(self._due.values()), now + _SECONDS_BETWEEN_SWEEPS))
