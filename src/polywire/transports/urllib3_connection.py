"""urllib3's connections, made to obey the watchdog and to do less work for each request."""

from __future__ import annotations

import http.client
import io
import re
import socket
from contextvars import ContextVar
from functools import partial
from types import FunctionType
from typing import Any

from urllib3.connection import HTTPConnection, HTTPSConnection

from ..wire.watchdog import Watchdog

READ_SIZE = 2**16
_CORK: int = getattr(socket, "TCP_CORK", 0)
_FOLD = re.compile(r"\n[ \t]+")
_FRAMING = {"content-encoding", "content-length", "transfer-encoding"}

# How the watchdog reaches the response that http.client makes deep inside `urlopen`.
current_watchdog: ContextVar[Watchdog] = ContextVar("watchdog")


class _WatchedSocket(io.RawIOBase):
    """Asks the watchdog before every read.

    A plain socket timeout starts again with each byte, so a slow drip would never trip it.
    """

    def __init__(self, sock: socket.socket) -> None:
        self._sock = sock
        self._keeps_it_open = sock.makefile("rb", buffering=0)
        watchdog = current_watchdog.get()
        self._allowance = watchdog.allowance
        if isinstance(sock, socket.socket):
            watchdog.hang_up = partial(socket.socket.shutdown, sock, socket.SHUT_RDWR)
        self._timeout = sock.gettimeout()

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self, READ_SIZE)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        timeout = self._allowance()
        if timeout != self._timeout:
            self._sock.settimeout(timeout)
            self._timeout = timeout
        return self._sock.recv_into(buffer)

    def close(self) -> None:
        self._keeps_it_open.close()
        super().close()


class _Headers(http.client.HTTPMessage):
    """Every header is in `fields`. urllib3 checks and copies those that it is shown, so it gets only the framing."""

    def __init__(self, source: io.BufferedReader, **limits: int | None) -> None:
        super().__init__()
        self.fields: dict[str, str] = {}
        head = b"".join(http.client._read_headers(source, *limits.values()))  # type: ignore[attr-defined]
        for line in _FOLD.sub(" ", head.decode("latin-1").replace("\r", "")).split("\n"):
            name, colon, value = line.partition(":")
            name, value = name.lower(), value.strip()
            if name in _FRAMING:
                if self.fields.get(name, value) != value:
                    raise http.client.HTTPException(f"the reply has two different {name} headers")
                self.set_raw(name, value)
            if colon:
                self.fields[name] = value

    def get(self, name: str, failobj: Any = None) -> Any:
        return self.fields.get(name.lower(), failobj)


# http.client reads headers with the e-mail parser, which is a quarter of a small call. This is its
# own `begin`, so it still decides how the body is framed, with `_Headers` in that parser's place.
_begin = FunctionType(http.client.HTTPResponse.begin.__code__, {**vars(http.client), "parse_headers": _Headers})
_begin.__kwdefaults__ = http.client.HTTPResponse.begin.__kwdefaults__


class WatchedResponse(http.client.HTTPResponse):
    headers: _Headers
    begin = _begin

    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(_WatchedSocket(sock), *args, **kwargs)  # type: ignore[arg-type]

    def _read_status(self) -> tuple[str, int, str]:
        # http.client skips 100, and takes any other interim response for the final one.
        version, status, reason = super()._read_status()  # type: ignore[misc]
        return version, 100 if status in (102, 103) else status, reason


class Connection(HTTPConnection):
    response_class = WatchedResponse

    def request(self, *args: Any, **kwargs: Any) -> None:
        # Uncorked, the head and each TLS record of the body would be a packet of their own.
        sock = self.sock if _CORK and isinstance(self.sock, socket.socket) else None
        if sock:
            sock.setsockopt(socket.IPPROTO_TCP, _CORK, 1)
        try:
            super().request(*args, **kwargs)
        finally:
            if sock:
                sock.setsockopt(socket.IPPROTO_TCP, _CORK, 0)


class TlsConnection(Connection, HTTPSConnection):
    pass
