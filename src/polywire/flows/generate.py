"""Asking one endpoint for one response, plain or streamed."""

from __future__ import annotations

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from ..dialects.base import Draft
from ..endpoint import Endpoint
from ..errors import PolywireError
from ..hooks import RequestInfo, notify
from ..translation.incoming import to_result
from ..types import (
    Charge,
    GenerateRequest,
    GenerateResult,
    Json,
    Loss,
    RawEvent,
    ReasoningDelta,
    Restart,
    StreamEvent,
    TextDelta,
    ToolCallDone,
    ToolCallStart,
    Usage,
    UsageEvent,
)
from ..wire import failures, jsonio
from ..wire.http import HttpRequest
from .call import Call
from .effects import Emit, Flow, Sleep
from .exchange import Exchange, StreamExchange
from .retry import Retries, send


def ask(endpoint: Endpoint, request: GenerateRequest, call: Call, patience: float) -> Flow[GenerateResult]:
    draft, body = endpoint.translate(request, stream=call.stream, may_reshape=call.may_reshape)
    call.current = endpoint, draft
    retries = Retries(endpoint, call, draft.model, patience)
    generation = _Generation(endpoint, draft, endpoint.generation(draft, body), call, retries)
    flow = retries.run(generation.streamed if call.stream else generation.plain)
    return _observed(flow, draft, retries) if call.hooks else flow


def _observed(flow: Flow[GenerateResult], draft: Draft, retries: Retries) -> Flow[GenerateResult]:
    endpoint, hooks = retries.endpoint, retries.call.hooks
    request = replace(draft.request, extra_headers=None)  # They may hold a key.
    info = RequestInfo(endpoint.name, endpoint.api.dialect, draft.model, endpoint.base_url, draft.stream, request)
    retries.on_retry = lambda error, delay: notify(hooks, "on_retry", info, error, delay)
    notify(hooks, "on_request", info)
    try:
        result = yield from flow
    except BaseException as error:
        notify(hooks, "on_error", info, error)
        raise
    # A copy, because the call goes on to put its totals on the result.
    notify(hooks, "on_result", info, replace(result, charges=retries.call.charges[-1:]))
    return result


class _Generation(Struct):
    endpoint: Endpoint
    draft: Draft
    request: HttpRequest
    call: Call
    retries: Retries

    def plain(self) -> Flow[GenerateResult]:
        self.call.check_budget(self.endpoint.name, self.draft.model)
        exchange = Exchange(self.endpoint, self.request, self.call)
        return send(exchange, lambda: self._result(exchange, exchange.json()))

    def streamed(self) -> Flow[GenerateResult]:
        self.call.check_budget(self.endpoint.name, self.draft.model)
        if (spoiled := self.call.spoiled) and spoiled.partial:
            self.call.spoiled = None
            yield Emit([Restart(spoiled, spoiled.partial.text)])
        exchange = StreamExchange(self.endpoint, self.request, self.call)
        while True:
            known = len(exchange.delivered)
            try:
                result = yield from self._read_stream(exchange)
                break
            except PolywireError as error:
                if known < len(exchange.delivered) and known:
                    self.retries.used = 0  # Resuming is getting somewhere.
                path = self._resume_path(exchange)
                delay = self.retries.delay_after(error) if path else None
                if path is None or delay is None:
                    self._attach_partial(exchange, error)
                    raise
                self.retries.note(error)
            yield Sleep(delay)
            request = self.endpoint.request("GET", path, None, self.draft.request.extra_headers)
            exchange = StreamExchange(self.endpoint, request, self.call, exchange)
        yield Emit(_closing_events(result, exchange.delivered))
        return result

    def _read_stream(self, exchange: StreamExchange) -> Flow[GenerateResult]:
        return send(exchange, lambda: self._result(exchange, _native(exchange)))

    def _resume_path(self, exchange: StreamExchange) -> str | None:
        """A stream can be picked up after a broken connection, not after an error in it."""
        if exchange.stopped or exchange.decoder.complete:
            return None
        with suppress(PolywireError, *jsonio.SHAPE_ERRORS):
            return exchange.decoder.resume_path(self.draft.extensions)
        return None

    def _result(self, exchange: Exchange, native: Json) -> GenerateResult:
        dialect = self.endpoint.dialect
        reading = dialect.read(native)
        result = self._stamped(to_result(reading, native, self.draft, dialect), exchange)
        self._charge(result, reading.cost)
        return result

    def _stamped(self, result: GenerateResult, exchange: Exchange) -> GenerateResult:
        result.provider, result.headers = self.endpoint.name, exchange.headers
        result.request_id = failures.request_id_in(exchange.headers)
        return result

    def _charge(self, result: GenerateResult, cost: float | None) -> None:
        model = result.model or self.draft.model
        self.call.charge(Charge(self.endpoint.name, model, result.usage, cost))

    def _attach_partial(self, exchange: StreamExchange, error: PolywireError) -> None:
        delivered = exchange.delivered
        partial = error.partial = GenerateResult(
            text=_joined(delivered, TextDelta),
            reasoning=_joined(delivered, ReasoningDelta),
            stop_reason="incomplete",
            usage=Usage(),
            warnings=list(self.draft.losses),
            error=error,
            model=self.draft.model,
        )
        self._stamped(partial, exchange)
        if any(isinstance(event, ToolCallStart) for event in delivered):
            partial.warnings.append(Loss("withheld_call", "tool_calls", "The stream broke off."))
        with suppress(PolywireError, *jsonio.SHAPE_ERRORS):
            reading = self.endpoint.dialect.read(_native(exchange))
            partial.usage, partial.response_id = reading.usage, reading.id
        if not all(isinstance(event, RawEvent) for event in delivered):
            self.call.spoiled = error
            if partial.usage != Usage():
                self._charge(partial, None)


def _native(exchange: StreamExchange) -> Json:
    native = exchange.decoder.response()
    return jsonio.mend(native) if exchange.decoder.saw_surrogates else native


def _joined(events: list[StreamEvent], kind: type[TextDelta] | type[ReasoningDelta]) -> str:
    return "".join([event.text for event in events if type(event) is kind])


def _closing_events(result: GenerateResult, delivered: list[StreamEvent]) -> list[StreamEvent]:
    """Whatever came whole rather than in deltas, then the calls and the usage."""
    events: list[StreamEvent] = []
    for whole, kind in ((result.reasoning, ReasoningDelta), (result.text, TextDelta)):
        seen = _joined(delivered, kind) if whole else ""
        if len(whole) > len(seen) and whole.startswith(seen):
            events.append(kind(whole[len(seen) :]))
    if result.tool_calls:
        started = {event.id for event in delivered if type(event) is ToolCallStart}
        for call in result.tool_calls:
            if call.id not in started:
                events.append(ToolCallStart(call.id, call.name))
            if result.stop_reason == "tool_use":
                events.append(ToolCallDone(call))
    if result.usage != Usage():
        events.append(UsageEvent(result.usage))
    return events
