from __future__ import annotations

import asyncio
import io
import os
import ssl
import weakref
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from typing import Any

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from ..errors import PolywireError
from ..wire.http import HttpRequest, StreamedBody, origin_of
from ..wire.watchdog import Watchdog
from .environment import default_ssl_context, proxy_for
from .protocol import connection_failure, watched

# aiohttp raises a bare RuntimeError for a read from a connection that has gone.
_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError, RuntimeError)
_MAX_HEADER_BYTES = 2**16
_MAX_BYTES_IN_ONE_WRITE = 2**20

_Sessions = dict[
    asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, AsyncGenerator[None, None]]
]


class _Response:
    """One timer watches all reads: a timeout around each would cost more than the read."""

    def __init__(self, response: aiohttp.ClientResponse, watchdog: Watchdog) -> None:
        self._response = response
        self._content = response.content
        self._watchdog = watchdog
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_timeout = 0.0
        self._waiting_at: int | None = None
        self._failure: PolywireError | None = None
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
        if self._alarm:
            self._alarm.cancel()
        if (connection := self._response.connection) and connection.transport:
            # A graceful TLS shutdown would keep the socket until a stalled server answers.
            connection.transport.abort()
        self._response.close()

    def _set_alarm(self, seconds: float) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm = asyncio.get_running_loop().call_later(seconds, self._ring)
        self._alarm_timeout = self._watchdog.timeout

    def _ring(self) -> None:
        self._alarm_timeout = 0.0
        if self._waiting_at == self._content.total_bytes:
            try:
                self._set_alarm(self._watchdog.allowance())
            except PolywireError as error:
                self._content.set_exception(error)


class AiohttpTransport:
    def __init__(self, proxy: str | None, ssl_context: ssl.SSLContext | None) -> None:
        self._proxy = proxy
        self._ssl_context = ssl_context
        self._routes: dict[str, dict[str, Any]] = {}
        self._sessions: _Sessions = {}
        weakref.finalize(self, _abandon, self._sessions, os.getpid())

    async def asend(self, request: HttpRequest, watchdog: Watchdog) -> _Response:
        loop = asyncio.get_running_loop()
        session = self._sessions[loop][0] if loop in self._sessions else await self._open(loop)
        route = self.route_to(request.url)
        try:
            async with asyncio.timeout(watchdog.allowance()) as timeout:
                body: Any = request.body
                if isinstance(body, bytes):
                    body = io.BytesIO(body) if len(body) > _MAX_BYTES_IN_ONE_WRITE else body
                elif body is not None:
                    body = _pieces(body, watchdog, timeout)
                response = await session.request(
                    request.method,
                    URL(request.url, encoded=True),
                    data=body,
                    headers=request.headers,
                    allow_redirects=False,
                    **route,
                )
        except TimeoutError:
            raise watchdog.error() from None
        except (*_FAILURES, ValueError) as error:
            cause = error.__cause__
            raise (
                cause if isinstance(cause, PolywireError) else connection_failure(error)
            ) from None
        return _Response(response, watchdog)

    async def aclose(self) -> None:
        if found := self._sessions.get(asyncio.get_running_loop()):
            await found[1].aclose()

    def route_to(self, url: str) -> dict[str, Any]:
        origin = origin_of(url)
        return self._routes.get(origin) or self._routes.setdefault(origin, self._route(origin))

    def _route(self, origin: str) -> dict[str, Any]:
        proxy = proxy_for(origin, self._proxy)
        if origin.startswith("https:") or (proxy or "").startswith("https:"):
            return {"proxy": proxy, "ssl": self._ssl_context or default_ssl_context()}
        return {"proxy": proxy}

    async def _open(self, loop: asyncio.AbstractEventLoop) -> aiohttp.ClientSession:
        for old in [old for old in list(self._sessions) if old.is_closed()]:
            if found := self._sessions.pop(old, None):
                _close_without_loop(found[1])
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None),
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
        )
        keeper = _keep(self._sessions, loop, session)
        self._sessions[loop] = (session, keeper)
        await anext(keeper)
        return session


async def _keep(
    sessions: _Sessions, loop: asyncio.AbstractEventLoop, session: aiohttp.ClientSession
) -> AsyncGenerator[None, None]:
    """asyncio closes a suspended generator when its loop ends or when it is dropped.

    That closes the session of a provider that nobody closed.
    """
    try:
        yield
    finally:
        sessions.pop(loop, None)
        await session.close()


def _abandon(sessions: _Sessions, pid: int) -> None:
    if pid != os.getpid():
        return  # Shutting TLS down in a child would end its parent's connections.
    while sessions:
        loop, (_, keeper) = sessions.popitem()
        if not loop.is_running():
            _close_without_loop(keeper)


def _close_without_loop(keeper: AsyncGenerator[None, None]) -> None:
    """Takes the first step of closing, which is all that a stopped loop allows."""
    with suppress(StopIteration, RuntimeError):
        keeper.aclose().send(None)


async def _pieces(
    body: StreamedBody, watchdog: Watchdog, timeout: asyncio.Timeout
) -> AsyncIterator[bytes]:
    pieces = watched(body, watchdog)
    while piece := await asyncio.to_thread(next, pieces, b""):
        with suppress(RuntimeError):  # The server has answered early.
            timeout.reschedule(asyncio.get_running_loop().time() + watchdog.allowance())
        yield piece
