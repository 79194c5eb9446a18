"""One turn of the model."""

from __future__ import annotations

from ..endpoint import Endpoint
from ..types import GenerateRequest, GenerateResult
from .call import Call
from .effects import Flow
from .generate import ask
from .retry import LONGEST_SERVER_DELAY


def generate(endpoint: Endpoint, request: GenerateRequest, call: Call) -> Flow[GenerateResult]:
    result = yield from ask(endpoint, request, call, LONGEST_SERVER_DELAY)
    result.messages = [result.message]
    return call.total(result)
