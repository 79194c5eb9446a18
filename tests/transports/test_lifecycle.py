"""Connections are reused, released, and never shared between loops or processes."""

import asyncio
import gc
import gzip
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import CHAT, eventually

import polywire as pw
from polywire.testing import HttpReply, Reply, render

STALLED = Reply("Once upon a time", fault="stall")


def echo(request):
    return request.body["input"][0]["content"]


def test_l1_one_connection_serves_calls_streams_and_errors(face):
    llm = face.provider(CHAT, "a", Reply(fault="rate_limit"), "b", "c")
    texts = [face(llm.generate("Hi")).text, face(llm.stream("Hi")).text, face(llm.stream("Hi")).text]
    assert (texts, face.server.connections) == (["a", "b", "c"], 1)
    face(llm.aclose() if face.is_async else llm.close())
    eventually(lambda: face.server.open_connections == 0)


def test_l1_leaving_a_stream_closes_its_socket(server):
    server.add(STALLED, STALLED, "Next")
    llm = server.provider()
    with llm.stream("Hi") as stream:
        assert next(stream.text) == "Once upo"
    for _ in llm.stream("Hi"):
        break
    eventually(lambda: server.open_connections == 0)
    with pytest.raises(pw.StreamInterruptedError, match="not read to its end"):
        _ = stream.result
    assert llm.generate("Hi").text == "Next"


@pytest.mark.parametrize("before_headers", [False, True])
def test_l1_cancelling_closes_the_socket(server, before_headers):
    release = threading.Event()
    server.add(lambda request: (release.wait(10) if before_headers else None, STALLED)[1], "Next")

    async def main():
        llm = server.async_provider()
        task = asyncio.create_task(llm.stream("Hi").wait())
        await asyncio.to_thread(eventually, lambda: server.requests)
        await asyncio.sleep(0.05)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        release.set()
        await asyncio.to_thread(eventually, lambda: server.open_connections == 0)
        return (await llm.generate("Hi")).text

    assert asyncio.run(main()) == "Next"


def test_ctrl_c_closes_the_socket(server):
    server.add(STALLED)
    stream = server.provider().stream("Hi")
    assert next(stream.text)
    threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        list(stream)
    eventually(lambda: server.open_connections == 0)


def test_time_in_the_callers_code_does_not_count(face):
    llm = face.provider(CHAT, Reply("abc", piece_size=1, delay=0.05), timeout=0.5)

    async def slowly():
        return [await asyncio.sleep(0.6, text) async for text in llm.stream("Hi").text]

    if face.is_async:
        assert face(slowly()) == ["a", "b", "c"]
    else:
        assert [time.sleep(0.6) or text for text in llm.stream("Hi").text] == ["a", "b", "c"]


def test_threads_get_their_own_replies(server):
    server.add(echo)
    llm, prompts = server.provider(), [f"prompt {n}" for n in range(200)]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda prompt: llm.stream(prompt).result.text, prompts)) == prompts
    assert server.connections <= 16


def test_l2_one_provider_serves_two_event_loops(server):
    server.add(echo)
    llm = server.async_provider()
    assert [asyncio.run(llm.generate(word)).text for word in "ab"] == ["a", "b"]
    eventually(lambda: server.open_connections == 0)


def test_l3_a_dropped_provider_closes_its_sockets_but_not_its_stream(face):
    stream = face.provider(CHAT, "Still here").stream("Hi")
    gc.collect()
    assert face(stream).text == "Still here"
    del stream
    gc.collect()
    face(asyncio.sleep(0.05))
    eventually(lambda: face.server.open_connections == 0)


PROGRAM = """
import asyncio, os, sys, polywire
options = dict(api_key="k", base_url=sys.argv[1] + "/v1")
llm = polywire.get_provider("openai/m", **options)
allm = polywire.get_async_provider("openai/m", **options)
"""


def run_program(server, code):
    server.add(echo)
    command = [sys.executable, "-W", "error", "-c", PROGRAM + code, server.url]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_l2_a_forked_child_has_its_own_connections(server):
    run_program(
        server,
        """
llm.generate("warm")
child = os.fork()
for n in range(50):
    assert llm.generate(f"{child} {n}").text == f"{child} {n}"
assert asyncio.run(allm.generate("async")).text == "async"
if child:
    assert os.waitpid(child, 0)[1] == 0
""",
    )
    assert server.connections == 4


def test_unclosed_providers_exit_without_warnings(server):
    run_program(server, 'llm.generate("a"); asyncio.run(allm.generate("b"))')
    assert len(server.requests) == 2


def test_a_compressed_reply_is_read_and_a_bomb_refused(face):
    whole = render(Reply("Small"), "chat", stream=False).body
    replies = [HttpReply(gzip.compress(body), headers={"content-encoding": "gzip"}) for body in (whole, b" " * 2**25)]
    llm = face.provider(CHAT, *replies, max_response_bytes=2**20)
    assert face(llm.generate("Hi")).text == "Small"
    with pytest.raises(pw.ResponseTooLargeError):
        face(llm.generate("Hi"))


def test_a_provider_dropped_in_a_loop_that_is_closed_by_hand_gives_no_warning(server):
    code = """
async def main():
    await polywire.get_async_provider("openai/m", **options).generate("a")
loop = asyncio.new_event_loop()
loop.run_until_complete(main())
loop.close()
"""
    run_program(server, code)
    assert len(server.requests) == 1


def test_each_waiting_call_in_a_loop_has_its_own_timeout(server):
    release = threading.Event()
    server.add(lambda request: (release.wait(10), echo(request))[1])

    async def main():
        llm = server.async_provider(max_retries=0, timeout=1)
        early = asyncio.create_task(llm.generate("early"))
        await asyncio.sleep(0.5)
        late = asyncio.create_task(llm.generate("late"))
        with pytest.raises(pw.RequestTimeoutError):
            await early
        with pytest.raises(pw.RequestTimeoutError):
            await late
        release.set()
        return (await llm.generate("after")).text

    assert asyncio.run(main()) == "after"


def test_a_timeout_is_not_mistaken_for_a_cancellation(server):
    release = threading.Event()
    server.add(lambda request: (release.wait(10), "Late")[1])

    async def main():
        with pytest.raises(pw.RequestTimeoutError):
            await server.async_provider(max_retries=0, timeout=0.05).generate("Hi")
        with pytest.raises(TimeoutError) as outer:
            async with asyncio.timeout(0.05):
                await server.async_provider().generate("Hi")
        release.set()
        return type(outer.value), asyncio.current_task().cancelling()

    assert asyncio.run(main()) == (TimeoutError, 0)
