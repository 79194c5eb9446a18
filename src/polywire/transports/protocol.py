"""What a transport must do.

It sends one request, follows no redirect and never retries. It waits no longer than
`watchdog.allowance()`, and raises only `PolywireError`s for a failure of the network.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Protocol

from ..errors import ConnectionFailedError
from ..wire.http import HttpRequest, StreamedBody
from ..wire.watchdog import Watchdog


class _Head(Protocol):
    @property
    def status(self) -> int: ...

    @property
    def headers(self) -> Mapping[str, str]:
        """Names are in lower case."""

    def close(self) -> None:
        """Keeps the connection for reuse if the body was read to its end, else drops it."""


class Response(_Head, Protocol):
    def read(self) -> bytes:
        """The next bytes of the body as soon as there are any, or `b""` at its end."""


class AsyncResponse(_Head, Protocol):
    async def read(self) -> bytes: ...


class Transport(Protocol):
    def send(self, request: HttpRequest, watchdog: Watchdog) -> Response: ...


class AsyncTransport(Protocol):
    async def asend(self, request: HttpRequest, watchdog: Watchdog) -> AsyncResponse: ...


def watched(body: StreamedBody, watchdog: Watchdog) -> Iterator[bytes]:
    """Sending a piece of a body is progress."""
    for piece in body:
        watchdog.allowance()
        yield piece
        watchdog.progress()


def connection_failure(cause: BaseException) -> ConnectionFailedError:
    words = re.sub(r"://[^/\s]*@", "://", f"{type(cause).__name__}: {cause}")
    untrusted = "CERTIFICATE_VERIFY_FAILED" in words
    fix = "Set SSL_CERT_FILE or `ssl_context`." if untrusted else "Check the network and `base_url`."
    error = ConnectionFailedError(f"The connection failed ({words}). {fix}")
    error.retryable = not untrusted
    return error
