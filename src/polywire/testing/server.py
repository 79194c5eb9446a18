"""A scripted provider on a loopback socket, for any client."""

from __future__ import annotations

import socket
import ssl
import struct
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self, Unpack

from ..provider import AsyncLLMProvider, LLMProvider, ProviderOptions, get_async_provider, get_provider
from .replies import HttpReply
from .script import Script, SeenRequest, Step

_TICK = 0.02


class FakeServer(Script):
    """Speaks every dialect at `url`, chosen by the request's path. Use it in a `with` block."""

    def __init__(self, *steps: Step, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(*steps)
        self._http = _Server(self, tls)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_address[1]}"
        threading.Thread(target=self._http.serve_forever, args=[_TICK / 4], daemon=True).start()

    @property
    def connections(self) -> int:
        """How many connections it has accepted."""
        return self._http.accepted

    @property
    def open_connections(self) -> int:
        return len(self._http.sockets)

    def provider(self, name: str = "openai/test", **options: Unpack[ProviderOptions]) -> LLMProvider:
        return get_provider(name, **self._options(name, options))

    def async_provider(self, name: str = "openai/test", **options: Unpack[ProviderOptions]) -> AsyncLLMProvider:
        return get_async_provider(name, **self._options(name, options))

    def close(self) -> None:
        self._http.shutdown()
        self._http.server_close()
        for sock in list(self._http.sockets):
            with suppress(OSError):
                socket.socket.shutdown(sock, socket.SHUT_RDWR)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _options(self, name: str, options: ProviderOptions) -> ProviderOptions:
        path = "" if name.partition("/")[0] in ("anthropic", "gemini") else "/v1"
        # A fallback's name alone would mean the real service.
        fallback = [self.provider(one) if isinstance(one, str) else one for one in options.get("fallback") or ()]
        return {"base_url": self.url + path, "api_key": "test-key-0000", "proxy": "", **options, "fallback": fallback}


class _Server(ThreadingHTTPServer):
    request_queue_size = 2048

    def __init__(self, script: Script, tls: ssl.SSLContext | None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.tls = script, tls
        self.sockets: set[socket.socket] = set()
        self.accepted = 0

    def get_request(self) -> tuple[socket.socket, Any]:
        sock, address = super().get_request()
        if self.tls:
            sock = self.tls.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        self.accepted += 1
        self.sockets.add(sock)
        return sock, address

    def close_request(self, request: Any) -> None:
        super().close_request(request)
        self.sockets.discard(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with suppress(OSError):  # The client may leave at any time.
            super().handle()

    def do_POST(self) -> None:
        size = int(self.headers.get("content-length", 0))
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionError
        headers = {name.lower(): value for name, value in self.headers.items()}
        try:
            reply = self.server.script.answer(SeenRequest(self.command, self.path, headers, data))
        except AssertionError as mistake:
            reply = HttpReply.json({"error": {"message": str(mistake)}}, 400)
        self._write(reply)

    do_GET = do_DELETE = do_POST

    def _write(self, reply: HttpReply) -> None:
        whole = isinstance(reply.body, bytes) and reply.then == "end"
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        if whole:
            self.send_header("content-length", str(len(reply.body)))
        else:
            self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in reply.chunks:
            if reply.delay:
                time.sleep(reply.delay)
            self.wfile.write(chunk if whole else _chunked(chunk))
        if reply.then == "end":
            self.wfile.write(b"" if whole else b"0\r\n\r\n")
            return
        self.close_connection = True
        if reply.then == "reset":
            time.sleep(_TICK)  # A reset can overtake data that the client has not read yet.
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()
        elif reply.then != "close":
            self._wait_for_hang_up(_chunked(reply.ping) if reply.then == "pings" else b"")

    def _wait_for_hang_up(self, ping: bytes) -> None:
        self.connection.settimeout(_TICK)
        while True:
            with suppress(TimeoutError):
                if not self.connection.recv(1024):
                    return
            self.wfile.write(ping)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _chunked(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data) if data else b""
