import json
from pathlib import Path

import pytest

from polywire.testing import HttpReply, Reply


def shout(request):
    return request.body["input"][-1]["content"].upper()


def answers():
    return [json.loads(line) for line in Path("out.jsonl").read_text("utf-8").splitlines()]


@pytest.mark.parametrize(
    "saved", [lambda t: t, lambda t: t.replace("\n", "\r"), lambda t: "\ufeff" + t.replace("\n", "\r\n") + "\r\n \r\n"]
)
@pytest.mark.parametrize(
    ("name", "text", "last_id"),
    [
        ("my café.txt", "café\n\n{b}", None),
        ("in.jsonl", '"café"\n\n{"id": 7, "messages": [{"role": "user", "content": "{b}"}]}', 7),
        ("in.txt", '{"prompt": "café"}\n\n{"prompt": "{b}", "max_tokens": 99}', None),
    ],
)
def test_each_form_of_input(cli, server, name, text, last_id, saved):
    server.add(shout)
    Path(name).write_bytes(saved(text).encode())
    assert cli("map", name, "-o", "out.jsonl") == (0, "", "")
    assert [(row["line"], row.get("id"), row["text"]) for row in answers()] == [(1, None, "CAFÉ"), (3, last_id, "{B}")]


@pytest.mark.parametrize("line", [b'{"prompt": ', b'{"text": "a"}', b'{"prompt": "a", "top_p": 9}', b'""', b'"\xe9"'])
def test_a_bad_line_is_named_before_money_is_spent(cli, server, line):
    Path("in.jsonl").write_bytes(b'"a"\n\n' + line)
    ran = cli("map", "in.jsonl", "-o", "out.jsonl")
    assert (ran.status, "line 3" in ran.err, server.requests) == (2, True, [])


def test_running_again_retries_only_the_failures(cli, server):
    Path("in.txt").write_text("a\nb\n")
    server.add(Reply(fault="invalid_request"), "B", "A")
    assert cli("map", "in.txt", "-o", "out.jsonl", "--concurrency", "1").status == 3
    assert cli("map", "in.txt", "-o", "out.jsonl").status == 0
    assert [row["text"] for row in answers()] == ["A", "B"]


@pytest.mark.parametrize("output", ["in.txt", "out.jsonl"])
def test_no_other_file_is_overwritten(cli, output):
    for name in ("in.txt", "out.jsonl"):
        Path(name).write_text("Mine")
    assert "exists" in cli("map", "in.txt", "-o", output).err
    assert Path(output).read_text() == "Mine"


def test_models(cli, server):
    server.add(HttpReply.json({"data": [{"id": "a"}, {"id": "b"}]}))
    assert cli("models", "-m", "openai") == (0, "a\nb\n", "")
