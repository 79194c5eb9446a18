"""Scripted providers, cassettes and fixtures, as a user's tests would use them."""

import asyncio
import os
import subprocess
import sys

import pytest
from support import CHAT, FULL, KEY, PDF, RESPONSES, ROOT

import polywire as pw
from polywire.testing import Cassette, HttpReply, Reply, ScriptedProvider


def test_a_script_gives_text_calls_values_and_errors(scripted_llm):
    scripted_llm.add(Reply.call("add", a=1), "Two", Reply.value([1]), Reply(fault="rate_limit"))
    assert scripted_llm.use_tools("Hi", {"add": lambda a: a + 1}).text == "Two"
    assert scripted_llm.requests[1].body["input"][-1]["output"] == "2"
    assert scripted_llm.structured_output("Hi", list[int]) == [1]
    with pytest.raises(pw.RateLimitError):
        scripted_llm.generate("Hi")
    with pytest.raises(AssertionError, match="no reply left"):
        scripted_llm.generate("Hi")
    with pytest.raises(ValueError, match="rate_limit"):
        Reply(fault="ratelimit")
    with pytest.raises(TypeError, match="A step"):
        scripted_llm.add({"a": 1})


def test_a_scripted_stall_takes_no_time(async_scripted_llm):
    async_scripted_llm.add(Reply("Hel", fault="stall"))
    with pytest.raises(pw.RequestTimeoutError):
        asyncio.run(async_scripted_llm.stream("Hi").wait())


def test_recorded_traffic_replays_without_its_keys(face, tmp_path):
    (pdf := tmp_path / "a.pdf").write_bytes(PDF)
    secret = {"extra_headers": {"x-token": "hunter2-hunter2"}}

    def session(llm):
        streams = [face(llm.stream("Hi", **secret)) for _ in range(3)]
        return [(s.text, type(s.error)) for s in streams], face(llm.upload_file(pdf)).id

    echo = HttpReply.json({"error": {"message": f"{KEY} hunter2-hunter2"}}, 401, {"set-cookie": "a=hunter2"})
    steps = [FULL, Reply("Hel", fault="reset"), echo, HttpReply.json({"id": "f1"})]
    path = tmp_path / "new folder/chat.json"
    live = session(face.provider(RESPONSES, *steps, transport=Cassette(path, record=True)))
    assert live[0] == [(FULL.text, type(None)), ("Hel", pw.StreamInterruptedError), ("", pw.AuthenticationError)]
    assert session(face.provider(RESPONSES, transport=Cassette(path), api_key="another-key")) == live
    assert len(face.server.requests) == 4
    assert KEY not in path.read_text("utf-8")
    assert "hunter2" not in path.read_text("utf-8")


def test_format_1_replays_and_a_changed_request_shows_its_difference(face):
    llm = face.provider(CHAT, transport=Cassette(ROOT / "tests/samples/cassette-1.json"))
    with pytest.raises(AssertionError, match=r'(?s)- +"content": "Hi".*\+ +"content": "Ho"'):
        face(llm.generate("Ho"))
    assert face(llm.generate("Hi")).text == "Hello."


def test_the_cassette_fixture_records_only_when_asked(tmp_path):
    (tmp_path / "test_app.py").write_text(
        "import os\n"
        "def test_hi(llm_cassette, fake_llm_server):\n"
        "    fake_llm_server.add(os.environ['ANSWER'])\n"
        "    llm = fake_llm_server.provider(transport=llm_cassette)\n"
        "    assert llm.generate('Hi').text == 'First'\n"
    )

    def run(**variables):
        command = [sys.executable, "-m", "pytest", "-q"]
        return subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True)

    assert b"POLYWIRE_RECORD=1" in run(ANSWER="First").stdout
    assert run(ANSWER="First", POLYWIRE_RECORD="1").returncode == 0
    assert run(ANSWER="Second").returncode == 0


def test_a_named_fallback_stays_with_the_simulator(fake_llm_server):
    steps, options = [Reply(fault="quota"), "Spare"], {"fallback": ["anthropic/claude-x"]}
    fake_llm_server.add(*steps)
    for llm in (fake_llm_server.provider(**options), ScriptedProvider(*steps, **options)):
        assert llm.generate("Hi").provider == "anthropic"
