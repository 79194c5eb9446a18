import pickle

import pytest
from support import CHAT, FULL, PNG, WEATHER, offline

import polywire as pw
from polywire.testing import Reply


def test_a_key_from_the_environment_is_read_again_not_shipped(face, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-driver")
    llm = face.provider(CHAT, "a", "b", api_key=None, fallback=[pw.get_provider("openai/small")])
    face(llm.generate("Hi"))
    shipped = pickle.dumps(llm)
    assert b"key-of-the-driver" not in shipped
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-worker")
    assert face(pickle.loads(shipped).generate("Hi")).text == "b"
    assert face.server.requests[1].headers["authorization"] == "Bearer key-of-the-worker"


def test_requests_and_results_travel_whole(face):
    request = pw.GenerateRequest(messages=[pw.Message("user", [pw.Image(PNG)])], tools=[WEATHER])
    result = face(face.provider(CHAT, FULL).generate(request))
    assert pickle.loads(pickle.dumps([request, result])) == [request, result]


def test_errors_keep_their_fields():
    with pytest.raises(pw.RateLimitError) as caught:
        offline(CHAT, Reply("Hel", fault="rate_limit", after=2))[0].stream("Hi").result  # noqa: B018
    for error in (pickle.loads(pickle.dumps(caught.value)), pickle.loads(pickle.dumps(caught.value.partial)).error):
        assert (type(error), str(error), error.status) == (pw.RateLimitError, str(caught.value), 429)
        assert (error.partial.text, error.partial.error) == ("Hel", error)
