"""Where a provider's requests go."""

from __future__ import annotations

from ..endpoint import Endpoint
from ..types import GenerateRequest, GenerateResult
from .call import Call
from .effects import Flow
from .generate import ask
from .retry import LONGEST_SERVER_DELAY


class Route:
    def __init__(self, primary: Endpoint) -> None:
        self.primary = primary
        self.endpoints = [primary]

    def only(self, endpoint: Endpoint) -> Route:
        return self

    def request_for(
        self, endpoint: Endpoint, request: GenerateRequest, call: Call
    ) -> GenerateRequest:
        return request

    def all_take_json_with_tools(self, request: GenerateRequest) -> bool:
        return self.primary.quirks_for(self.primary.model_for(request.model)).json_with_tools

    def ask(self, request: GenerateRequest, call: Call) -> Flow[GenerateResult]:
        return ask(self.primary, request, call, LONGEST_SERVER_DELAY)
