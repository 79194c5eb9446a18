"""Spans and metrics by the OpenTelemetry GenAI conventions, version 1.37."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from ..dialects.base import present
from ..errors import PolywireError, missing_extra
from ..hooks import Hooks, RequestInfo
from ..types import GenerateResult, Json, Message, ToolCall
from ..wire import jsonio

try:
    from opentelemetry import metrics, trace
except ImportError:
    raise missing_extra("otel", "Tracing") from None

_PROVIDER_NAMES = {
    "gemini": "gcp.gemini",
    "vertex": "gcp.vertex_ai",
    "xai": "x_ai",
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "mistral": "mistral_ai",
}
_FINISH_REASONS = {
    "end": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "tool_use": "tool_call",
    "refusal": "content_filter",
}


class OpenTelemetry(Hooks):
    """One span for each request with its retries, and one for each tool that runs.

    Prompts, answers, tool arguments and error messages are recorded only with `record_content`.
    """

    def __init__(
        self,
        *,
        record_content: bool = False,
        tracer_provider: trace.TracerProvider | None = None,
        meter_provider: metrics.MeterProvider | None = None,
    ) -> None:
        self._record_content = record_content
        self._tracer = trace.get_tracer("polywire", tracer_provider=tracer_provider)
        meter = metrics.get_meter("polywire", meter_provider=meter_provider)
        self._tokens = meter.create_histogram(
            "gen_ai.client.token.usage",
            "{token}",
            explicit_bucket_boundaries_advisory=[4**power for power in range(14)],
        )
        self._duration = meter.create_histogram(
            "gen_ai.client.operation.duration",
            "s",
            explicit_bucket_boundaries_advisory=[0.01 * 2**power for power in range(14)],
        )
        self._open: dict[RequestInfo, tuple[trace.Span, Json, float]] = {}

    def on_request(self, info: RequestInfo) -> None:
        request, address = info.request, urlsplit(info.base_url)
        operation = "generate_content" if info.api == "generate_content" else "chat"
        labels = {
            "gen_ai.operation.name": operation,
            "gen_ai.provider.name": _PROVIDER_NAMES.get(info.provider, info.provider),
            "gen_ai.request.model": info.model,
            "server.address": address.hostname,
            "server.port": address.port or (443 if address.scheme == "https" else 80),
        }
        attributes = labels | _prefixed(
            "gen_ai.request.",
            max_tokens=request.max_tokens,
            temperature=request.temperature,
            top_p=request.top_p,
            stop_sequences=request.stop,
            stream=info.stream or None,
        )
        if request.json_schema is not None:
            attributes["gen_ai.output.type"] = "json"
        if self._record_content:
            attributes["gen_ai.input.messages"] = _json([_message(m) for m in request.messages])
            if request.system:
                attributes["gen_ai.system_instructions"] = _json([_text(request.system)])
        name = f"{operation} {info.model}"
        span = self._tracer.start_span(name, kind=trace.SpanKind.CLIENT, attributes=attributes)
        self._open[info] = span, labels, time.monotonic()

    def on_retry(self, info: RequestInfo, error: PolywireError, delay: float) -> None:
        self._open[info][0].add_event("retry", {"error.type": type(error).__name__, "delay": delay})

    def on_result(self, info: RequestInfo, result: GenerateResult) -> None:
        span = self._open[info][0]
        reason = _FINISH_REASONS.get(result.stop_reason, result.stop_reason)
        span.set_attribute("gen_ai.response.finish_reasons", [reason])
        if self._record_content:
            answer = _message(result.message) | {"finish_reason": reason}
            span.set_attribute("gen_ai.output.messages", _json([answer]))
        self._end(info, result, {})

    def on_error(self, info: RequestInfo, error: BaseException) -> None:
        partial = error.partial if isinstance(error, PolywireError) else None
        self._end(info, partial, self._mark_failed(self._open[info][0], error))

    @contextmanager
    def around_tool(self, call: ToolCall) -> Iterator[None]:
        attributes = _prefixed("gen_ai.tool.", name=call.name, type="function")
        attributes |= {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.id": call.id}
        if self._record_content:
            attributes["gen_ai.tool.call.arguments"] = _json(call.arguments)
        with self._tracer.start_as_current_span(
            f"execute_tool {call.name}", attributes=attributes, record_exception=False, set_status_on_exception=False
        ) as span:
            try:
                yield
            except BaseException as error:
                span.set_attributes(self._mark_failed(span, error))
                raise

    def _mark_failed(self, span: trace.Span, error: BaseException) -> Json:
        # An error's text can quote the prompt.
        span.set_status(trace.StatusCode.ERROR, str(error) if self._record_content else None)
        return {"error.type": "cancelled" if isinstance(error, GeneratorExit) else type(error).__name__}

    def _end(self, info: RequestInfo, result: GenerateResult | None, failure: Json) -> None:
        span, labels, started = self._open.pop(info)
        if result:
            usage = result.usage
            labels |= _prefixed("gen_ai.response.", model=result.model)
            counts = {
                "input_tokens": usage.input,
                "output_tokens": usage.output,
                "cache_read.input_tokens": usage.cached_input,
                "cache_creation.input_tokens": usage.cache_write,
                "reasoning.output_tokens": usage.reasoning,
            }
            span.set_attributes(_prefixed("gen_ai.usage.", **counts))
            span.set_attributes(_prefixed("gen_ai.response.", id=result.response_id))
            for kind, count in present(input=usage.input, output=usage.output).items():
                self._tokens.record(count, labels | {"gen_ai.token.type": kind})
        span.set_attributes(labels | failure)
        self._duration.record(time.monotonic() - started, labels | failure)
        span.end()


def _prefixed(prefix: str, /, **values: Any) -> Json:
    return {prefix + name: value for name, value in present(**values).items()}


def _json(value: object) -> str:
    return jsonio.dumps(value).decode()


def _text(text: str) -> Json:
    return {"type": "text", "content": text}


def _message(message: Message) -> Json:
    if message.role == "tool":
        parts = [{"type": "tool_call_response", "id": message.tool_call_id, "response": message.text}]
    else:
        parts = [_text(message.text)] if message.text else []
    calls = [
        {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.tool_calls
    ]
    return {"role": message.role, "parts": [*parts, *calls]}
