"""Errors are typed by cause, and one layer retries those that waiting can cure."""

import logging
import socket
import time
from email.utils import formatdate

import pytest
from support import CHAT, GEMINI, every_dialect, offline

import polywire as pw
from polywire.testing import HttpReply, Reply


@pytest.fixture
def slept(monkeypatch):
    delays = []
    monkeypatch.setattr(time, "sleep", delays.append)
    return delays


def failing(status, error, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return HttpReply.json({"error": error}, status, headers)


@every_dialect
@pytest.mark.parametrize(
    ("fault", "kind", "requests"),
    [
        ("overload", pw.OverloadedError, 3),
        ("rate_limit", pw.RateLimitError, 3),
        ("server_error", pw.ServerError, 3),
        ("quota", pw.QuotaError, 1),
        ("authentication", pw.AuthenticationError, 1),
        ("invalid_request", pw.InvalidRequestError, 1),
        ("context_overflow", pw.ContextOverflowError, 1),
    ],
)
def test_e3_only_what_can_pass_is_retried(face, route, fault, kind, requests):
    llm = face.provider(route, lambda request: Reply(fault=fault))
    with pytest.raises(kind) as caught:
        face(llm.generate("Hi"))
    error = caught.value
    assert (type(error), error.retryable) == (kind, requests > 1)
    assert len(face.server.requests) == len(error.attempts) == requests
    assert error.request_id == f"req_{requests}"


PER_MINUTE = {"violations": [{"quotaId": "RequestsPerMinute"}]}


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (failing(429, {"message": "Too many tokens for the context window"}), pw.RateLimitError),
        (failing(429, {"message": "Check billing, limit: 10", "details": [PER_MINUTE]}), pw.RateLimitError),
        (failing(429, {"message": "Quota exceeded, limit: 0, model: x"}), pw.QuotaError),
        (failing(429, {"code": "project_spend_limit_exceeded"}), pw.QuotaError),
        (failing(403, "Your team has no credits"), pw.QuotaError),
        (failing(402, {"type": "billing_error"}), pw.QuotaError),
        (failing(400, {"details": [{"reason": "API_KEY_INVALID"}]}), pw.AuthenticationError),
        (failing(400, "Incorrect API key provided"), pw.AuthenticationError),
        (failing(400, {"code": "model_not_found"}), pw.NotFoundError),
        (failing(400, {"message": "The input token count (9) exceeds 8"}), pw.ContextOverflowError),
        (failing(403, {"message": "No"}), pw.PermissionDeniedError),
        (failing(200, {"type": "rate_limit_error"}), pw.RateLimitError),
        (HttpReply(b'[{"error": {"code": 404}}]', 404), pw.NotFoundError),
        (HttpReply(b"<html>Bad gateway</html>", 502), pw.ServerError),
    ],
)
def test_e4_codes_outrank_prose(reply, kind):
    with pytest.raises(pw.PolywireError) as caught:
        offline(GEMINI, reply)[0].generate("Hi")
    assert type(caught.value) is kind


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        (failing(429, {}, retry_after="3"), 3),
        (failing(429, {}, retry_after="3", retry_after_ms="1500"), 1.5),
        (failing(429, {"details": [{"@type": "google.rpc.RetryInfo", "retryDelay": "2.5s"}]}), 2.5),
        (failing(400, {}, x_should_retry="true", retry_after="1"), 1),
    ],
)
def test_e3_the_servers_delay_is_honoured(slept, reply, seconds):
    assert offline(CHAT, reply, "Done", max_retries=1)[0].generate("Hi").text == "Done"
    assert seconds <= slept[0] <= seconds * 1.1


def test_e3_a_delay_may_be_a_date(slept):
    reply = failing(503, {}, retry_after=formatdate(time.time() + 40, usegmt=True))
    offline(CHAT, reply, "Done", max_retries=1)[0].generate("Hi")
    assert 20 < slept[0] < 45


@pytest.mark.parametrize(
    ("headers", "options", "exposed"),
    [
        ({"retry_after": "86400"}, {}, 86400),
        ({"retry_after": "30"}, {"deadline": 10}, 30),
        ({"x_should_retry": "false", "retry_after": "nan"}, {}, None),
    ],
)
def test_e3_a_wait_that_cannot_be_made_fails_at_once(slept, headers, options, exposed):
    llm, _ = offline(CHAT, failing(429, {}, **headers), "Done", max_retries=5, **options)
    with pytest.raises(pw.RateLimitError) as caught:
        llm.generate("Hi")
    assert (caught.value.retry_after, slept) == (exposed, [])


def test_backoff_grows_with_jitter_and_is_logged(slept, caplog):
    llm, _ = offline(CHAT, lambda request: failing(500, {"message": "Oops"}), max_retries=7)
    with caplog.at_level(logging.INFO, "polywire"), pytest.raises(pw.ServerError):
        llm.generate("Hi")
    for delay, most in zip(slept, [0.5, 1, 2, 4, 8, 8, 8], strict=True):
        assert most / 2 <= delay <= most
    assert len(set(slept)) == 7
    assert [record.name for record in caplog.records] == ["polywire"] * 7
    assert "Oops" in caplog.text


def test_a_refused_connection_is_retried_then_typed(face):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        llm = face.provider(CHAT, base_url=f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
        with pytest.raises(pw.ConnectionFailedError) as caught:
            face(llm.generate("Hi"))
    assert len(caught.value.attempts) == 3
