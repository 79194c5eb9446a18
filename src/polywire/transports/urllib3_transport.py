from __future__ import annotations

import http.client
import os
import ssl
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

import urllib3
from urllib3 import exceptions

from ..errors import PolywireError
from ..wire.http import HttpRequest, origin_of
from ..wire.watchdog import Watchdog
from .environment import default_ssl_context, proxy_for
from .protocol import connection_failure, watched
from .urllib3_connection import READ_SIZE, Connection, TlsConnection, WatchedResponse, current_watchdog

_IDLE_CONNECTIONS = 256
_NO_RETRIES = urllib3.Retry(False, redirect=False)
_FAILURES = (exceptions.HTTPError, http.client.HTTPException, OSError)


class _Response:
    def __init__(self, response: urllib3.HTTPResponse, watchdog: Watchdog) -> None:
        self._response = response
        self._watchdog = watchdog
        self._ended = False
        assert isinstance(response._original_response, WatchedResponse)
        self._plain = response._original_response
        self.status = response.status
        self.headers = self._plain.headers.fields
        # urllib3's own `read1` costs several times as much, and adds only decompression.
        compressed = "content-encoding" in self.headers
        self._read: Callable[[int], bytes] = response.read1 if compressed else self._plain.read1

    def read(self) -> bytes:
        try:
            if chunk := self._read(READ_SIZE):
                return chunk
            if self._plain.length:
                raise http.client.IncompleteRead(b"", self._plain.length)
        except _FAILURES as error:
            raise _translated(error, self._watchdog) from None
        self._ended = True
        return b""

    def close(self) -> None:
        self._watchdog.hang_up = None
        if self._ended:
            self._plain.close()
        else:
            self._response.close()
        self._response.release_conn()


class Urllib3Transport:
    def __init__(self, proxy: str | None, ssl_context: ssl.SSLContext | None) -> None:
        self._proxy = proxy
        self._ssl_context = ssl_context
        self._pools: dict[str, urllib3.HTTPConnectionPool] = {}
        self._pid = os.getpid()

    def send(self, request: HttpRequest, watchdog: Watchdog) -> _Response:
        if self._pid != os.getpid():
            # A child that shared its parent's connections would read the parent's replies.
            self._pools, self._pid = {}, os.getpid()
        origin = origin_of(request.url)
        token = current_watchdog.set(watchdog)
        try:
            pool = self._pools.get(origin) or self._pools.setdefault(origin, self._pool(origin))
            forwarded = pool.proxy is not None and origin.startswith("http:")
            headers, body = request.headers, request.body
            if forwarded:
                headers = {**headers, **pool.proxy_headers}
            response = pool.urlopen(
                request.method,
                request.url if forwarded else request.url[len(origin) :],
                body if isinstance(body, bytes | None) else watched(body, watchdog),
                headers,
                retries=_NO_RETRIES,
                redirect=False,
                assert_same_host=False,
                timeout=watchdog.allowance(),
                preload_content=False,
            )
        except _FAILURES as error:
            raise _translated(error, watchdog) from None
        finally:
            current_watchdog.reset(token)
        assert isinstance(response, urllib3.HTTPResponse)
        return _Response(response, watchdog)

    def close(self) -> None:
        pools, self._pools = self._pools, {}
        for pool in pools.values():
            pool.close()

    def _pool(self, origin: str) -> urllib3.HTTPConnectionPool:
        options: dict[str, Any] = {"maxsize": _IDLE_CONNECTIONS}
        if origin.startswith("https:"):
            options["ssl_context"] = self._ssl_context or default_ssl_context()
        manager: urllib3.PoolManager
        if proxy := proxy_for(origin, self._proxy):
            parts = urllib3.util.parse_url(proxy)
            login = urllib3.make_headers(proxy_basic_auth=parts.auth and unquote(parts.auth))
            if parts.scheme == "https":
                options["proxy_ssl_context"] = self._ssl_context or default_ssl_context()
            address = parts._replace(auth=None).url
            manager = urllib3.ProxyManager(address, proxy_headers=login, **options)
        else:
            manager = urllib3.PoolManager(**options)
        pool = manager.connection_from_url(origin)
        pool.ConnectionCls = TlsConnection if pool.scheme == "https" else Connection
        return pool


def _translated(error: BaseException, watchdog: Watchdog) -> PolywireError:
    for cause in (error, *error.args):
        # urllib3 files a refused connection under timeouts.
        refused = isinstance(cause, exceptions.NewConnectionError)
        if isinstance(cause, TimeoutError | exceptions.TimeoutError) and not refused:
            return watchdog.error()
    return connection_failure(error)
