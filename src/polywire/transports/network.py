"""A provider's way out: its transports, each made when first needed."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..errors import ConfigurationError
from .protocol import AsyncTransport, Transport

if TYPE_CHECKING:
    from ssl import SSLContext

    from .aiohttp_transport import AiohttpTransport
    from .urllib3_transport import Urllib3Transport


class Network:
    def __init__(
        self, proxy: str | None, ssl_context: SSLContext | None, custom: Transport | AsyncTransport | None
    ) -> None:
        self._settings = (proxy, ssl_context)
        self._custom = custom
        self._own_sync: Urllib3Transport | None = None
        self._own_async: AiohttpTransport | None = None

    @cached_property
    def transport(self) -> Transport:
        if self._custom is not None:
            return self._custom_with("send")  # type: ignore[no-any-return]
        from .urllib3_transport import Urllib3Transport

        self._own_sync = Urllib3Transport(*self._settings)
        return self._own_sync

    @cached_property
    def async_transport(self) -> AsyncTransport:
        if self._custom is not None:
            return self._custom_with("asend")  # type: ignore[no-any-return]
        from .aiohttp_transport import AiohttpTransport

        self._own_async = AiohttpTransport(*self._settings)
        return self._own_async

    def prepare_async(self, url: str) -> None:
        """Loads aiohttp and the certificates now, or the first request would stall its loop."""
        _ = self.async_transport
        if self._own_async:
            self._own_async.route_to(url)

    def close(self) -> None:
        if self._own_sync:
            self._own_sync.close()

    async def aclose(self) -> None:
        if self._own_async:
            await self._own_async.aclose()

    def _custom_with(self, method: str) -> Any:
        if not hasattr(self._custom, method):
            raise ConfigurationError(f"`transport` needs a {method}() method for this provider.")
        return self._custom
