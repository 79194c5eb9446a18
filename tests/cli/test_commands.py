import re
from pathlib import Path

from support import PDF

from polywire.testing import HttpReply, Reply


def test_a_chat_switches_model_saves_and_resumes(cli, server):
    server.add("One.", "Two.", "Three.")
    typed = "First\r\n\r\n/model nobody/x\n/model anthropic/claude-x\n"
    typed += "/save my chat.json\nSecond\n/usage\n/quit\nUnread\n"
    ran = cli("chat", "-s", "Be brief.", stdin=typed.encode())
    assert ran.out == "One.\nTwo.\n"
    assert re.search(r"(?s)not a vendor.*usage: 30 tokens", ran.err)
    assert cli("-m", "anthropic/claude-x", "--timeout", "9", "chat", "-f", "my chat.json", stdin=b"Third") == (
        0,
        "Three.\n",
        "",
    )
    body = server.requests[2].body
    assert (body["system"], len(body["messages"])) == ("Be brief.", 5)


def test_a_chat_overwrites_no_other_file(cli):
    Path("notes.json").write_text("Mine")
    assert "damaged" in cli("chat", "-f", "notes.json").err
    assert "exists" in cli("chat", stdin=b"/save notes.json").err
    assert Path("notes.json").read_text() == "Mine"


def test_a_chat_refuses_input_that_is_not_utf_8(cli, server):
    assert (cli("chat", stdin=b"caf\xe9\n").status, server.requests) == (2, [])


def test_tokens_and_upload(cli, server):
    Path("a.pdf").write_bytes(PDF)
    server.add(HttpReply.json({"input_tokens": 7}), HttpReply.json({"id": "file_1"}))
    assert cli("tokens", stdin=b"Hi") == (0, "7\n", "")
    assert cli("upload", "a.pdf") == (0, "file_1\n", "")
    assert "cannot count" in cli("tokens", "--api", "chat", "Hi").err


def test_verify_tries_each_vendor_with_a_key(cli, server):
    server.add("OK", "OK", "OK", Reply(fault="authentication"))
    ran = cli("verify")
    rows = [line.split() for line in ran.out.splitlines()[2:]]
    assert [row[1:3] for row in rows] == [
        ["generate", "ok"],
        ["stream", "ok"],
        ["generate", "ok"],
        ["stream", "FAILED"],
    ]
    assert (rows[2][3], rows[2][5], ran.status) == ("10/5", "0.000035", 1)
    assert "Bad key" in ran.err


def test_verify_can_try_everything(cli, server):
    call, file = Reply.call("get_weather", city="Paris"), HttpReply.json({"id": "f"})
    server.add("OK", "OK", call, "Sunny.", '{"age": 36}', file, file)
    ran = cli("verify", "--all", "-m", "openai/gpt-4o", "--api", "chat")
    statuses = [line.split()[2] for line in ran.out.splitlines()[2:]]
    assert statuses == ["ok", "ok", "unsupported", "ok", "ok", "ok", "unsupported"]
    assert (ran.status, server.requests[-1].method) == (0, "DELETE")
