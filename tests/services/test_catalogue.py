"""Listing models, and embedding."""

import pytest
from support import CHAT, GEMINI, MESSAGES, check_schema, offline

import polywire as pw
from polywire.testing import HttpReply


@pytest.mark.parametrize(
    ("route", "pages", "last_path"),
    [
        (CHAT, [[{"id": "a"}, {"id": "b"}]], "/v1/models"),
        (
            MESSAGES,
            [{"data": [{"id": "a"}], "has_more": True, "last_id": "a&"}, {"data": [{"id": "b"}]}],
            "/v1/models?after_id=a%26",
        ),
        (
            GEMINI,
            [{"models": [{"name": "models/a"}], "nextPageToken": "t"}, {"models": [{"name": "models/b"}]}],
            "/v1beta/models?pageSize=1000&pageToken=t",
        ),
    ],
)
def test_every_page_of_models_is_read(face, route, pages, last_path):
    models = face(face.provider(route, *map(HttpReply.json, pages)).list_models())
    assert ([model.id for model in models], face.server.requests[-1].path) == (["a", "b"], last_path)


def test_pages_that_go_round_in_a_circle_end():
    with pytest.raises(pw.MalformedResponseError, match="circle"):
        offline(GEMINI, lambda request: HttpReply.json({"nextPageToken": "t"}))[0].list_models()


def embedder(request):
    body = request.body
    if "requests" in body:
        check_schema("gemini", "BatchEmbedContentsRequest", body)
        texts = [one["content"]["parts"][0]["text"] for one in body["requests"]]
        return HttpReply.json({"embeddings": [{"values": [float(text)]} for text in texts]})
    check_schema("openai", "CreateEmbeddingRequest", body)
    data = [{"index": n, "embedding": [float(text)]} for n, text in enumerate(body["input"])]
    return HttpReply.json({"data": data[::-1], "usage": {"prompt_tokens": len(data)}})


@pytest.mark.parametrize(("route", "requests", "tokens"), [(CHAT, 2, 2100), (GEMINI, 21, None)])
def test_a_long_list_is_split_and_keeps_its_order(face, route, requests, tokens):
    result = face(face.provider(route, embedder).embed(map(str, range(2100)), dimensions=1))
    assert result.vectors == [[n] for n in range(2100)]
    assert (len(face.server.requests), result.usage.input) == (requests, tokens)


def test_long_texts_are_split_by_size_and_priced():
    llm, script = offline(CHAT, embedder)
    assert llm.embed(["0" * 20_000] * 20, model="text-embedding-3-small").cost > 0
    assert [len(request.body["input"]) for request in script.requests] == [15, 5]


def test_embedding_mistakes_are_errors():
    with pytest.raises(pw.MalformedResponseError, match="2 vectors"):
        offline(CHAT, HttpReply.json({"data": [{"embedding": [1]}]}))[0].embed(["a", "b"])
    with pytest.raises(pw.InvalidRequestError, match="Text 1"):
        offline(CHAT)[0].embed(["a", ""])
    with pytest.raises(pw.UnsupportedError, match="embeddings"):
        offline(MESSAGES)[0].embed("a")
