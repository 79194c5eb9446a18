"""How long a transport may wait."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from msgspec import Struct

from ..errors import DeadlineError, RequestTimeoutError


def past_deadline() -> DeadlineError:
    return DeadlineError("The call passed its deadline. Raise `deadline` to allow more.")


class Watchdog(Struct, eq=False):
    """Bounds the wait for progress, within the deadline of the whole call.

    After progress the clock starts at the next wait, so the caller's own time does not count.
    """

    timeout: float
    deadline: float
    expires: float = 0.0
    hang_up: Callable[[], object] | None = None
    """Set by a transport while it has a connection that another thread can break."""

    def abort(self) -> None:
        self.deadline = 0.0
        if hang_up := self.hang_up:
            with suppress(OSError):
                hang_up()

    def progress(self) -> None:
        self.expires = 0.0

    def allowance(self) -> float:
        """The seconds left for the next wait. Raises when there are none."""
        now = monotonic()
        if self.expires:
            left = self.expires - now
        else:
            left = self.timeout
            self.expires = now + left
        if self.expires > self.deadline:
            left = self.deadline - now
        if left <= 0:
            raise self.error()
        return left

    def error(self) -> RequestTimeoutError:
        """What to raise when a wait has used up its allowance."""
        if self.expires > self.deadline:
            return past_deadline()
        return RequestTimeoutError(
            f"The server made no progress for {self.timeout:g} s. Raise `timeout` to wait longer."
        )
