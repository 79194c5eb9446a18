import pytest
from support import CHAT, GEMINI, INTERACTIONS, MESSAGES, RESPONSES, WEATHER, XAI_CHAT, XAI_RESPONSES, Route, check_body

from polywire.testing import HttpReply


@pytest.mark.parametrize(
    ("route", "path", "reply"),
    [
        (RESPONSES, "/v1/responses/input_tokens", {"input_tokens": 3}),
        (MESSAGES, "/v1/messages/count_tokens", {"input_tokens": 3}),
        (XAI_RESPONSES, "/v1/tokenize-text", {"token_ids": [{}, {}, {}]}),
        (XAI_CHAT, "/v1/tokenize-text", {"token_ids": [{}, {}, {}]}),
        (GEMINI, "/v1beta/models/gemini-x:countTokens", {"totalTokens": 3}),
    ],
)
def test_counting(face, route, path, reply):
    llm = face.provider(route, HttpReply.json(reply))
    fields = {"system": "Be brief.", "max_tokens": 50, "temperature": 0, "tools": [WEATHER]}
    assert face(llm.count_tokens("Hello", **fields)) == 3
    (request,) = face.server.requests
    assert request.path == path
    assert b"Be brief." in request.data
    check_body(route.spec, request.body, "count_tokens")


@pytest.mark.parametrize("route", [CHAT, INTERACTIONS], ids=str)
def test_an_api_without_the_call_gives_none(face, route):
    assert (face(face.provider(route).count_tokens("Hi")), face.server.requests) == (None, [])


def test_so_does_a_compatible_server_without_it(face):
    llm = face.provider(Route("", "compatible/m", "responses"), HttpReply(status=404))
    assert face(llm.count_tokens("Hi")) is None
