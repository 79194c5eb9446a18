"""Where a provider's requests go: its own endpoint, then each fallback."""

from __future__ import annotations

from collections.abc import Sequence
from time import monotonic

from msgspec.structs import replace

from ..endpoint import Endpoint
from ..errors import (
    AuthenticationError,
    FallbackError,
    InvalidRequestError,
    LossError,
    NotFoundError,
    PermissionDeniedError,
    PolywireError,
    QuotaError,
    UnsupportedError,
)
from ..hooks import notify
from ..types import Attempt, GenerateRequest, GenerateResult, Loss
from .call import Call
from .effects import Flow
from .generate import ask
from .retry import LONGEST_SERVER_DELAY, log

_UNFIT = (UnsupportedError, LossError, AuthenticationError, PermissionDeniedError, NotFoundError)
_REST_SECONDS, _LONGEST_REST = 30.0, 300.0
# With somewhere else to go, a long wait is not worth it.
_PATIENCE_WITH_A_FALLBACK = 5.0


def is_outage(error: PolywireError) -> bool:
    """Whether the fault lies with the provider, so that another may succeed."""
    return type(error).retryable or isinstance(error, QuotaError | FallbackError)


class Route:
    def __init__(self, primary: Endpoint, fallbacks: Sequence[Endpoint] = ()) -> None:
        self.primary = primary
        self.endpoints = [primary, *fallbacks]
        self._resting_until: dict[Endpoint, float] = {}

    def ask(self, request: GenerateRequest, call: Call) -> Flow[GenerateResult]:
        if len(self.endpoints) == 1:
            return ask(self.primary, request, call, LONGEST_SERVER_DELAY)
        return self._ask_each(request, call)

    def request_for(self, endpoint: Endpoint, request: GenerateRequest) -> GenerateRequest:
        """The request as `endpoint` may see it."""
        if endpoint is self.primary:
            return request
        request = replace(request, model=endpoint.model or self.primary.model_for(request.model))
        if endpoint.place == self.primary.place:
            return request
        return replace(request, extensions=None, extra_headers=None)

    def all_take_json_with_tools(self, request: GenerateRequest) -> bool:
        return all(
            one.quirks_for(one.model_for(self.request_for(one, request).model)).json_with_tools
            for one in self.endpoints
        )

    def _ask_each(self, request: GenerateRequest, call: Call) -> Flow[GenerateResult]:
        failures: list[tuple[Endpoint, PolywireError]] = []
        endpoints = self._in_order(request)
        for endpoint in endpoints:
            if failures:
                log("Falling back to %s. %s", endpoint, failures[-1][1])
                notify(call.hooks, "on_fallback", failures[-1][1], str(endpoint))
            patience = LONGEST_SERVER_DELAY if endpoint is endpoints[-1] else _PATIENCE_WITH_A_FALLBACK
            try:
                result = yield from self._ask_one(endpoint, request, call, patience)
            except PolywireError as error:
                if is_outage(error):
                    rest = min(max(error.retry_after or 0, _REST_SECONDS), _LONGEST_REST)
                    self._resting_until[endpoint] = monotonic() + rest
                # What is wrong with one fallback says nothing about the others, or about a primary that is untried.
                kinds = _UNFIT if self.primary in dict(failures) else (*_UNFIT, InvalidRequestError)
                is_unfit = endpoint is not self.primary and isinstance(error, kinds)
                if not ((is_outage(error) or is_unfit) and call.may_repeat):
                    raise
                if not error.attempts:  # It was refused before it was sent.
                    call.attempts.append(Attempt(endpoint.name, endpoint.model, error))
                failures.append((endpoint, error))
            else:
                self._resting_until.pop(endpoint, None)
                return result
        raise _all_failed(failures, call)

    def _ask_one(
        self, endpoint: Endpoint, request: GenerateRequest, call: Call, patience: float
    ) -> Flow[GenerateResult]:
        own = self.request_for(endpoint, request)
        kept_back = [
            Loss("dropped_setting", name, f"They are for {self.primary}, and {endpoint} answered.")
            for name in ("extensions", "extra_headers")
            if getattr(request, name) and not getattr(own, name)
        ]
        if kept_back and endpoint.strict:
            raise LossError(f"`strict` is on, and `{kept_back[0].field}` cannot go to {endpoint}.")
        result = yield from ask(endpoint, own, call, patience)
        result.warnings += kept_back
        return result

    def _in_order(self, request: GenerateRequest) -> list[Endpoint]:
        """Those that have just failed come last, so that a call never fails untried."""
        primary, endpoints, now = self.primary, self.endpoints, monotonic()
        if primary.dialect.uses_server_state(request.extensions):
            # Anyone else would answer without the earlier turns.
            endpoints = [one for one in endpoints if one.place == primary.place]
        return sorted(endpoints, key=lambda one: self._resting_until.get(one, 0) > now)


def _all_failed(failures: list[tuple[Endpoint, PolywireError]], call: Call) -> PolywireError:
    if len(failures) == 1:
        return failures[0][1]
    causes = (f"\n- {endpoint} ({type(cause).__name__}) {cause}" for endpoint, cause in failures)
    error = FallbackError("Every target failed:" + "".join(causes))
    last = next(cause for _, cause in reversed(failures) if is_outage(cause))
    error.status, error.request_id, error.retry_after = (last.status, last.request_id, last.retry_after)
    error.retryable = any(cause.retryable for _, cause in failures)
    error.attempts = tuple(call.attempts)
    if partial := (call.spoiled or last).partial:
        error.partial = replace(partial, error=error)
    return error
