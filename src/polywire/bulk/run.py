"""What a bulk run does, apart from running flows at the same time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from operator import length_hint
from typing import Any

from ..errors import (
    AuthenticationError,
    ConfigurationError,
    ConnectionFailedError,
    FallbackError,
    InvalidRequestError,
    NotFoundError,
    PermissionDeniedError,
    PolywireError,
    QuotaError,
    RateLimitError,
    StorageError,
)
from ..flows.call import Call
from ..flows.effects import Flow
from ..schema.shapes import shape_of
from ..translation.validation import as_request
from ..types import GenerateRequest, GenerateResult, Prompt, Usage
from . import MapOptions, MapProgress
from .checkpoint import Checkpoint, fingerprint
from .pacer import Pacer, Stopped

# Results wait for their turn in the order, so more are begun than are in flight.
_READ_AHEAD = 4
_HOPELESS = (AuthenticationError, QuotaError, ConfigurationError)
# One item can cause these, so they stop a run only when many come in a row.
_SUSPECT = (NotFoundError, PermissionDeniedError, ConnectionFailedError, RateLimitError, FallbackError)
_SUSPECTS_IN_A_ROW = 20


class Bulk:
    def __init__(
        self,
        requests: Iterable[Prompt],
        fields: Mapping[str, Any],
        options: MapOptions,
        target: object,
        new_call: Callable[[], Call],
        answer: Callable[[Call, GenerateRequest], Flow[GenerateResult]],
    ) -> None:
        if isinstance(requests, str) or not isinstance(requests, Iterable):
            raise InvalidRequestError("`map` takes an iterable of requests.")
        self.concurrency = options.get("concurrency", 8)
        limits = options.get("requests_per_minute"), options.get("tokens_per_minute")
        if type(self.concurrency) is not int or not all(
            n is None or (isinstance(n, int | float) and n > 0) for n in (self.concurrency, *limits)
        ):
            raise InvalidRequestError("`concurrency` and the limits a minute must be above 0.")
        self.window = self.concurrency * _READ_AHEAD
        self._requests, self._fields, self._options = requests, fields, options
        self._target, self._new_call, self._answer = target, new_call, answer
        self._shape = None if options.get("schema") is None else shape_of(options["schema"])
        self._pacer = Pacer(*limits)
        self._checkpoint: Checkpoint | None = None
        self._report: Callable[[MapProgress], object] | None = None
        self._totals = MapProgress(0, 0, Usage(), 0.0)
        self._active: set[Call] = set()
        self._suspects = 0
        self._fatal: Exception | None = None

    def open(self, stack: ExitStack) -> None:
        if path := self._options.get("checkpoint"):
            self._checkpoint = Checkpoint(path)
            stack.callback(self._checkpoint.close)
        if progress := self._options.get("progress"):
            self._report = progress if callable(progress) else self._bar(stack)

    def stop(self) -> None:
        self._pacer.stopped = True

    @property
    def keeps_answers(self) -> bool:
        """Whether requests in flight are worth finishing after the caller has left."""
        return self._checkpoint is not None

    def abort(self) -> None:
        self.stop()
        for call in list(self._active):
            call.abort()

    def flows(self) -> Iterator[Flow[GenerateResult | None]]:
        """One flow for each item. It gives None if the run stopped before the item was sent."""
        try:
            for position, prompt in enumerate(self._requests):
                yield self._item(position, prompt)
                if self._pacer.stopped:
                    return
        except Exception as error:  # The input failed. What was begun is still delivered.
            self._fatal = self._fatal or error

    def deliver(self, result: GenerateResult | None) -> GenerateResult:
        if result is None:
            assert self._fatal
            raise self._fatal
        if self._report:
            old = self._totals
            cost = result.cost if result.charges else 0.0
            self._totals = MapProgress(
                old.done + 1,
                old.failed + (result.error is not None),
                old.usage + result.usage,
                None if cost is None or old.cost is None else old.cost + cost,
            )
            self._report(self._totals)
        return result

    def finish(self) -> None:
        if self._fatal:
            raise self._fatal

    def _item(self, position: int, prompt: Prompt) -> Flow[GenerateResult | None]:
        try:
            result = yield from self._answered(position, prompt)
        except Stopped:
            return None
        except PolywireError as error:
            self._suspects = self._suspects + 1 if isinstance(error, _SUSPECT) else 0
            if not (_is_hopeless(error) or self._suspects >= _SUSPECTS_IN_A_ROW):
                return GenerateResult.of_error(error)
            self._fatal = self._fatal or error
            self.stop()
            return None
        self._suspects = 0
        return result

    def _answered(self, position: int, prompt: Prompt) -> Flow[GenerateResult]:
        request, checkpoint, shape = as_request(prompt, self._fields), self._checkpoint, self._shape
        if checkpoint:
            mark = fingerprint(self._target, request, shape.schema if shape else None)
            if kept := checkpoint.get(position, mark):
                try:
                    kept.parsed = shape.load(kept.parsed) if shape else None
                except ValueError as error:
                    raise StorageError(f"Request {position + 1}'s kept answer is invalid: {error}") from None
                return kept
        call = self._new_call()
        call.pacer = self._pacer
        self._active.add(call)
        try:
            result = yield from self._answer(call, request)
        finally:
            self._active.discard(call)
            self._pacer.settle(call)
        if checkpoint and result.error is None:
            checkpoint.put(position, mark, result, call.json_answer)
        return result

    def _bar(self, stack: ExitStack) -> Callable[[MapProgress], None]:
        from tqdm import tqdm

        bar = stack.enter_context(tqdm(total=length_hint(self._requests) or None, unit="item"))

        def show(totals: MapProgress) -> None:
            cost = "" if totals.cost is None else f", ${totals.cost:.4f}"
            summary = f"{totals.failed} failed, {totals.usage.total or 0:,} tokens{cost}"
            bar.set_postfix_str(summary, refresh=False)
            bar.update()

        return show


def _is_hopeless(error: PolywireError) -> bool:
    """Whether every other item would fail the same way."""
    if isinstance(error, FallbackError):
        return all(isinstance(attempt.error, _HOPELESS) for attempt in error.attempts)
    return isinstance(error, (*_HOPELESS, StorageError))
