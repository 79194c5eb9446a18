"""Where aiohttp is adjusted below its settings. If its insides move, each change stops applying and no more."""

from __future__ import annotations

import asyncio
import sys
from functools import partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import HttpProcessingError

_TLS_BUFFER_BYTES = 2**15
# Handshakes are bound by CPU long before this many overlap, and each holds asyncio's full buffer.
_MAX_HANDSHAKES = 128
# aiohttp writes this much without waiting for the socket.
_SMALL_BODY_BYTES = 2**16


class _Handler(ResponseHandler):
    def set_exception(self, exc: Any, *cause: Any) -> None:
        """aiohttp tells only whoever waits for a head, so a body with broken framing would stall."""
        super().set_exception(exc, *cause)
        body = getattr(self, "_payload", None)
        if isinstance(exc, HttpProcessingError) and body is not None and not body.is_eof():
            body.set_exception(exc)


class Connector(aiohttp.TCPConnector):
    def __init__(self) -> None:
        super().__init__(limit=0)
        self._factory: Any = partial(_Handler, loop=asyncio.get_running_loop())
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


class _RequestWithoutTask(aiohttp.ClientRequest):
    """aiohttp writes a body from a new task, which costs two turns of the loop until Python 3.12."""

    async def send(self, conn: aiohttp.connector.Connection) -> aiohttp.ClientResponse:
        body, transport = getattr(self.body, "_value", None), conn.transport
        if not (transport and type(body) is bytes and len(body) <= _SMALL_BODY_BYTES):
            return await super().send(conn)
        self._body = None
        response = await super().send(conn)
        transport.write(body)
        return response


Request = _RequestWithoutTask if sys.version_info < (3, 12) else aiohttp.ClientRequest
