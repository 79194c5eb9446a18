"""aiohttp sessions: one for each event loop, closed even if nobody asks."""

from __future__ import annotations

import asyncio
import os
import weakref
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

import aiohttp

_MAX_HEADER_BYTES = 2**16
_TLS_BUFFER_BYTES = 2**15
# Handshakes are bound by CPU long before this many overlap, and each holds asyncio's full buffer.
_MAX_HANDSHAKES = 128

_Keeper = AsyncGenerator[None, None]
_ByLoop = dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, _Keeper]]


class _Connector(aiohttp.TCPConnector):
    def __init__(self) -> None:
        super().__init__(limit=0)
        self._handshakes = asyncio.Semaphore(_MAX_HANDSHAKES)

    async def _create_connection(self, *args: Any, **kwargs: Any) -> Any:
        async with self._handshakes:
            connection = await super()._create_connection(*args, **kwargs)
        # asyncio holds 256 KiB for each TLS connection, and allocates as much again for each read.
        # It has no setting for that, and other event loops have no such buffer.
        tls: Any = getattr(connection.transport, "_ssl_protocol", None)
        if isinstance(getattr(tls, "_ssl_buffer", None), bytearray):
            tls.max_size, tls._ssl_buffer = _TLS_BUFFER_BYTES, bytearray(_TLS_BUFFER_BYTES)
            tls._ssl_buffer_view = memoryview(tls._ssl_buffer)
        return connection


class Sessions:
    def __init__(self) -> None:
        self._by_loop: _ByLoop = {}
        weakref.finalize(self, _abandon, self._by_loop, os.getpid())

    def current(self) -> aiohttp.ClientSession | None:
        found = self._by_loop.get(asyncio.get_running_loop())
        return found[0] if found else None

    async def open(self) -> aiohttp.ClientSession:
        for old in [old for old in list(self._by_loop) if old.is_closed()]:
            if found := self._by_loop.pop(old, None):
                _close_now(*found)
        session = aiohttp.ClientSession(
            connector=_Connector(),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None),
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
        )
        loop = asyncio.get_running_loop()
        keeper = _keep(self._by_loop, loop, session)
        self._by_loop[loop] = (session, keeper)
        await anext(keeper)
        return session

    async def aclose(self) -> None:
        if found := self._by_loop.get(asyncio.get_running_loop()):
            await found[1].aclose()


async def _keep(by_loop: _ByLoop, loop: asyncio.AbstractEventLoop, session: aiohttp.ClientSession) -> _Keeper:
    """asyncio closes a suspended generator when its loop ends or when it is dropped."""
    try:
        yield
    finally:
        by_loop.pop(loop, None)
        await session.close()


def _abandon(by_loop: _ByLoop, pid: int) -> None:
    if pid != os.getpid():
        return  # Shutting TLS down in a child would end its parent's connections.
    while by_loop:
        loop, (session, keeper) = by_loop.popitem()
        # Only a loop that runs in another thread has to do the closing itself.
        if not loop.is_running() or loop is asyncio._get_running_loop():
            _close_now(session, keeper)


def _close_now(session: aiohttp.ClientSession, keeper: _Keeper) -> None:
    """Closes without waiting, because the loop may never run again."""
    with suppress(StopIteration, RuntimeError):
        if session.connector:
            session.connector._close()
        keeper.aclose().send(None)
