"""Every credential here is made up, and given explicitly so that nothing is searched for."""

import itertools
import threading
import time

import google.auth.credentials
import pytest
from azure.core.credentials import AccessToken
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from support import CHAT, KEY, WEATHER, Route

import polywire as pw
from polywire.testing import HttpReply, Reply

GOOGLE = {"project": "p1", "region": "europe-west4"}
AT_VERTEX = "projects/p1/locations/europe-west4/publishers"


@pytest.mark.parametrize(
    ("name", "options", "url", "header"),
    [
        ("azure/mine", {"resource": "r"}, "r.openai.azure.com/openai/v1/responses", "api-key"),
        (
            "azure/mine",
            {"base_url": "https://r.example/openai/v1/", "api": "chat"},
            "r.example/openai/v1/chat/completions",
            "api-key",
        ),
        ("azure/claude-x", {"resource": "r"}, "r.services.ai.azure.com/anthropic/v1/messages", "x-api-key"),
        (
            "azure/mine",
            {"resource": "r", "api": "messages"},
            "r.services.ai.azure.com/anthropic/v1/messages",
            "x-api-key",
        ),
        (
            "vertex/gemini-x",
            GOOGLE,
            f"europe-west4-aiplatform.googleapis.com/v1beta1/{AT_VERTEX}/google/models/gemini-x:generateContent",
            "authorization",
        ),
        (
            "vertex/claude-x@1",
            {**GOOGLE, "region": "global"},
            "aiplatform.googleapis.com/v1/projects/p1/locations/global/publishers/anthropic/models/claude-x@1:rawPredict",
            "authorization",
        ),
        (
            "bedrock/openai.gpt-x",
            {"region": "us-east-1"},
            "bedrock-mantle.us-east-1.api.aws/openai/v1/responses",
            "authorization",
        ),
        (
            "bedrock/anthropic.claude-x",
            {"region": "us-east-1"},
            "bedrock-mantle.us-east-1.api.aws/anthropic/v1/messages",
            "authorization",
        ),
    ],
)
def test_addresses(name, options, url, header):
    request = pw.get_provider(name, api_key=KEY, **options).prepare("Hi")
    assert (request.url, request.headers[header]) == (f"https://{url}", "***")


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("vertex/m", {"region": "global"}, "GOOGLE_CLOUD_PROJECT"),
        ("bedrock/m", {}, "AWS_REGION"),
        ("azure/m", {}, "AZURE_OPENAI_ENDPOINT"),
        ("bedrock/m", {"region": "evil.example/"}, "not a valid region"),
        ("gemini/m", {"api_version": "../v1"}, "not a valid version"),
    ],
)
def test_a_missing_or_odd_place_is_refused(name, options, words):
    with pytest.raises(pw.ConfigurationError, match=words):
        pw.get_provider(name, api_key=KEY, **options)


def cloud(face, name, *steps, **options):
    llm = face.provider(Route("", name, None), *steps, base_url=face.server.url, **{"api_key": None, **options})
    face.routes.clear()
    return llm


@pytest.mark.parametrize("awaited", [False, True])
def test_a_key_function_is_asked_for_each_attempt_and_never_echoed(face, awaited):
    serial = itertools.count(1)

    def blocking():
        return f"expiring-token-{next(serial)}"

    async def awaiting():
        return blocking()

    echo = HttpReply.json({"error": "expiring-token-2 is stale"}, 401)
    llm = face.provider(CHAT, Reply(fault="overload"), echo, api_key=awaiting if awaited else blocking)
    with pytest.raises(pw.AuthenticationError, match=r"\*\*\* is stale"):
        face(llm.generate("Hi"))
    assert [r.headers["authorization"][-1] for r in face.server.requests] == ["1", "2"]


def test_credentials_that_fail_are_an_authentication_error(face):
    with pytest.raises(pw.AuthenticationError, match="ZeroDivisionError"):
        face(face.provider(CHAT, api_key=lambda: 1 / 0).generate("Hi"))


def test_azure_takes_an_entra_credential(face):
    class Entra:
        def get_token(self, *scopes, **options):
            return AccessToken(f"for-{scopes[0]}", int(time.time()) + 3600)

    assert face(cloud(face, "azure/mine", "Hi", credentials=Entra()).stream("Hi")).text == "Hi"
    assert face.server.requests[0].headers["authorization"] == "Bearer for-https://ai.azure.com/.default"


def test_vertex_refreshes_once_and_off_the_event_loop(face):
    refreshed_in = []

    class Expired(google.auth.credentials.Credentials):
        def refresh(self, request):
            refreshed_in.append(threading.current_thread())
            self.token = "fresh-token"

    llm = cloud(
        face, "vertex/gemini-3-flash", "Hi", HttpReply.json({"totalTokens": 2}), credentials=Expired(), **GOOGLE
    )
    assert face(llm.stream("Hi", tools=[WEATHER])).text == "Hi"
    assert face(llm.count_tokens("Hi")) == 2
    streamed, counted = face.server.requests
    assert streamed.body["toolConfig"] == {"functionCallingConfig": {"streamFunctionCallArguments": True}}
    assert (counted.headers["authorization"], list(counted.body)) == ("Bearer fresh-token", ["contents"])
    assert [thread is threading.main_thread() for thread in refreshed_in] == [not face.is_async]


def test_claude_on_vertex_names_its_version_in_the_body(face):
    assert face(cloud(face, "vertex/claude-x", "Hi", api_key=KEY, **GOOGLE).stream("Hi", temperature=0)).text == "Hi"
    (request,) = face.server.requests
    assert request.path.endswith("/claude-x:streamRawPredict")
    assert (request.body["anthropic_version"], request.body["temperature"]) == ("vertex-2023-10-16", 0)
    assert "model" not in request.body


def test_bedrock_signs_what_is_really_sent(face):
    credentials = Credentials("AKIDMADEUP", "made-up-secret", "made-up-session")
    face(cloud(face, "bedrock/anthropic.claude-x", "Hi", credentials=credentials, region="us-east-1").generate("é"))
    (seen,) = face.server.requests
    signed = {name: seen.headers[name] for name in ("host", "x-amz-date", "x-amz-security-token")}
    request = AWSRequest("POST", face.server.url + seen.path, signed, seen.data)
    request.context["timestamp"] = seen.headers["x-amz-date"]
    auth = SigV4Auth(credentials, "bedrock-mantle", "us-east-1")
    signature = auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request)
    assert seen.headers["authorization"].endswith(f"Signature={signature}")
