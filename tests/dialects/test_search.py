import pytest
from support import CHAT, GEMINI, INTERACTIONS, MESSAGES, RESPONSES, XAI_CHAT, XAI_RESPONSES, offline, warned

import polywire as pw
from polywire.testing import HttpReply

OSLO = {"city": "Oslo"}
PLACE = {"user_location": {"type": "approximate", **OSLO}}
DOMAINS = ["a.example"]


@pytest.mark.parametrize(
    ("route", "settings", "tool", "dropped"),
    [
        (
            RESPONSES,
            {"allowed_domains": DOMAINS},
            {"type": "web_search", "filters": {"allowed_domains": DOMAINS}, **PLACE},
            [],
        ),
        (
            MESSAGES,
            {"blocked_domains": DOMAINS},
            {"type": "web_search_20250305", "name": "web_search", "max_uses": 2, "blocked_domains": DOMAINS, **PLACE},
            [],
        ),
        (
            XAI_RESPONSES,
            {"blocked_domains": DOMAINS},
            {"type": "web_search", "excluded_domains": DOMAINS},
            ["max_uses", "location"],
        ),
        (GEMINI, {}, {"googleSearch": {}}, ["max_uses", "location"]),
        (INTERACTIONS, {}, {"type": "google_search"}, ["max_uses", "location"]),
    ],
)
def test_settings_map_or_are_reported(face, route, settings, tool, dropped):
    llm = face.provider(route, "News.", "News.")
    settings = {**settings, "max_uses": 2, "location": OSLO}
    results = [face(llm.web_search("Hi", **settings)), face(llm.stream_web_search("Hi", **settings)).result]
    for result, request in zip(results, face.server.requests, strict=True):
        assert request.body["tools"] == [tool]
        assert warned(result) == {("dropped_setting", name) for name in dropped}


def test_openai_chat_searches_only_with_a_search_model(face):
    face(face.provider(CHAT, "News.").web_search("Hi", model="gpt-4o-search-preview", location=OSLO))
    assert face.server.requests[0].body["web_search_options"]["user_location"]["approximate"] == OSLO


@pytest.mark.parametrize(
    ("route", "settings"),
    [
        (GEMINI, {"allowed_domains": DOMAINS}),
        (INTERACTIONS, {"blocked_domains": DOMAINS}),
        (RESPONSES, {"blocked_domains": DOMAINS}),
        (XAI_RESPONSES, {"allowed_domains": list("abcdef")}),
        (MESSAGES, {"allowed_domains": []}),
        (MESSAGES, {"allowed_domains": DOMAINS, "blocked_domains": DOMAINS}),
        (XAI_CHAT, {}),
        (CHAT, {}),
    ],
)
def test_what_cannot_be_enforced_is_refused(route, settings):
    llm, script = offline(route)
    with pytest.raises(pw.InvalidRequestError):
        llm.web_search("Hi", **settings)
    assert script.requests == []


def test_a_key_that_may_not_search_is_restricted(face):
    refusal = HttpReply.json({"error": {"code": 429, "message": "Quota exceeded, limit: 0"}}, 429)
    llm = face.provider(GEMINI, lambda request: refusal)
    result = face(llm.web_search("Hi"))
    assert (result.stop_reason, result.error.status, len(face.server.requests)) == ("restricted", 429, 1)
    with pytest.raises(pw.QuotaError):
        face(llm.generate("Hi"))
