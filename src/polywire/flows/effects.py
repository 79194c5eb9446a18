"""What a flow can ask its driver to do. An effect holds its own outcome."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from math import inf
from time import monotonic
from typing import Any, TypeVar

from msgspec import Struct

from ..types import StreamEvent
from ..wire.watchdog import past_deadline
from .exchange import Exchange

T = TypeVar("T")


class Sleep(Struct):
    seconds: float


class Emit(Struct):
    events: Sequence[StreamEvent]


class Job(Struct):
    """A call to the user's code, which may block or be async."""

    function: Callable[[], Any]
    started: bool = False
    finished: bool = False
    value: Any = None
    error: Exception | None = None


class Run(Struct):
    """Runs the jobs at the same time. If cut short, each job shows how far it got."""

    jobs: Sequence[Job]
    seconds: float | None


Effect = Exchange | Sleep | Emit | Run
Flow = Generator[Effect, None, T]


def run_jobs(jobs: Sequence[Job], deadline: float) -> Flow[None]:
    left = deadline - monotonic()
    if left > 0:
        yield Run(jobs, None if left == inf else left)
    if not all(job.finished for job in jobs):
        raise past_deadline()


def invoke(function: Callable[[], Any], deadline: float) -> Flow[Any]:
    job = Job(function)
    yield from run_jobs([job], deadline)
    if job.error is not None:
        raise job.error
    return job.value
