"""What `get_provider` takes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from ..errors import ConfigurationError

if TYPE_CHECKING:
    from ssl import SSLContext

    from ..transports import AsyncTransport, Transport
    from ..vendors import DialectName, Vendor


class EndpointOptions(TypedDict, total=False):
    api: DialectName | None
    api_key: str | Callable[[], Any] | None
    base_url: str | None
    api_version: str | None
    region: str | None
    project: str | None
    resource: str | None
    credentials: Any
    headers: Mapping[str, str] | None
    extensions: Mapping[str, Any] | None
    timeout: float | None
    max_retries: int
    strict: bool
    max_event_bytes: int
    max_response_bytes: int
    proxy: str | None
    ssl_context: SSLContext | None
    transport: Transport | AsyncTransport | None
    vendors: Sequence[Vendor]


# These belong to one vendor, and never pass to a fallback of another.
VENDOR_OPTIONS = (
    "api",
    "api_key",
    "base_url",
    "api_version",
    "headers",
    "extensions",
    "region",
    "project",
    "resource",
    "credentials",
)
_LEAST = {"max_retries": 0, "max_event_bytes": 1, "max_response_bytes": 1}


def check_options(options: Mapping[str, Any], known: frozenset[str]) -> None:
    for name, value in options.items():
        if name not in known:
            raise ConfigurationError(f"`{name}` is not an option. Use: {', '.join(sorted(known))}.")
        if name in _LEAST and not (type(value) is int and value >= _LEAST[name]):
            raise ConfigurationError(f"`{name}` must be a whole number, {_LEAST[name]} or more.")
        if name == "recover" and value not in ("raise", "restart", "continue"):
            raise ConfigurationError("`recover` must be 'raise', 'restart' or 'continue'.")
        if name == "fallback" and not isinstance(value, list | tuple | None):
            raise ConfigurationError("`fallback` must be a list of names or providers.")
        is_seconds = name in ("timeout", "deadline") and value is not None
        if is_seconds and not (isinstance(value, int | float) and value > 0):
            raise ConfigurationError(f"`{name}` must be a number of seconds above 0.")
