import json

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode
from support import CHAT, FULL, MESSAGES, offline

from polywire.integrations.otel import OpenTelemetry
from polywire.testing import Reply


class Telemetry:
    def __init__(self):
        self.exporter, self.reader = InMemorySpanExporter(), InMemoryMetricReader()
        self.traces = TracerProvider()
        self.traces.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.spans, self.tracer = self.exporter.get_finished_spans, self.traces.get_tracer("app")

    def hooks(self, **options):
        meters = MeterProvider([self.reader])
        return [OpenTelemetry(tracer_provider=self.traces, meter_provider=meters, **options)]


@pytest.fixture
def otel():
    return Telemetry()


@pytest.mark.parametrize("awaited", [False, True])
def test_a_streamed_loop_gives_spans_and_metrics_without_content(face, otel, awaited):
    def blocking(city):
        with otel.tracer.start_as_current_span("inner"):
            pass
        raise KeyError(city)

    async def awaiting(city):
        blocking(city)

    llm = face.provider(MESSAGES, Reply(fault="overload"), FULL, "Sunny", hooks=otel.hooks())
    face(llm.stream_tools("Private words", {"get_weather": awaiting if awaited else blocking}, max_tokens=9))
    first, inner, tool, last = otel.spans()
    assert (first.name, first.kind, tool.name) == ("chat claude-x", SpanKind.CLIENT, "execute_tool get_weather")
    assert inner.parent.span_id == tool.context.span_id
    assert (tool.attributes["error.type"], [event.name for event in first.events]) == ("KeyError", ["retry"])
    assert (
        dict(last.attributes).items()
        >= {
            "gen_ai.provider.name": "anthropic",
            "gen_ai.request.max_tokens": 9,
            "gen_ai.response.id": "msg_3",
            "gen_ai.response.finish_reasons": ("stop",),
            "gen_ai.usage.input_tokens": 10,
        }.items()
    )
    recorded = "".join(span.to_json() for span in otel.spans())
    assert not any(word in recorded for word in ("Private", "Paris", "Sunny", "test-key"))
    (scope,) = otel.reader.get_metrics_data().resource_metrics[0].scope_metrics
    points = {metric.name: metric.data.data_points for metric in scope.metrics}
    tokens = {p.attributes["gen_ai.token.type"]: p.sum for p in points["gen_ai.client.token.usage"]}
    assert tokens == {"input": 20, "output": 10}
    assert points["gen_ai.client.operation.duration"][0].count == 2


def test_content_is_recorded_on_request_under_the_callers_span(otel):
    llm, _ = offline(CHAT, FULL, hooks=otel.hooks(record_content=True))
    with otel.tracer.start_as_current_span("outer") as outer:
        llm.generate("Hi", system="Be brief.")
    span = otel.spans()[0]
    assert span.parent.span_id == outer.context.span_id
    assert json.loads(span.attributes["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "Hi"}]}
    ]
    assert json.loads(span.attributes["gen_ai.output.messages"])[0]["parts"][1]["arguments"] == {"city": "Paris"}


def test_a_broken_or_abandoned_stream_ends_its_span(otel):
    llm, _ = offline(CHAT, Reply("Hel", fault="cut"), FULL, hooks=otel.hooks())
    for steps in (2, 1):
        with llm.stream("Hi") as stream:
            for _ in range(steps):
                next(stream)
    assert [span.attributes["error.type"] for span in otel.spans()] == ["StreamInterruptedError", "cancelled"]
    assert {span.status.status_code for span in otel.spans()} == {StatusCode.ERROR}
