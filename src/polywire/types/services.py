"""What the operations other than generation give."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from .cost import Charge, Usage, total_cost, total_usage
from .messages import Json
from .result import Loss

BatchStatus = Literal["running", "ended", "failed"]


class ModelInfo(Struct):
    """A model that a vendor lists."""

    id: str
    raw: Json


class Embeddings(Struct):
    """One vector for each text, in order."""

    vectors: list[list[float]]
    charges: list[Charge]

    @property
    def usage(self) -> Usage:
        return total_usage(self.charges)

    @property
    def cost(self) -> float | None:
        return total_cost(self.charges)


class Batch(Struct):
    """A batch at its provider."""

    id: str
    status: BatchStatus
    """`ended` includes cancelled and expired, which can have some answers. `failed` has none."""
    total: int
    succeeded: int
    raw: Json
    warnings: dict[int, list[Loss]] = {}
    """By position in the input. Only `submit_batch` knows them."""
