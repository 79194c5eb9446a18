"""What only a raw socket can send or see. Both transports must behave alike."""

import asyncio
import gzip
import socket
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from support import CHAT

import polywire as pw
from polywire.testing import HttpReply, Reply, render

WHOLE = render(Reply("Final"), "chat", stream=False).body


@contextmanager
def serving(answer, seen=lambda request: None):
    """Runs `answer(sock)` once a request begins, then holds the socket open until the client closes it."""

    def serve():
        with listener.accept()[0] as sock, suppress(ConnectionError):
            seen(sock.recv(65536))
            answer(sock)
            while sock.recv(65536):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize("given", [{}, {"HOST": "gateway.example", "User-Agent": "mine"}])
def test_each_request_header_is_sent_once(face, given):
    requests = []
    reply = b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(WHOLE), WHOLE)
    with serving(lambda sock: sock.sendall(reply), requests.append) as url:
        face(face.provider(CHAT, base_url=url).generate("Hi", extra_headers=given))
    lines = requests[0].partition(b"\r\n\r\n")[0].decode().lower().splitlines()[1:]
    sent = dict(line.split(": ") for line in lines)
    assert len(sent) == len(lines)
    assert sent["host"] == given.get("HOST", url.removeprefix("http://"))
    assert sent["user-agent"] == given.get("User-Agent", "polywire")


def test_an_interim_response_is_skipped(face):
    def answer(sock):
        sock.sendall(b"HTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\nHTTP/1.0 200 OK\r\n\r\n" + WHOLE)
        sock.shutdown(socket.SHUT_WR)

    with serving(answer) as url:
        result = face(face.provider(CHAT, base_url=url).generate("Hi"))
    assert (result.text, result.headers) == ("Final", {})


def test_headers_are_read_in_any_case_and_spacing(face):
    head = b"HTTP/1.1 200 OK\r\nX-Request-ID:\t req:1 \r\nEmpty:\r\nCONNECTION: Close\r\nTransfer-Encoding:Chunked\r\n"
    with serving(lambda sock: sock.sendall(b"%b\r\n%x\r\n%b\r\n0\r\n\r\n" % (head, len(WHOLE), WHOLE))) as url:
        result = face(face.provider(CHAT, base_url=url).generate("Hi"))
    assert (result.text, result.request_id, result.headers["empty"]) == ("Final", "req:1", "")


def test_endless_headers_are_refused(face):
    with serving(lambda sock: sock.sendall(b"HTTP/1.1 200 OK\r\n" + b"a: b\r\n" * 1000)) as url:
        llm = face.provider(CHAT, base_url=url, max_retries=0)
        with pytest.raises(pw.ConnectionFailedError):
            face(llm.generate("Hi"))


def test_a_broken_chunk_header_ends_a_stream_without_waiting_for_the_timeout(face):
    frame = b'data: {"choices":[{"delta":{"content":"Once"}}]}\n\n'
    text_arrived = threading.Event()

    def answer(sock):
        sock.sendall(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n%x\r\n%b\r\n" % (len(frame), frame))
        text_arrived.wait(10)
        sock.sendall(b"not a size\r\n")

    with serving(answer) as url:
        stream = face.provider(CHAT, base_url=url, timeout=20).stream("Hi")

        async def first():
            return await anext(stream)

        assert (face(first()) if face.is_async else next(stream)).text == "Once"
        text_arrived.set()
        error = face(stream).error
    assert (type(error), error.partial.text) == (pw.StreamInterruptedError, "Once")


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_a_reply_that_outruns_its_reader_comes_whole(face, encoding):
    text = "".join(f"{n} " for n in range(300_000))
    body = b"".join(render(Reply(text, piece_size=200), "chat", stream=True).chunks)
    reply = HttpReply(gzip.compress(body) if encoding == "gzip" else body, headers={"content-encoding": encoding})
    stream = face.provider(CHAT, reply, timeout=20).stream("Hi")

    async def start_and_dawdle():
        await anext(stream)
        await asyncio.sleep(0.2)

    face(start_and_dawdle() if face.is_async else next(stream))
    assert face(stream).result.text == text


@pytest.mark.parametrize("size", [10, 60_000, 70_000, 2_000_000])
@pytest.mark.parametrize("headers", [{}, {"expect": "100-continue"}])
def test_a_body_of_any_size_is_sent_once_and_whole(face, size, headers):
    llm = face.provider(CHAT, "a", "b", headers=headers, timeout=20)
    assert [face(llm.generate(letter * size)).text for letter in "xy"] == ["a", "b"]
    assert [request.body["messages"][0]["content"] for request in face.server.requests] == ["x" * size, "y" * size]
    assert face.server.connections == 1


@pytest.mark.parametrize(
    "framing",
    [b"content-length: %d\r\ncontent-length: %d" % (len(WHOLE) + 9, len(WHOLE)), b"content-length:\r\n 99999"],
    ids=["conflicting", "folded"],
)
def test_an_odd_length_does_not_make_a_cut_body_whole(face, framing):
    def answer(sock):
        sock.sendall(b"HTTP/1.1 200 OK\r\n%b\r\n\r\n%b" % (framing, WHOLE))
        sock.shutdown(socket.SHUT_WR)

    with serving(answer) as url, pytest.raises(pw.ConnectionFailedError):
        face(face.provider(CHAT, base_url=url, max_retries=0).generate("Hi"))


def test_a_stream_goes_on_after_aiohttp_pauses_on_the_last_chunk_of_a_read():
    def chunked(*pieces):
        return b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces)

    frames = render(Reply("Once upon a time"), "chat", stream=True).chunks
    filling, filled = threading.Event(), threading.Event()

    def answer(sock):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.sendall(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n" + chunked(b"".join(frames[:2])))
        filling.wait(10)
        # aiohttp pauses when it holds about 2**14 chunks, so those around that count go one by one.
        sock.sendall(chunked(b"\n") * (2**14 - 5))
        for _ in range(10):
            time.sleep(0.03)
            sock.sendall(chunked(b"\n"))
        sock.sendall(chunked(*frames[2:], b""))
        filled.set()

    async def main(url):
        llm = pw.get_async_provider("openai/m", api="chat", api_key="k", base_url=url, proxy="", timeout=5)
        async with llm.stream("Hi") as stream:
            await anext(stream)
            filling.set()
            await asyncio.to_thread(filled.wait, 10)
            return (await stream.wait()).text

    with serving(answer) as url:
        assert asyncio.run(main(url)) == "Once upon a time"
