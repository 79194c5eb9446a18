"""Any input to a parser of ours gives a result or a PolywireError.

POLYWIRE_FUZZ sets the number of cases for each parser.
"""

import copy
import json
import os
import random
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest
from support import (
    CHAT,
    FULL,
    MESSAGES,
    ROOT,
    ROUTES,
    drain,
    every_dialect,
    every_route,
    needs_shared,
    offline,
    recordings,
    replaying,
)

import polywire as pw
from polywire.testing import HttpReply, Reply, render

CASES = range(int(os.environ.get("POLYWIRE_FUZZ", 300)))
ODD = [None, True, 0, -1, 10**30, 1.5, "", "x", "\ud83d", "error", "#", [], [None], [[]], {}, {"type": None}]
SCRAPS = [b"\n", b"\n\n", b"\r", b"data: ", b'"', b"\\", b"{", b"[" * 3000, b"\xff", b"\x00", b"event: error\n"]
pytestmark = pytest.mark.timeout(3600)


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def mutated(value, rng):
    value = copy.deepcopy(value)
    for _ in range(rng.randint(1, 3)):
        if spots := list(places(value)):
            (holder, key), (other, other_key) = rng.choice(spots), rng.choice(spots)
            if rng.random() < 0.25:
                del holder[key]
            else:
                holder[key] = copy.deepcopy(rng.choice([other[other_key], *rng.sample(ODD, 3)]))
    return value


def damaged(data, rng):
    at = rng.randint(0, len(data))
    return data[:at] + rng.choice([*SCRAPS, b"", data[at // 2 : at]]) + data[at + rng.randint(0, 20) :]


def mutated_body(body, rng):
    if rng.random() < 0.25 or not body.lstrip().startswith((b"{", b"data", b"event")):
        return damaged(body, rng)
    if body.lstrip().startswith(b"{"):
        return json.dumps(mutated(json.loads(body), rng)).encode()
    frames = [line[5:] for line in body.splitlines() if line.startswith(b"data:")]
    at = rng.randrange(len(frames))
    if rng.random() < 0.2:
        frames.insert(rng.randrange(len(frames)), frames[at] if rng.random() < 0.5 else frames.pop(at))
    elif b"[DONE]" not in frames[at]:
        frames[at] = json.dumps(mutated(json.loads(frames[at]), rng)).encode()
    return b"".join(b"data: %b\n\n" % frame for frame in frames)


def exercise(llm, streamed):
    """Reads a reply, and then uses the result as a caller would."""
    with suppress(pw.PolywireError):
        if streamed:
            seen = drain(llm.stream("Hi"))
            result = seen.error.partial if seen.error else seen.result
            assert isinstance(seen.text, str)
        else:
            result = llm.generate("Hi")
        assert all(isinstance(call.arguments, dict) for call in result.tool_calls)
        assert result.stop_reason in ("tool_use", "pause") or not result.tool_calls
        assert all(isinstance(citation.url, str) for citation in result.citations)
        (result.text + result.reasoning).encode(), result.cost, repr(result)
        llm.prepare([pw.Message("user", "Hi"), pw.Message.from_dict(result.message.to_dict())])


@every_dialect
@pytest.mark.parametrize("streamed", [False, True])
def test_replies(route, streamed):
    rng = random.Random(route.api)
    healthy, failed = (render(r, route.api, stream=streamed) for r in (FULL, Reply(fault="quota")))
    for _ in CASES:
        reply = rng.choice([healthy] * 5 + [failed])
        body = mutated_body(b"".join(reply.chunks), rng)
        exercise(offline(route, HttpReply(body, reply.status))[0], streamed)


@needs_shared
def test_recordings():
    rng = random.Random(1)
    cases = [case for case in recordings() if case["operation"] in ("generate", "stream")]
    for _ in [*CASES] * 8:
        case = rng.choice(cases)
        body = mutated_body(case["response"]["body"].encode(), rng)
        exercise(replaying(case, body), case["operation"] == "stream")


SCHEMA = {
    "type": "object",
    "properties": {
        "a": {"type": "array", "items": {"$ref": "#/$defs/Leaf"}, "maxItems": 3},
        "b": {"oneOf": [{"const": "x"}, {"$ref": "#/$defs/Leaf"}, {"type": "null"}]},
        "c": {"allOf": [{"$ref": "#/properties/a"}], "description": "Same"},
        "d": {"type": "array", "prefixItems": [{"enum": [1, 2]}, {}]},
    },
    "required": ["a"],
    "$defs": {"Leaf": {"type": "object", "additionalProperties": {"type": "integer", "minimum": 0}}},
}
ANSWER = {"a": [[{"key": "k", "value": 1}]], "b": [{"key": "k", "value": 2}], "c": None, "d": [1, "2"]}


@every_route
def test_schemas_and_their_answers(route):
    rng = random.Random(route.spec)
    for _ in CASES:
        schema, answer = rng.choice([SCHEMA, mutated(SCHEMA, rng)]), mutated(ANSWER, rng)
        llm = offline(route, Reply.call("f", **answer), lambda r, a=answer: json.dumps(a))[0]
        tool = pw.Tool(pw.ToolDef("f", "", schema, strict=rng.random() < 0.5), lambda **arguments: 1)
        with suppress(pw.PolywireError):
            items = list(llm.stream_structured("Hi", schema, tools=[tool], max_repairs=0))
            assert items[-1].type == "parsed"


def test_saved_chats(tmp_path):
    rng, sample = random.Random(2), (ROOT / "tests/samples/chat-1.json").read_bytes()
    for _ in [*CASES] * 3:
        (path := tmp_path / "chat.json").write_bytes(mutated_body(sample, rng))
        with suppress(pw.PolywireError):
            chat = pw.Chat.load(path, offline(rng.choice([MESSAGES, *ROUTES]), "Ok")[0])
            assert chat.send("Hi").text == "Ok"
            chat.to_dict(), chat.cost


def test_checkpoints(tmp_path):
    rng, sample = random.Random(3), ROOT / "tests/samples/checkpoint-1.db"
    for case in CASES:
        path = shutil.copy(sample, tmp_path / "run.db")
        if case % 2:
            data = bytearray(sample.read_bytes())
            data[rng.choice([*range(120), *range(3900, 4120), *range(7500, 8192)])] = rng.randrange(256)
            path.write_bytes(data)
        else:
            with closing(sqlite3.connect(path)) as db, db:
                (answer,) = db.execute("SELECT answer FROM answers").fetchone()
                db.execute("UPDATE answers SET answer = ?", [mutated_body(answer, rng)])
        with suppress(pw.PolywireError):
            (result,) = offline(CHAT, "Hello.")[0].map(["Hi"], system="Be brief.", checkpoint=path)
            assert isinstance(result.text, str)
