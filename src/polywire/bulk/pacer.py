"""Spaces out the requests of a run, which all its threads or tasks share."""

from __future__ import annotations

import threading
from time import monotonic

from ..errors import PolywireError
from ..flows.call import Call
from ..flows.effects import Flow, Sleep
from ..flows.retry import LONGEST_SERVER_DELAY

_CHARACTERS_PER_TOKEN = 4
_CATCH_UP_SECONDS = 0.05
_HALF_LIFE_SECONDS = 20.0
_LONGEST_GAP = 10.0
_NAP_SECONDS = 0.2


class Stopped(PolywireError):
    """The run ended while this item was waiting for its turn."""


class Pacer:
    """Gives each request a time slot. A 429 pauses everyone and widens the gap between slots."""

    def __init__(self, requests_per_minute: float | None, tokens_per_minute: float | None) -> None:
        self.stopped = False
        self._least_gap = 60 / requests_per_minute if requests_per_minute else 0.0
        self._seconds_per_token = 60 / tokens_per_minute if tokens_per_minute else 0.0
        self._lock = threading.Lock()
        self._next_slot = self._tokens_paid_at = self._paused_until = self._slowed_at = monotonic()
        self._learned_gap = 0.0
        self._passed_since_slowed = 0
        self._usual_output: float | None = None
        self._estimates: dict[Call, float] = {}

    def admit(self, call: Call) -> Flow[None]:
        arrived = monotonic()
        slot = self._reserve(self._estimate(call))
        while not self.stopped:
            if self._paused_until > slot:
                slot = self._reserve(0)
            if (wait := slot - monotonic()) <= 0:
                self._passed_since_slowed += 1
                call.deadline += monotonic() - arrived
                return
            yield Sleep(min(wait, _NAP_SECONDS))
        raise Stopped

    def slow_down(self, retry_after: float | None) -> None:
        with self._lock:
            now = monotonic()
            self._passed_since_slowed -= 1
            if now >= self._paused_until:
                # What got through since the last refusal is the best guess at what is allowed.
                allowed = (now - self._slowed_at) / max(self._passed_since_slowed, 1)
                self._learned_gap = min(max(allowed, self._gap(now)) * 1.05, _LONGEST_GAP)
                self._slowed_at, self._passed_since_slowed = now, 0
            pause = min(1.0 if retry_after is None else retry_after, LONGEST_SERVER_DELAY)
            self._paused_until = max(self._paused_until, now + max(pause, _CATCH_UP_SECONDS))

    def settle(self, call: Call) -> None:
        """Replaces a finished call's estimate by what it really used."""
        charges = call.charges
        with self._lock:
            estimate = self._estimates.pop(call, 0)
            if charges and all(charge.usage.total is not None for charge in charges):
                used = sum(charge.usage.total or 0 for charge in charges)
                self._tokens_paid_at += (used - estimate) * self._seconds_per_token
                output = charges[-1].usage.output or 0
                self._usual_output = 0.9 * (self._usual_output or output) + 0.1 * output

    def _estimate(self, call: Call) -> float:
        if not (self._seconds_per_token and call.current):
            return 0
        draft = call.current[1]
        characters = len(draft.system) + sum(len(message.text) for message in draft.messages)
        output = self._usual_output or min(draft.request.max_tokens or 256, 256)
        tokens = characters / _CHARACTERS_PER_TOKEN + output
        self._estimates[call] = self._estimates.get(call, 0) + tokens
        return tokens

    def _gap(self, now: float) -> float:
        fading: float = self._learned_gap * 0.5 ** ((now - self._slowed_at) / _HALF_LIFE_SECONDS)
        return max(self._least_gap, fading)

    def _reserve(self, tokens: float) -> float:
        with self._lock:
            now = monotonic()
            earliest = max(now - _CATCH_UP_SECONDS, self._paused_until)
            slot = max(earliest, self._next_slot, self._tokens_paid_at)
            self._next_slot = slot + self._gap(slot)
            self._tokens_paid_at = slot + tokens * self._seconds_per_token
            return slot
