"""aiohttp sessions: one for each event loop, closed even if nobody asks."""

from __future__ import annotations

import asyncio
import os
import weakref
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import NamedTuple

import aiohttp

from .aiohttp_tuning import Connector, Request, skip_header_merging
from .alarms import Alarms

_MAX_HEADER_BYTES = 2**16

_Keeper = AsyncGenerator[None, None]


class _Opened(NamedTuple):
    session: aiohttp.ClientSession
    alarms: Alarms
    keeper: _Keeper


_ByLoop = dict[asyncio.AbstractEventLoop, _Opened]


class Sessions:
    def __init__(self) -> None:
        self._by_loop: _ByLoop = {}
        weakref.finalize(self, _abandon, self._by_loop, os.getpid())

    def current(self) -> _Opened | None:
        return self._by_loop.get(asyncio.get_running_loop())

    async def open(self) -> _Opened:
        for old in [old for old in list(self._by_loop) if old.is_closed()]:
            if found := self._by_loop.pop(old, None):
                _close_now(found)
        session = aiohttp.ClientSession(
            connector=Connector(),
            request_class=Request,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None),
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
        )
        skip_header_merging(session)
        loop = asyncio.get_running_loop()
        opened = self._by_loop[loop] = _Opened(session, Alarms(loop), _keep(self._by_loop, loop, session))
        await anext(opened.keeper)
        return opened

    async def aclose(self) -> None:
        if opened := self.current():
            await opened.keeper.aclose()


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
        loop, opened = by_loop.popitem()
        # Only a loop that runs in another thread has to do the closing itself.
        if not loop.is_running() or loop is asyncio._get_running_loop():
            _close_now(opened)


def _close_now(opened: _Opened) -> None:
    """Closes without waiting, because the loop may never run again."""
    with suppress(StopIteration, RuntimeError):
        if connector := opened.session.connector:
            connector._close()
        opened.keeper.aclose().send(None)
