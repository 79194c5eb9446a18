"""Tokens, and what they cost."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, reduce
from importlib.util import find_spec
from operator import add, attrgetter
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from ..errors import BudgetError, missing_extra

# Where genai-prices knows a vendor by another name.
_PRICE_LISTS = {"gemini": "google", "vertex": "google", "xai": "x-ai", "bedrock": "aws"}
_usage_of = attrgetter("usage")


class Usage(Struct, omit_defaults=True):
    """Token counts. What the provider did not report is `None`. Usages add."""

    input: int | None = None
    """All prompt tokens, cached ones included."""
    output: int | None = None
    """All that is billed as output, reasoning included."""
    cached_input: int | None = None
    cache_write: int | None = None
    reasoning: int | None = None
    total: int | None = None
    cache_write_1h: int | None = None
    """The part of `cache_write` that is kept for an hour, at a higher price."""

    def __post_init__(self) -> None:
        if self.total is None and self.input is not None and self.output is not None:
            self.total = self.input + self.output

    def __add__(self, other: Usage) -> Usage:
        pairs = zip(astuple(self), astuple(other), strict=True)
        return Usage(*[b if a is None else a + (b or 0) for a, b in pairs])

    def __radd__(self, other: Literal[0]) -> Usage:
        """Lets `sum()` start from 0."""
        return self if other == 0 else NotImplemented


class Charge(Struct, omit_defaults=True):
    """What one request used. Price tiers apply to a request, so charges are kept apart."""

    provider: str
    model: str
    usage: Usage
    usd: float | None = None
    """The provider's own figure, or the list price once `cost` has looked it up."""
    batch: bool = False

    @property
    def cost(self) -> float | None:
        if self.usd is None and _has_prices():
            self.usd = _list_price(self, {})
            if self.batch:
                # Without a batch price of its own, the list gives the usual one, which is wrong.
                discounted = _list_price(self, {"processing": "batch"})
                self.usd = None if discounted == self.usd else discounted
        return self.usd


def total_usage(charges: Sequence[Charge]) -> Usage:
    return reduce(add, map(_usage_of, charges)) if charges else Usage()


def total_cost(charges: Sequence[Charge]) -> float | None:
    """None if any part is unknown: a sum of the rest would pass for the whole."""
    costs = [charge.cost for charge in charges]
    return None if None in costs else sum(filter(None, costs), 0.0)


class Budget(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A limit that stops the next request once it is reached. One request can overshoot it."""

    tokens: int | None = None
    usd: float | None = None

    def check(self, spent: Sequence[Charge], provider: str, model: str) -> None:
        if self.tokens is not None:
            used = [charge.usage.total or charge.usage.input for charge in spent]
            self._compare(None if None in used else sum(filter(None, used)), self.tokens, "tokens")
        if self.usd is not None:
            if not _has_prices():
                raise missing_extra("prices", "A budget in money")
            if Charge(provider, model, Usage(1, 1)).cost is None:
                raise BudgetError(f"{provider}/{model} has no known price. Use Budget(tokens=...).")
            self._compare(total_cost(spent), self.usd, "US dollars")

    @staticmethod
    def _compare(used: float | None, limit: float, unit: str) -> None:
        if used is None:
            raise BudgetError(f"A request's use of {unit} is unknown, so the budget cannot be kept.")
        if not used < limit:
            raise BudgetError(f"The budget of {limit:g} {unit} is spent ({used:g}). Raise it.")


@cache
def _has_prices() -> bool:
    return find_spec("genai_prices") is not None


def _list_price(charge: Charge, context: dict[str, str]) -> float | None:
    import genai_prices

    usage = charge.usage
    if usage.input is None or usage.output is None:
        return None
    try:
        tokens = genai_prices.Usage(
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=usage.cached_input,
            cache_write_tokens=usage.cache_write,
            cache_write_1h_tokens=usage.cache_write_1h,
        )
        price_list = _PRICE_LISTS.get(charge.provider, charge.provider)
        price = genai_prices.calc_price(tokens, charge.model, provider_id=price_list, price_context=context)
        return float(price.total_price)
    except (LookupError, ValueError):
        return None
