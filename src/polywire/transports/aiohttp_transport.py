from __future__ import annotations

import asyncio
import io
import ssl
from collections.abc import AsyncIterator, Coroutine
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import Any, Self

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from ..errors import PolywireError
from ..wire.http import HttpRequest, StreamedBody, origin_of
from ..wire.watchdog import Watchdog
from .aiohttp_sessions import Sessions
from .environment import default_ssl_context, proxy_for
from .protocol import connection_failure, watched

# aiohttp raises a bare RuntimeError for a read from a connection that has gone.
_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError, RuntimeError)
_MAX_BYTES_IN_ONE_WRITE = 2**20


class _Response:
    """One alarm watches the whole exchange: a timeout around each read would cost more than the read."""

    _sender: asyncio.Task[Any] | None = None
    """The task that waits for the head, until it comes."""
    _waiting_at: int | None = None
    """How many bytes had come when the present wait for more began."""
    _failure: PolywireError | None = None

    def __init__(self, watchdog: Watchdog) -> None:
        self._watchdog = watchdog

    async def start(self, sessions: Sessions, request: HttpRequest, url: URL, route: dict[str, Any]) -> Self:
        session, self._alarms, _ = sessions.current() or await sessions.open()
        body: Any = request.body
        if isinstance(body, bytes):
            body = io.BytesIO(body) if len(body) > _MAX_BYTES_IN_ONE_WRITE else body
        elif body is not None:
            body = _pieces(body, self._watchdog)
        sender = self._sender = asyncio.current_task()
        assert sender
        cancellations = sender.cancelling()
        self._set_alarm(self._watchdog.allowance())
        try:
            response = self._response = await session.request(
                request.method, url, data=body, headers=request.headers, allow_redirects=False, **route
            )
        except BaseException as error:
            self._alarms.cancel(self._ring)
            # The alarm's own cancellation is taken back, and anyone else's goes through.
            if self._failure and sender.uncancel() <= cancellations:
                raise self._failure from None
            if isinstance(error, (*_FAILURES, ValueError)):
                cause = error.__cause__
                raise (cause if isinstance(cause, PolywireError) else connection_failure(error)) from None
            raise
        self._sender = None
        self._content = response.content
        self.status = response.status
        self.headers = dict(zip(map(str.lower, response.headers), response.headers.values(), strict=True))
        return self

    async def read(self) -> bytes:
        if self._failure:
            raise self._failure
        content, watchdog = self._content, self._watchdog
        if not content.is_eof():
            allowance = watchdog.allowance()
            if self._alarm_timeout != watchdog.timeout:
                self._set_alarm(allowance)
        elif content.at_eof() and not content.exception():
            return b""
        self._waiting_at = content.total_bytes
        try:
            return await content.readany()
        except _FAILURES as error:
            self._failure = connection_failure(error)
        finally:
            self._waiting_at = None
        # aiohttp reports a lost connection ahead of the bytes that arrived before it.
        content.set_exception(None)  # type: ignore[arg-type]
        with suppress(*_FAILURES):
            if last_bytes := content.read_nowait():
                return last_bytes
        raise self._failure

    def close(self) -> None:
        self._alarms.cancel(self._ring)
        if connection := self._response.connection:
            if connection.transport:
                # A graceful TLS shutdown would keep the socket until a stalled server answers.
                connection.transport.abort()
            self._response.close()

    def _set_alarm(self, seconds: float) -> None:
        self._alarms.set(self._ring, seconds)
        self._alarm_timeout = self._watchdog.timeout

    def _ring(self) -> None:
        self._alarm_timeout = 0.0
        if self._sender or self._waiting_at == self._content.total_bytes:
            try:
                self._set_alarm(self._watchdog.allowance())
            except PolywireError as error:
                if self._sender:
                    self._failure = error
                    self._sender.cancel()
                else:
                    self._content.set_exception(error)


class AiohttpTransport:
    def __init__(self, proxy: str | None, ssl_context: ssl.SSLContext | None) -> None:
        # The environment is read once for each origin, and a URL is taken apart once while it is in use.
        for_origin = cache(partial(_route, proxy, ssl_context))
        self.route_to = lru_cache(64)(lambda url: (URL(url, encoded=True), for_origin(origin_of(url))))
        self._sessions = Sessions()

    def asend(self, request: HttpRequest, watchdog: Watchdog) -> Coroutine[Any, Any, _Response]:
        return _Response(watchdog).start(self._sessions, request, *self.route_to(request.url))

    async def aclose(self) -> None:
        await self._sessions.aclose()


def _route(chosen_proxy: str | None, ssl_context: ssl.SSLContext | None, origin: str) -> dict[str, Any]:
    proxy = proxy_for(origin, chosen_proxy)
    if origin.startswith("https:") or (proxy or "").startswith("https:"):
        return {"proxy": proxy, "ssl": ssl_context or default_ssl_context()}
    return {"proxy": proxy}


async def _pieces(body: StreamedBody, watchdog: Watchdog) -> AsyncIterator[bytes]:
    pieces = watched(body, watchdog)
    while piece := await asyncio.to_thread(next, pieces, b""):
        yield piece
