"""Providers' batch services. `batch_platforms.py` spells the steps for each."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from time import monotonic
from typing import TYPE_CHECKING, Any

from ..endpoint import Endpoint
from ..errors import DeadlineError, InvalidRequestError, PolywireError, UnsupportedError
from ..flows.call import Call
from ..flows.effects import Flow, Sleep
from ..translation.incoming import to_result
from ..translation.validation import as_request
from ..types import Batch, Charge, GenerateResult, Json, Prompt
from ..wire import failures, jsonio
from ..wire.http import secrets_in

if TYPE_CHECKING:
    from ..dialects.base import Draft
    from .batch_platforms import Platform


def _platform(endpoint: Endpoint, call: Call) -> Platform:
    from .batch_platforms import PLATFORMS

    endpoint.require("batches")
    return PLATFORMS[endpoint.api.platform](endpoint, call)


def submit(endpoint: Endpoint, call: Call, requests: Iterable[Prompt], fields: Mapping[str, Any]) -> Flow[Batch]:
    platform = _platform(endpoint, call)
    if isinstance(requests, str):
        raise InvalidRequestError("A batch takes a list of requests, not one text.")
    bodies, warnings = [], {}
    first = None
    for position, prompt in enumerate(requests):
        try:
            draft, body = endpoint.translate(as_request(prompt, fields), stream=False)
            first = first or draft
            _check_fits(draft, first, platform.mixes_models)
        except InvalidRequestError as error:
            raise type(error)(f"Request {position}: {error}") from None
        bodies.append(body)
        if draft.losses:
            warnings[position] = list(draft.losses)
    if first is None:
        raise InvalidRequestError("A batch needs at least one request.")
    batch = yield from platform.submit(first, bodies)
    batch.total, batch.warnings = len(bodies), warnings
    return batch


def _check_fits(draft: Draft, first: Draft, mixes_models: bool) -> None:
    if draft.restore_arguments:
        raise UnsupportedError("A tool's schema would change shape, which a batch cannot undo.")
    if draft.model != first.model and not mixes_models:
        raise UnsupportedError("This provider takes one model in a batch.")
    if draft.request.extra_headers != first.request.extra_headers:
        raise UnsupportedError("Every request in a batch must have the same `extra_headers`.")


def get(endpoint: Endpoint, call: Call, batch_id: str) -> Flow[Batch]:
    return _platform(endpoint, call).get(batch_id)


def cancel(endpoint: Endpoint, call: Call, batch_id: str) -> Flow[Batch]:
    platform = _platform(endpoint, call)
    yield from platform.cancel(batch_id)
    return (yield from platform.get(batch_id))


def results(endpoint: Endpoint, call: Call, batch_id: str, poll_seconds: float) -> Flow[list[GenerateResult]]:
    platform = _platform(endpoint, call)
    while (batch := (yield from platform.get(batch_id))).status == "running":
        if monotonic() + poll_seconds > call.deadline:
            raise DeadlineError(f"Batch {batch_id!r} is still running. Ask again later.")
        yield Sleep(poll_seconds)
    if batch.status == "failed":
        why = batch.raw.get("errors") or batch.raw.get("error")
        raise InvalidRequestError(f"Batch {batch_id!r} failed as a whole: {why!r:.1000}")
    outcomes = yield from platform.outcomes(batch)
    positions = [str(position) for position in range(max(batch.total, len(outcomes)))]
    if not outcomes.keys() <= set(positions):
        raise UnsupportedError("This batch was not submitted by polywire, so its order is unknown.")
    # Replies are read without their requests, which this process may never have seen.
    draft, _ = endpoint.translate(as_request("-", {"model": endpoint.model or "-"}), stream=False)
    return [_result(endpoint, draft, outcomes.get(position)) for position in positions]


def _result(endpoint: Endpoint, draft: Draft, outcome: Json | PolywireError | None) -> GenerateResult:
    try:
        if outcome is None:
            raise PolywireError("The batch was cancelled or expired before this request ran.")
        if isinstance(outcome, PolywireError):
            raise outcome
        result = to_result(endpoint.dialect.read(outcome), outcome, draft, endpoint.dialect)
    except (PolywireError, *jsonio.SHAPE_ERRORS) as problem:
        error = problem if isinstance(problem, PolywireError) else failures.malformed(repr(problem))
        failures.seal(error, endpoint.name, secrets_in(endpoint.request("GET", "/").headers))
        return GenerateResult.of_error(error)
    result.provider, result.messages = endpoint.name, [result.message]
    result.charges = [Charge(endpoint.name, result.model or "", result.usage, batch=True)]
    return result
