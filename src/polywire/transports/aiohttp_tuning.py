"""Where aiohttp is adjusted below its settings."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import HttpProcessingError
from multidict import CIMultiDict

from . import asyncio_tls

# What depends on the order of aiohttp's own steps is left out on other series.
_IS_TESTED_SERIES = aiohttp.__version__.startswith("3.14.")
# Handshakes are bound by CPU long before this many overlap, and each holds asyncio's full buffer.
_MAX_HANDSHAKES = 128
# aiohttp writes this much without waiting for the socket.
_SMALL_BODY_BYTES = 2**16


class _Handler(ResponseHandler):
    _has_ever_paused = False

    def set_exception(self, exc: Any, *cause: Any) -> None:
        """aiohttp tells only whoever waits for a head, so a body with broken framing would stall."""
        super().set_exception(exc, *cause)
        body = self._payload
        if isinstance(exc, HttpProcessingError) and body is not None and not body.is_eof():
            body.set_exception(exc)

    def pause_reading(self) -> None:
        self._has_ever_paused = True
        super().pause_reading()

    def resume_reading(self, *args: Any, **kwargs: Any) -> None:
        """aiohttp resumes after every read. That is needed only after a pause, which can outlast one resume."""
        if self._has_ever_paused:
            super().resume_reading(*args, **kwargs)


class Connector(aiohttp.TCPConnector):
    def __init__(self) -> None:
        super().__init__(limit=0)
        if _IS_TESTED_SERIES:
            self._factory: Any = partial(_Handler, loop=asyncio.get_running_loop())
        self._handshakes = asyncio.Semaphore(_MAX_HANDSHAKES)

    async def _create_connection(self, *args: Any, **kwargs: Any) -> Any:
        async with self._handshakes:
            connection = await super()._create_connection(*args, **kwargs)
        asyncio_tls.tune(connection.transport)
        return connection


class _BodyAppender:
    """Stands in for a transport while a request's head is written, and sends the body in the same packet."""

    def __init__(self, transport: asyncio.Transport, body: bytes) -> None:
        self.is_closing, self._write, self._body = transport.is_closing, transport.write, body

    def write(self, head: bytes) -> None:
        self._write(head + self._body)


class _LeanRequest(aiohttp.ClientRequest):
    """aiohttp writes a body from a task of its own, which for a small one is a tenth of the call."""

    _small_body = b""

    def update_headers(self, headers: Any) -> None:
        self.headers = CIMultiDict(Host=self.url.host_port_subcomponent or "")
        self.headers.update(headers)

    def update_body_from_data(self, body: Any, *args: Any, **kwargs: Any) -> None:
        is_small = type(body) is bytes and len(body) <= _SMALL_BODY_BYTES
        if is_small and self.method == "POST" and "expect" not in self.headers:
            self._small_body, self.headers["content-length"] = body, str(len(body))
        else:
            super().update_body_from_data(body, *args, **kwargs)

    async def send(self, conn: aiohttp.connector.Connection) -> aiohttp.ClientResponse:
        protocol: Any = conn.protocol
        transport = protocol.transport
        if not self._small_body:
            return await super().send(conn)
        if transport is None or protocol.writing_paused or self._traces:
            super().update_body_from_data(self._small_body)
            return await super().send(conn)
        stand_in = protocol.transport = _BodyAppender(transport, self._small_body)
        try:
            return await super().send(conn)
        finally:
            if protocol.transport is stand_in:
                protocol.transport = transport


Request = _LeanRequest if _IS_TESTED_SERIES else aiohttp.ClientRequest


def skip_header_merging(session: aiohttp.ClientSession) -> None:
    """aiohttp merges headers one by one. Ours have no repeats and no defaults, so a copy does."""
    if _IS_TESTED_SERIES:
        vars(session)["_prepare_headers"] = lambda headers: CIMultiDict(headers or ())
