"""Sending a request, and the one layer that sends it again."""

from __future__ import annotations

from collections.abc import Callable
from time import monotonic
from typing import Any

from msgspec import Struct

from ..endpoint import Endpoint
from ..errors import AuthenticationError, DeadlineError, OverloadedError, PolywireError, RateLimitError
from ..types import Attempt
from ..wire import failures, jsonio
from ..wire.http import HttpRequest, secrets_in
from .call import Call
from .effects import Flow, Sleep, T, invoke
from .exchange import Exchange

_FIRST_DELAY, _LONGEST_DELAY = 0.5, 8.0
LONGEST_SERVER_DELAY = 60.0
_MAX_TIMES_QUEUED = 30


def log(message: str, *values: object) -> None:
    import logging

    logging.getLogger("polywire").info(message, *values)


class Retries(Struct):
    """The tries that one request has left."""

    endpoint: Endpoint
    call: Call
    model: str | None = None
    patience: float = LONGEST_SERVER_DELAY
    repeatable: bool = True
    """If not, it is sent again only after a refusal, when we know that it had no effect."""
    on_retry: Callable[[PolywireError, float], None] | None = None
    used: int = 0
    _queued: int = 0

    def run(self, attempt: Callable[[], Flow[T]]) -> Flow[T]:
        while True:
            if self.call.pacer:
                yield from self.call.pacer.admit(self.call)
            try:
                return (yield from attempt())
            except PolywireError as error:
                self.note(error)
                delay = self.delay_after(error) if self.call.may_repeat else None
                if delay is None:
                    raise
            yield Sleep(delay)

    def note(self, error: PolywireError) -> None:
        self.call.attempts.append(Attempt(self.endpoint.name, self.model, error))
        error.attempts = tuple(self.call.attempts)

    def delay_after(self, error: PolywireError) -> float | None:
        """Uses up a try and says how long to wait for it. None means that we give up."""
        asked = error.retry_after
        pacer = self.call.pacer
        if pacer and isinstance(error, RateLimitError) and not failures.can_never_fit(str(error)):
            pacer.slow_down(asked)
            # A bulk run queues behind its pacer, unless there is a fallback to go to.
            is_last_target = self.patience == LONGEST_SERVER_DELAY
            if is_last_target and (asked or 0) <= self.patience and self._queued < _MAX_TIMES_QUEUED:
                self._queued += 1
                return self._announced(error, 0)
        if not error.retryable or self.used >= self.endpoint.max_retries:
            return None
        if not (self.repeatable or isinstance(error, RateLimitError | OverloadedError)):
            return None
        if asked is not None and asked > self.patience:
            return None
        from random import uniform

        if asked is None:
            delay = min(_FIRST_DELAY * 2 ** min(self.used, 8), _LONGEST_DELAY) * uniform(0.5, 1)
        else:
            delay = asked * uniform(1, 1.1)
        if monotonic() + delay >= self.call.deadline:
            return None
        self.used += 1
        return self._announced(error, delay)

    def _announced(self, error: PolywireError, delay: float) -> float:
        log("Retrying in %.2f s. %s", delay, error)
        if self.on_retry:
            self.on_retry(error, delay)
        return delay


def send(exchange: Exchange, read: Callable[[], T]) -> Flow[T]:
    """Performs an exchange and reads it. Every error that leaves here is free of keys."""
    endpoint, request = exchange.endpoint, exchange.request
    if (signer := endpoint.signer) and endpoint.owns(request.url):
        try:
            answer = yield from invoke(lambda: signer.obtain(request), exchange.watchdog.deadline)
        except DeadlineError:
            raise
        except Exception as problem:
            why = f"Could not get credentials for {endpoint.name}: {problem!r:.500}"
            raise AuthenticationError(why) from problem
        request.headers = {**request.headers, **signer.headers_from(answer)}
    yield exchange
    error = exchange.failure
    if error is None:
        try:
            return read()
        except PolywireError as failure:
            error = failure
        except jsonio.SHAPE_ERRORS as problem:
            error = failures.malformed(repr(problem), exchange.body)
    error.request_id = failures.request_id_in(exchange.headers) or error.request_id
    failures.seal(error, endpoint.name, secrets_in(request.headers))
    raise error


def fetch(endpoint: Endpoint, request: HttpRequest, call: Call, read: Callable[[Any], T]) -> Flow[T]:
    """`perform`, for a reply that is one JSON object."""
    return perform(endpoint, request, call, lambda exchange: read(exchange.json()))


def perform(
    endpoint: Endpoint, request: HttpRequest, call: Call, read: Callable[[Exchange], T], *, repeatable: bool = True
) -> Flow[T]:
    """Sends a request, with retries."""

    def attempt() -> Flow[T]:
        exchange = Exchange(endpoint, request, call)
        return send(exchange, lambda: read(exchange))

    return Retries(endpoint, call, repeatable=repeatable).run(attempt)
