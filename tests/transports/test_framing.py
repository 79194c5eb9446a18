"""Replies that only a raw socket can send. Both transports must read them alike."""

import socket
import threading
from contextlib import contextmanager, suppress

import pytest
from support import CHAT

import polywire as pw
from polywire.testing import Reply, render

WHOLE = render(Reply("Final"), "chat", stream=False).body


@contextmanager
def serving(answer):
    """Runs `answer(sock)` once a request begins, then holds the socket open until the client closes it."""

    def serve():
        with listener.accept()[0] as sock, suppress(ConnectionError):
            sock.recv(65536)
            answer(sock)
            while sock.recv(65536):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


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
