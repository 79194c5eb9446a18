"""A script behind the transport protocol: the real adapters, with no socket."""

from __future__ import annotations

from collections.abc import Callable

from ..errors import PolywireError
from ..transports.protocol import connection_failure
from ..wire.http import HttpRequest, origin_of
from ..wire.watchdog import Watchdog
from .replies import HttpReply
from .script import Script, SeenRequest


def seen(request: HttpRequest) -> SeenRequest:
    body = request.body or b""
    data = body if isinstance(body, bytes) else b"".join(body)
    path = request.url.removeprefix(origin_of(request.url))
    return SeenRequest(request.method, path, request.headers, data)


class _Playback:
    """Takes no time: a stall is a timeout at once."""

    def __init__(self, reply: HttpReply, watchdog: Watchdog) -> None:
        self.status = reply.status
        self.headers = {name.lower(): value for name, value in reply.headers.items()}
        self._chunks = filter(None, reply.chunks)
        self._failure: Callable[[], PolywireError] | None = None
        if reply.then in ("stall", "pings"):
            self._failure = watchdog.error
        elif reply.then != "end":
            self._failure = lambda: connection_failure(ConnectionResetError("scripted"))

    def next_chunk(self) -> bytes:
        chunk = next(self._chunks, b"")
        if not chunk and self._failure:
            raise self._failure()
        return chunk

    def close(self) -> None:
        pass


class Playback(_Playback):
    def read(self) -> bytes:
        return self.next_chunk()


class AsyncPlayback(_Playback):
    async def read(self) -> bytes:
        return self.next_chunk()


class ScriptedTransport(Script):
    """Pass it as `transport=` to any provider, sync or async."""

    def send(self, request: HttpRequest, watchdog: Watchdog) -> Playback:
        return Playback(self.answer(seen(request)), watchdog)

    async def asend(self, request: HttpRequest, watchdog: Watchdog) -> AsyncPlayback:
        return AsyncPlayback(self.answer(seen(request)), watchdog)
