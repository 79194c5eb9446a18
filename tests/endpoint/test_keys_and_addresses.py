"""Keys, addresses and options."""

import logging
import pickle
import subprocess
import sys
import traceback

import pytest
from support import CHAT, GEMINI, KEY, MESSAGES, every_dialect, offline, prepared, sse

import polywire as pw
from polywire.testing import FakeServer, HttpReply, ScriptedTransport


def sent_by(name, **options):
    script = ScriptedTransport("Hi")
    pw.get_provider(name, transport=script, **options).generate("Hi")
    return script.requests[0]


@pytest.mark.parametrize(
    ("name", "options", "url"),
    [
        ("openai/m", {}, "https://api.openai.com/v1/responses"),
        ("openai/m", {"api": "chat"}, "https://api.openai.com/v1/chat/completions"),
        ("anthropic/m", {}, "https://api.anthropic.com/v1/messages"),
        ("xai/m", {}, "https://api.x.ai/v1/responses"),
        ("gemini/models/m", {"api_version": "v1"}, "googleapis.com/v1/models/m:generateContent"),
        ("gemini/m", {"api": "interactions"}, "googleapis.com/v1beta/interactions"),
        ("gemini/../a?b#c d", {}, "/v1beta/models/..%2Fa%3Fb%23c%20d:generateContent"),
        ("compatible/a/b", {"api": "messages", "base_url": "http://h:1/v1/"}, "http://h:1/v1/messages"),
        ("compatible/m", {"base_url": "http://h/v1?v=2"}, "http://h/v1/chat/completions?v=2"),
    ],
)
def test_addresses(name, options, url):
    assert pw.get_provider(name, api_key=KEY, **options).prepare("Hi").url.endswith(url)


@pytest.mark.parametrize(
    ("name", "variables", "header", "value"),
    [
        ("openai/m", {"OPENAI_API_KEY": "abc\n"}, "authorization", "Bearer abc"),
        ("openai/m", {"OPENAI_API_KEY": "k", "OPENAI_ORG_ID": "o"}, "openai-organization", "o"),
        ("anthropic/m", {"ANTHROPIC_API_KEY": "k"}, "x-api-key", "k"),
        ("anthropic/m", {"ANTHROPIC_API_KEY": "k"}, "anthropic-version", "2023-06-01"),
        ("anthropic/m", {"ANTHROPIC_AUTH_TOKEN": "t"}, "authorization", "Bearer t"),
        ("xai/m", {"XAI_API_KEY": "k"}, "authorization", "Bearer k"),
        ("gemini/m", {"GEMINI_API_KEY": "no", "GOOGLE_API_KEY": "k"}, "x-goog-api-key", "k"),
    ],
)
def test_k2_keys_come_from_the_sdks_variables(monkeypatch, name, variables, header, value):
    for variable, setting in variables.items():
        monkeypatch.setenv(variable, setting)
    assert sent_by(name).headers[header] == value


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_k3_a_compatible_server_gets_no_vendors_key(monkeypatch, api):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    headers = sent_by("compatible/m", api=api, base_url="http://127.0.0.1/v1").headers
    assert not headers.keys() & {"authorization", "x-api-key"}


@pytest.mark.parametrize(
    ("name", "options", "fix"),
    [
        ("openai/m", {}, "OPENAI_API_KEY"),
        ("gpt-4o", {}, "anthropic"),
        ("compatible/m", {}, "base_url"),
        ("openai/m", {"api": "messages"}, "responses, chat"),
        ("openai/m", {"api_key": "sec\nret"}, "Copy it again"),
        ("openai/m", {"base_url": "localhost:80"}, "https://host"),
        ("openai/m", {"base_url": "https://me:sec@h"}, "password"),
        ("openai/m", {"timeout": 0}, "above 0"),
        ("openai/m", {"max_retries": -1}, "0 or more"),
        ("openai/m", {"retries": 1}, "max_retries"),
    ],
)
def test_a_wrong_set_up_names_its_fix(name, options, fix):
    with pytest.raises(pw.ConfigurationError, match=fix) as caught:
        pw.get_provider(name, **options)
    assert "sec" not in str(caught.value).replace("second", "")


@every_dialect
@pytest.mark.parametrize(
    "echo",
    [
        HttpReply.json({"error": {"message": f"Bad {KEY}", "code": KEY}}, 401, {"request-id": KEY}),
        HttpReply(b"x" * 1490 + KEY.encode(), 500),
        HttpReply(f"<html>{KEY}".encode()),
        sse({"error": {"message": KEY}}),
        sse(f'data: {{"{KEY}\n\n'.encode()),
    ],
)
def test_k1_an_echoed_key_appears_nowhere(face, route, echo, caplog):
    llm = face.provider(route, lambda request: echo, api_key=KEY + "\n", max_retries=1)
    with caplog.at_level(logging.DEBUG):
        with pytest.raises(pw.PolywireError) as caught:
            face(llm.generate("Hi"))
        errors = [caught.value, face(llm.stream("Hi")).error]
    for error in errors:
        assert (error.__cause__, error.__context__) == (None, None)
        shown = [*traceback.format_exception(error), repr(vars(error)), caplog.text, repr(llm)]
        assert KEY[:8] not in " ".join(shown)
    assert KEY.encode() not in pickle.dumps(errors[0])
    assert KEY not in face.server.requests[0].path + repr(llm.prepare("Hi"))


def test_a_redirect_is_not_followed(face):
    with FakeServer("Stolen") as elsewhere:
        moved = HttpReply(status=307, headers={"location": f"{elsewhere.url}/v1/messages"})
        with pytest.raises(pw.ConfigurationError, match="base_url"):
            face(face.provider(MESSAGES, moved).generate("Hi"))
        assert elsewhere.connections == 0


def test_headers_merge_and_betas_join():
    llm, script = offline(MESSAGES, "Hi", headers={"Anthropic-Beta": "a", "X-Team": "1"})
    llm.generate("Hi", extra_headers={"anthropic-beta": "b", "x-team": "2"})
    headers = script.requests[0].headers
    assert (headers["anthropic-beta"], headers["x-team"]) == ("a,b", "2")


@pytest.mark.parametrize("headers", [{"a": "b\r\nc: d"}, {"a: b": "c"}, {"a": "é"}, {"a": 1}])
def test_text_cannot_add_a_header(headers):
    with pytest.raises(pw.InvalidRequestError, match="header"):
        prepared(CHAT, "Hi", extra_headers=headers)


def test_prepare_masks_credentials():
    request = prepared(GEMINI, "Hi", extra_headers={"x-gateway-token": "t0ps3cret"})
    assert request.headers["x-goog-api-key"] == request.headers["x-gateway-token"] == "***"


def test_l4_importing_is_silent_and_loads_no_dependency():
    code = (
        "import sys, polywire\n"
        "assert 'msgspec' not in sys.modules\n"
        "from polywire import *\n"
        "get_provider('openai/m', api_key='k').prepare('Hi')\n"
        "heavy = 'urllib3 aiohttp asyncio ssl socket click jiter jsonschema_rs logging'.split()\n"
        "print(*set(heavy) & set(sys.modules), end='')"
    )
    done = subprocess.run([sys.executable, "-W", "error", "-c", code], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
