"""Where asyncio's TLS layer is adjusted. It has no settings, and other event loops are left as they are."""

from __future__ import annotations

import asyncio
import ssl
from collections.abc import Callable
from typing import Any

_BUFFER_BYTES = 2**15


def tune(transport: asyncio.Transport | None) -> None:
    tls: Any = getattr(transport, "_ssl_protocol", None)
    if not isinstance(getattr(tls, "_ssl_buffer", None), bytearray):
        return
    # asyncio holds 256 KiB for each connection, and allocates as much again for each read.
    tls.max_size, tls._ssl_buffer = _BUFFER_BYTES, bytearray(_BUFFER_BYTES)
    tls._ssl_buffer_view = memoryview(tls._ssl_buffer)
    has_standard_read = type(tls._sslobj) is ssl.SSLObject
    if has_standard_read:
        tls._sslobj.read = _reader(tls._sslobj._sslobj, tls._incoming)


def _reader(openssl: Any, incoming: ssl.MemoryBIO) -> Callable[..., Any]:
    """asyncio reads until OpenSSL has nothing left, and hearing that from OpenSSL costs more than a read."""

    def read(*args: Any) -> Any:
        if incoming.pending or openssl.pending():
            return openssl.read(*args)
        raise ssl.SSLWantReadError

    return read
