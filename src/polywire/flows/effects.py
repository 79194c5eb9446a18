"""What a flow can ask its driver to do. An effect holds its own outcome."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar

from msgspec import Struct

from ..types import StreamEvent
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
    """Runs the jobs at the same time. If interrupted, each job shows how far it got."""

    jobs: Sequence[Job]


Effect = Exchange | Sleep | Emit | Run
Flow = Generator[Effect, None, T]


def invoke(function: Callable[[], Any]) -> Flow[Any]:
    job = Job(function)
    yield Run([job])
    if job.error is not None:
        raise job.error
    return job.value
