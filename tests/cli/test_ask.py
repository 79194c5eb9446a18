import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import KEY, PDF, PNG, sse

from polywire.testing import HttpReply, Reply

COMMAND = [sys.executable, "-m", "polywire.cli"]
SCHEMA = '{"type": "object", "properties": {"n": {"type": "integer"}}}'


def test_only_the_answer_goes_to_stdout(cli, server):
    server.add("Paris.")
    ran = cli(
        "-m", "openai/o3", "-s", "Be brief.", "--temperature", "0", "Capital", "of it?", stdin=b"\xef\xbb\xbfFrance\r\n"
    )
    assert ran[:2] == (0, "Paris.\n")
    assert ran.err.startswith("warning: temperature")
    body = server.requests[0].body
    assert (body["instructions"], body["input"][0]["content"]) == ("Be brief.", "France\n\nCapital of it?")


@pytest.mark.parametrize("fields", [{"fault": "reset"}, {"stop": "max_tokens"}, {"stop": "refusal"}])
def test_an_incomplete_answer_is_marked(cli, server, fields):
    server.add(*[Reply("Par", **fields)] * 2)
    ran = cli("Hi")
    assert (*ran[:2], ran.err.partition(":")[0]) == (3, "Par\n", "incomplete")
    ran = cli("--json", "Hi")
    assert (ran.status, json.loads(ran.out)["text"]) == (3, "Par")


def test_control_sequences_are_made_visible(cli, server):
    text = "a\x1b]0;title\x07\x9b2J\rb"
    server.add(text, text, HttpReply.json({"error": text}, 400))
    assert cli("Hi").out == "a\\x1b]0;title\\x07\\x9b2Jb\n"
    out = cli("--json", "Hi").out
    assert (json.loads(out)["text"], out.isascii()) == (text, True)
    assert cli("Hi").err[:-1].isprintable()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Give a prompt"),
        (["--nope"], "--nope"),
        (["-m", "nobody/x", "Hi"], "not a vendor"),
        (["-m", "xai/x", "Hi"], "XAI_API_KEY"),
        (["-a", "missing.png", "Hi"], "missing.png"),
        (["--schema", "{broken", "Hi"], "--schema"),
        (["--schema", "missing.json", "Hi"], "missing.json"),
        (["Hi"], "no reply left"),
    ],
)
def test_an_error_is_one_line(cli, arguments, words):
    ran = cli(*arguments)
    assert (ran.status in (1, 2), ran.out, ran.err.count("\n")) == (True, "", 1)
    assert words in ran.err


def test_with_no_model_it_says_what_to_type(cli, monkeypatch):
    monkeypatch.delenv("POLYWIRE_MODEL")
    monkeypatch.delenv("OPENAI_API_KEY")
    assert "Found ANTHROPIC_API_KEY. Add -m anthropic/claude" in cli("Hi").err
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "Found no key" in cli("Hi").err


def test_a_dry_run_needs_no_key_and_shows_none(cli, server):
    Path("my café.png").write_bytes(PNG)
    Path("a.pdf").write_bytes(PDF)
    ran = cli("--dry-run", "-a", "my café.png", "-a", "a.pdf", "--max-tokens", "5", "--schema", SCHEMA, "Hi")
    request = json.loads(ran.out)
    assert [part["type"] for part in request["body"]["input"][0]["content"]] == [
        "input_image",
        "input_file",
        "input_text",
    ]
    assert (request["warnings"][0]["field"], server.requests) == ("max_tokens", [])
    assert KEY not in ran.out
    assert cli("--dry-run", "-m", "xai/grok", "Hi").status == 0


def test_a_schema_gives_valid_json_or_nothing(cli, server):
    Path("a schema.json").write_bytes(b"\xef\xbb\xbf" + SCHEMA.encode() + b"\r\n\r\n")
    server.add('{"n": 1}', Reply('{"n": 1', stop="max_tokens"))
    assert json.loads(cli("--schema", "a schema.json", "Hi").out) == {"n": 1}
    assert cli("--schema", SCHEMA, "Hi")[:2] == (3, "")


def test_sources_and_a_fallback_are_reported(cli, server):
    block = {"type": "text", "text": "News.", "citations": [{"url": "https://a.example", "title": "A"}]}
    start = {"type": "message_start", "message": {"content": [block], "stop_reason": "end_turn"}}
    server.add(Reply(fault="quota"), sse(start, {"type": "message_stop"}))
    ran = cli("--search", "--fallback", "anthropic/claude-x", "Hi")
    assert ran == (0, "News.\n", "source: A https://a.example\nfallback: anthropic/claude-x answered.\n")


@pytest.mark.parametrize("ending", ["ctrl-c", "closed pipe"])
def test_leaving_early_is_quiet(addressed, server, ending):
    server.add(Reply("word " * 2000, delay=0.01))
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "Hi"], **pipes) as process:
        assert process.stdout.read(4) == b"word"
        process.send_signal(signal.SIGINT) if ending == "ctrl-c" else process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 130 if ending == "ctrl-c" else 141)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_told_not_to(no_color):
    ours, theirs = os.openpty()
    subprocess.run([*COMMAND, "--nope"], stderr=theirs, env=os.environ | {"NO_COLOR": no_color})
    shown = os.read(ours, 1000)
    os.close(ours), os.close(theirs)
    assert (b"\x1b[" in shown) == (not no_color)


def test_help_lists_the_commands_and_loads_little():
    code = "import sys, polywire.cli as c; c.main(['--help']); print('msgspec' in sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "polywire verify" in output
    assert output.endswith("False\n")
