from __future__ import annotations

import asyncio
import io
import ssl
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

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
    """One timer watches the whole exchange: a timeout around each read would cost more than it."""

    def __init__(self, watchdog: Watchdog) -> None:
        self._watchdog = watchdog
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_timeout = 0.0
        self._head_timeout: asyncio.Timeout | None = None
        self._waiting_at: int | None = None
        self._failure: PolywireError | None = None

    async def start(self, session: aiohttp.ClientSession, request: HttpRequest, route: dict[str, Any]) -> None:
        body: Any = request.body
        if isinstance(body, bytes):
            body = io.BytesIO(body) if len(body) > _MAX_BYTES_IN_ONE_WRITE else body
        elif body is not None:
            body = _pieces(body, self._watchdog)
        url = URL(request.url, encoded=True)
        self._set_alarm(self._watchdog.allowance())
        try:
            async with asyncio.Timeout(None) as self._head_timeout:
                response = self._response = await session.request(
                    request.method, url, data=body, headers=request.headers, allow_redirects=False, **route
                )
        except BaseException as error:
            self._cancel_alarm()
            if isinstance(error, TimeoutError):
                raise self._watchdog.error() from None
            if isinstance(error, (*_FAILURES, ValueError)):
                cause = error.__cause__
                raise (cause if isinstance(cause, PolywireError) else connection_failure(error)) from None
            raise
        self._head_timeout = None
        self._content = response.content
        self.status = response.status
        self.headers = {name.lower(): value for name, value in response.headers.items()}

    async def read(self) -> bytes:
        if self._failure:
            raise self._failure
        content, watchdog = self._content, self._watchdog
        allowance = watchdog.allowance()
        if self._alarm_timeout != watchdog.timeout and not content.is_eof():
            self._set_alarm(allowance)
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
        self._cancel_alarm()
        if (connection := self._response.connection) and connection.transport:
            # A graceful TLS shutdown would keep the socket until a stalled server answers.
            connection.transport.abort()
        self._response.close()

    def _cancel_alarm(self) -> None:
        if self._alarm:
            self._alarm.cancel()

    def _set_alarm(self, seconds: float) -> None:
        self._cancel_alarm()
        self._alarm = asyncio.get_running_loop().call_later(seconds, self._ring)
        self._alarm_timeout = self._watchdog.timeout

    def _ring(self) -> None:
        self._alarm_timeout = 0.0
        if self._head_timeout or self._waiting_at == self._content.total_bytes:
            try:
                self._set_alarm(self._watchdog.allowance())
            except PolywireError as error:
                if self._head_timeout:
                    self._head_timeout.reschedule(0)
                else:
                    self._content.set_exception(error)


class AiohttpTransport:
    def __init__(self, proxy: str | None, ssl_context: ssl.SSLContext | None) -> None:
        self._proxy = proxy
        self._ssl_context = ssl_context
        self._routes: dict[str, dict[str, Any]] = {}
        self._sessions = Sessions()

    async def asend(self, request: HttpRequest, watchdog: Watchdog) -> _Response:
        session = self._sessions.current() or await self._sessions.open()
        response = _Response(watchdog)
        await response.start(session, request, self.route_to(request.url))
        return response

    async def aclose(self) -> None:
        await self._sessions.aclose()

    def route_to(self, url: str) -> dict[str, Any]:
        origin = origin_of(url)
        if origin not in self._routes:
            proxy = proxy_for(origin, self._proxy)
            route: dict[str, Any] = {"proxy": proxy}
            if origin.startswith("https:") or (proxy or "").startswith("https:"):
                route["ssl"] = self._ssl_context or default_ssl_context()
            self._routes[origin] = route
        return self._routes[origin]


async def _pieces(body: StreamedBody, watchdog: Watchdog) -> AsyncIterator[bytes]:
    pieces = watched(body, watchdog)
    while piece := await asyncio.to_thread(next, pieces, b""):
        yield piece
