"""One turn of the model."""

from __future__ import annotations

from ..errors import QuotaError
from ..types import GenerateRequest, GenerateResult, Usage
from ..wire.failures import has_no_allowance
from .call import Call
from .effects import Flow
from .route import Route


def take_turn(route: Route, request: GenerateRequest, call: Call) -> Flow[GenerateResult]:
    try:
        result = yield from route.ask(request, call)
    except QuotaError as error:
        if not (request.web_search and has_no_allowance(str(error.body))) or call.spoiled:
            raise
        result = GenerateResult(
            stop_reason="restricted", usage=Usage(), error=error, provider=error.provider
        )
    if result.warnings:
        call.warnings |= dict.fromkeys(result.warnings)
    return result
