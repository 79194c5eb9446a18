"""Many requests at once: paced, in order, and able to resume."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, TypedDict

from msgspec import Struct

from ..types import Usage


class MapProgress(Struct):
    """The totals over the results that `map` has yielded."""

    done: int
    failed: int
    usage: Usage
    cost: float | None


class MapOptions(TypedDict, total=False):
    concurrency: int
    """The most requests in flight. The default is 8."""
    schema: Any
    """As for `structured_output`. Each value is in its result's `parsed`."""
    requests_per_minute: float | None
    tokens_per_minute: float | None
    checkpoint: str | os.PathLike[str] | None
    """A file that keeps each answer, so that running again pays only for the rest."""
    progress: bool | Callable[[MapProgress], object]
    """True shows a bar on stderr."""
