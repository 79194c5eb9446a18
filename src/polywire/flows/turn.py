"""One turn of the model, which may take several responses."""

from __future__ import annotations

import re

from msgspec.structs import replace

from ..errors import PolywireError, QuotaError
from ..translation.incoming import joined
from ..types import GenerateRequest, GenerateResult, Loss, Message, Usage
from ..wire import jsonio
from ..wire.failures import has_no_allowance
from .call import Call
from .effects import Flow
from .route import Route, is_outage

_MAX_CONTINUATIONS = 3
# A user turn, because recent Claude models and Gemini refuse to extend an assistant turn.
_GO_ON = Message(
    "user",
    "Your answer was cut off. Continue from the exact character where it stopped, "
    "without repeating anything and without mentioning the interruption.",
)
_CONTINUED = Loss("approximated", "text", "The answer was cut off, and a new request continued it.")


def take_turn(route: Route, request: GenerateRequest, call: Call) -> Flow[GenerateResult]:
    try:
        if call.recover == "continue" and _is_free_text(route, request):
            result = yield from _with_continuations(route, request, call)
        else:
            result = yield from route.ask(request, call)
    except QuotaError as error:
        if not (request.web_search and has_no_allowance(str(error.body))) or call.spoiled:
            raise
        result = GenerateResult(stop_reason="restricted", usage=Usage(), error=error, provider=error.provider)
    if result.warnings:
        call.warnings |= dict.fromkeys(result.warnings)
    return result


def _is_free_text(route: Route, request: GenerateRequest) -> bool:
    extensions = route.primary.extensions_for(request)
    asks_for_json = re.search(rb"(?i)json_(schema|object)|application.json", jsonio.dumps(extensions))
    stateful = route.primary.dialect.uses_server_state(extensions)
    return request.json_schema is None and not asks_for_json and not stateful


def _with_continuations(route: Route, request: GenerateRequest, call: Call) -> Flow[GenerateResult]:
    so_far: GenerateResult | None = None
    asked, left = request, _MAX_CONTINUATIONS
    while True:
        try:
            with call.after(so_far):
                piece = yield from route.ask(asked, call)
        except PolywireError as error:
            interrupted = call.spoiled and is_outage(error)
            if not (left and interrupted and error.partial and _can_go_on(error.partial)):
                raise
            so_far, call.spoiled = error.partial, None
        else:
            so_far = joined(so_far, piece, natively=False) if so_far else piece
            if not (left and so_far.stop_reason == "max_tokens" and _can_go_on(so_far)):
                return so_far
        left -= 1
        call.warnings[_CONTINUED] = None
        history = [*request.messages, Message("assistant", so_far.text), _GO_ON]
        asked = replace(request, messages=history)


def _can_go_on(result: GenerateResult) -> bool:
    began_a_call = any(loss.kind == "withheld_call" for loss in result.warnings)
    return bool(result.text.strip()) and not began_a_call
