"""Each stated limit holds in a process whose memory and CPU time are capped."""

import subprocess
import sys
import zlib

import pytest
from support import sse

from polywire.testing import HttpReply

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
PROGRAM = """
import asyncio, resource, sys, polywire
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
def nested(depth):
    return {"type": "array", "items": nested(depth - 1)} if depth else {"type": "string"}
def doubling(depth):
    steps = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(depth)}
    return {"$ref": "#/$defs/d0", "$defs": steps | {f"d{depth}": {"type": "string"}}}
for make in (polywire.get_provider, polywire.get_async_provider):
    llm = make("openai/m", api="chat", api_key="k", base_url=sys.argv[1], max_retries=0)
    try:
        outcome = eval(sys.argv[2])
        if make is polywire.get_async_provider:
            outcome = asyncio.run(outcome.wait() if hasattr(outcome, "wait") else outcome)
        print(getattr(outcome, "result", outcome).stop_reason)
    except polywire.PolywireError as error:
        print(type(error).__name__)
"""
MIB = b"x" * 2**20
PLAIN, STREAM = "llm.generate('Hi')", "llm.stream('Hi')"


def bomb():
    """Two GiB of spaces, from one compressed block that is repeated."""
    squeezer = zlib.compressobj(wbits=31)
    first, again = (squeezer.compress(b" " * 2**24) + squeezer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return HttpReply(first + again * 127, headers={"content-encoding": "gzip"})


def saying(**message):
    return HttpReply.json({"choices": [{"message": message, "finish_reason": "stop"}]})


def calling(depth):
    arguments = '{"a":' * depth + "1" + "}" * depth
    return saying(tool_calls=[{"id": "a", "function": {"name": "f", "arguments": arguments}}])


@pytest.mark.parametrize(
    ("reply", "call", "outcome"),
    [
        (lambda: sse(b"data: ", *[MIB] * 2000), STREAM, "ResponseTooLargeError"),
        (lambda: sse(*[b": %b\n\n" % MIB] * 2000), STREAM, "ResponseTooLargeError"),
        (lambda: HttpReply([MIB] * 2000), PLAIN, "ResponseTooLargeError"),
        (lambda: HttpReply([MIB] * 2000, 500), PLAIN, "ServerError"),
        (bomb, PLAIN, "ResponseTooLargeError"),
        (bomb, STREAM, "ResponseTooLargeError"),
        (lambda: HttpReply(b"[" * 10**6), PLAIN, "MalformedResponseError"),
        (lambda: sse(b"data: %b\n\n" % (b'{"a":' * 10**6)), STREAM, "MalformedResponseError"),
        (lambda: calling(200), PLAIN, "tool_use"),
        (lambda: calling(201), PLAIN, "incomplete"),
        (lambda: saying(content="[" * 201 + "]" * 201), "llm.structured_result('Hi', list)", "InvalidOutputError"),
        (saying, "llm.generate('Hi', json_schema=nested(65))", "InvalidRequestError"),
        (saying, "llm.structured_output('Hi', doubling(40))", "InvalidRequestError"),
    ],
)
def test_a_limit(server, reply, call, outcome):
    server.add(lambda request: reply())
    done = subprocess.run([sys.executable, "-c", PROGRAM, server.url, call], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == ([outcome] * 2, "")
