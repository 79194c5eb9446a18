"""Proxy and certificate settings, read once here so that both transports agree."""

from __future__ import annotations

import os
import ssl
from functools import lru_cache

from ..errors import ConfigurationError


def proxy_for(origin: str, chosen: str | None) -> str | None:
    """`chosen` is the `proxy` option: None reads the environment, and "" means no proxy."""
    proxy = chosen
    if proxy is None and any(name.lower().endswith("_proxy") for name in os.environ):
        from urllib import request

        scheme, _, host = origin.partition("://")
        proxies = request.getproxies_environment()
        if not request.proxy_bypass_environment(host, proxies):  # type: ignore[attr-defined]
            proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy:
        return None
    if "://" not in proxy:
        return f"http://{proxy}"
    if not proxy.startswith(("http://", "https://")):
        raise ConfigurationError("Only HTTP proxies work. Set `proxy` to one, or to '' for none.")
    return proxy


def default_ssl_context() -> ssl.SSLContext:
    return _context_trusting(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@lru_cache(maxsize=4)
def _context_trusting(cafile: str | None, capath: str | None) -> ssl.SSLContext:
    """Shared between providers, because loading the roots costs as much as a hundred calls."""
    try:
        return ssl.create_default_context(cafile=cafile or None, capath=capath or None)
    except OSError as error:
        raise ConfigurationError(f"Cannot load SSL_CERT_FILE ({cafile}): {error}") from None
