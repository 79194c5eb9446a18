"""What the tests share: the routes, one face over sync and async, and the provider specs."""

import asyncio
import functools
import importlib
import inspect
import json
import os
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest

import polywire
from polywire import PolywireError, ToolCall, ToolDef
from polywire.testing import HttpReply, Reply, ScriptedTransport

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("POLYWIRE_SHARED", ROOT.parent / "shared"))
needs_shared = pytest.mark.skipif(
    not (SHARED / "recordings").is_dir() and not os.environ.get("POLYWIRE_REQUIRE_SHARED"),
    reason="needs the provider recordings and specs (set POLYWIRE_SHARED)",
)

KEY = "test-key-0000"
WEATHER = ToolDef(
    "get_weather",
    "Today's weather.",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)
PARIS = ToolCall("call_a", "get_weather", {"city": "Paris"})
FULL = Reply("Let me look at the café.", [PARIS], reasoning="Weather needs a tool.")
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(40))
PDF = b"%PDF-1.4\n" + bytes(range(200, 240))


class Route(NamedTuple):
    spec: str
    name: str
    api: str

    def __str__(self):
        return self.spec


RESPONSES = Route("openai-responses", "openai/gpt-x", "responses")
CHAT = Route("openai-chat", "openai/gpt-x", "chat")
MESSAGES = Route("anthropic", "anthropic/claude-x", "messages")
XAI_RESPONSES = Route("xai-responses", "xai/grok-x", "responses")
XAI_CHAT = Route("xai-chat", "xai/grok-x", "chat")
GEMINI = Route("gemini", "gemini/gemini-x", "generate_content")
INTERACTIONS = Route("gemini-interactions", "gemini/gemini-x", "interactions")
DIALECTS = [RESPONSES, CHAT, MESSAGES, GEMINI, INTERACTIONS]
ROUTES = [*DIALECTS, XAI_RESPONSES, XAI_CHAT]
every_dialect = pytest.mark.parametrize("route", DIALECTS, ids=str)
every_route = pytest.mark.parametrize("route", ROUTES, ids=str)


def check_body(spec, body, operation="generate", **options):
    """Holds a request body to the provider's spec, where the specs are present."""
    if (SHARED / "specs").is_dir():
        assert _problems(spec, json.dumps(body), operation, *options.items()) == [], body


def check_schema(spec, name, body):
    """The same, for a schema other than a generation's."""
    if (SHARED / "specs").is_dir():
        errors = _checker()._validator(spec, name, spec == "gemini").iter_errors(body)
        assert [error.message for error in errors] == []


@functools.cache
def _checker():
    sys.path.append(str(SHARED / "specs"))
    return importlib.import_module("check_request")


@functools.cache
def _problems(spec, text, operation, *options):
    return _checker().check(spec, json.loads(text), operation, **dict(options))


def offline(route, *steps, **options):
    """A sync provider that answers from a script, with no socket."""
    script = ScriptedTransport(*steps)
    options = {"api_key": KEY, "max_retries": 0, "transport": script, **options}
    return polywire.get_provider(route.name, api=route.api, **options), script


def prepared(route, prompt, **fields):
    """What would be sent, checked against the spec."""
    request = offline(route)[0].prepare(prompt, **fields)
    check_body(route.spec, request.body)
    return request


def warned(subject):
    return {(loss.kind, loss.field) for loss in subject.warnings}


def sse(*frames, **fields):
    """A stream of these frames: objects are framed, and bytes go as they are."""
    body = [f if isinstance(f, bytes) else b"data: %b\n\n" % json.dumps(f).encode() for f in frames]
    return HttpReply(body, headers={"content-type": "text/event-stream"}, **fields)


class Streamed(NamedTuple):
    events: list
    error: PolywireError | None

    def of(self, kind):
        return [event for event in self.events if event.type == kind]

    @property
    def text(self):
        return "".join(event.text for event in self.of("text_delta"))

    @property
    def result(self):
        assert self.error is None
        assert self.events[-1].type == "done"
        return self.events[-1].result


def drain(stream):
    events = []
    try:
        with stream:
            events.extend(stream)
    except PolywireError as error:
        return Streamed(events, error)
    return Streamed(events, None)


async def adrain(stream):
    events = []
    try:
        async with stream:
            async for event in stream:
                events.append(event)
    except PolywireError as error:
        return Streamed(events, error)
    return Streamed(events, None)


class Face:
    """Lets one test drive the sync interface or the async one."""

    def __init__(self, mode, server):
        self.is_async = mode == "async"
        self.server = server
        self.runner = asyncio.Runner()
        self.routes = set()

    def provider(self, route=CHAT, *steps, server=None, **options):
        server = server or self.server
        server.add(*steps)
        if server is self.server:
            self.routes.add(route)
        make = server.async_provider if self.is_async else server.provider
        return make(route.name, api=route.api, **options)

    def __call__(self, outcome):
        """The value of a call, or all that a stream yields."""
        if inspect.iscoroutine(outcome):
            return self.runner.run(outcome)
        if hasattr(outcome, "__aenter__") and hasattr(outcome, "__aiter__"):
            return self.runner.run(adrain(outcome))
        return drain(outcome) if hasattr(outcome, "__enter__") else outcome

    def collect(self, iterable):
        async def gather():
            return [item async for item in iterable]

        return self.runner.run(gather()) if self.is_async else list(iterable)

    def check_bodies(self):
        for request in self.server.requests:
            specs = {route.spec for route in self.routes if route.api == request.dialect}
            if len(specs) == 1 and request.method == "POST":
                check_body(specs.pop(), request.body)


def eventually(condition):
    give_up = time.monotonic() + 10
    while not condition() and time.monotonic() < give_up:
        time.sleep(0.005)
    assert condition()


@functools.cache
def recordings():
    paths = sorted((SHARED / "recordings").glob("*/*.json"))
    assert paths
    return [json.loads(path.read_bytes()) for path in paths]


def route_of(case):
    if case["dialect"] == "compatible-chat":
        return Route("compatible-chat", "compatible/model", "chat")
    return next(route for route in ROUTES if route.spec == case["dialect"])


def recorded_reply(case, body=None):
    response = case["response"]
    body = response["body"].encode() if body is None else body
    return HttpReply(body, response["status"], response["headers"])


def replaying(case, body=None):
    route = route_of(case)
    address = {"base_url": "http://127.0.0.1/v1"} if route.spec == "compatible-chat" else {}
    return offline(route, recorded_reply(case, body), **address)[0]


def chat_on(llm, *messages, **settings):
    kind = polywire.Chat if isinstance(llm, polywire.LLMProvider) else polywire.AsyncChat
    return kind(llm, *messages, **settings)
