import pytest
from support import PDF, needs_shared, offline, recorded_reply, recordings, replaying, route_of

from polywire import NotFoundError
from polywire.testing import HttpReply

pytestmark = needs_shared


def test_token_counts():
    cases = [case for case in recordings() if case["operation"] == "count_tokens"]
    assert len(cases) > 25
    for case in cases:
        if case["kind"] == "error":
            with pytest.raises(NotFoundError) as caught:
                replaying(case).count_tokens("Hi")
            assert case["expected"]["message"] in str(caught.value)
        else:
            assert replaying(case).count_tokens("Hi") == case["expected"]["count"], case["id"]


def test_uploads(tmp_path):
    (path := tmp_path / "a.pdf").write_bytes(PDF)
    cases = [case for case in recordings() if case["kind"] == "upload"]
    start = HttpReply(headers={"x-goog-upload-url": "https://a.example/upload"})
    finish = HttpReply.json({"file": {"uri": "u", "state": "ACTIVE"}})
    assert len(cases) > 20
    for case in cases:
        expected, reply = case["expected"], recorded_reply(case)
        if "upload_url" in expected:
            llm, script = offline(route_of(case), reply, finish)
            llm.upload_file(path)
            assert expected["upload_url"].endswith(script.requests[1].path)
        else:
            steps = [start, reply] if case["dialect"] == "gemini" else [reply]
            assert offline(route_of(case), *steps)[0].upload_file(path).id == expected["file_id"]
