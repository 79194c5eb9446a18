"""One vendor's API at one address, with its key: where a request can be sent."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote, urlsplit

from msgspec.structs import replace

from .dialects import load
from .dialects.base import Draft
from .errors import ConfigurationError, InvalidRequestError, UnsupportedError
from .options import EndpointOptions
from .translation.outgoing import translate
from .transports import Network
from .types import GenerateRequest, Json
from .vendors import VENDORS, Api, Operation, Vendor
from .wire import jsonio
from .wire.http import HttpRequest, checked_headers, origin_of, path_segment, secrets_in

_STREAM_TIMEOUT, _PLAIN_TIMEOUT = 300.0, 600.0
_LONGEST_WAIT = 1e6  # Sockets cannot take an infinite timeout.
_COMMON_HEADERS = {"user-agent": "polywire", "accept-encoding": "identity"}


class Endpoint:
    def __init__(self, name: str, options: EndpointOptions) -> None:
        vendor_name, _, model = name.partition("/")
        self.vendor = vendor = _find_vendor(vendor_name, options.get("vendors", ()))
        self.name = vendor.name
        self.model = model or None
        self.api = api = _find_api(vendor, options.get("api"))
        self.dialect = load(api.dialect)
        self.version = options.get("api_version") or api.version
        self.base_url, host, self._query = _address(vendor, options.get("base_url"))
        self.root = self.base_url + api.prefix.format(version=path_segment(self.version or "v1"))
        # Servers of one vendor share their signatures and files. Unrelated hosts do not.
        self.issuer = vendor.name if vendor.base_url else f"{vendor.name}@{host}"
        self.place = (self.issuer, api.dialect, self.root)
        """Endpoints in one place differ only in model, key or limits."""
        self.quirks_for = lru_cache(maxsize=32)(api.quirks_for)

        self._extensions = dict(options.get("extensions") or {})
        if "stream" in self._extensions or self.dialect.uses_server_state(self._extensions):
            raise ConfigurationError(
                "A provider's `extensions` cannot hold `stream` or server state."
            )
        self.strict = options.get("strict", False)
        self.max_retries = options.get("max_retries", 2)
        self.max_event_bytes = options.get("max_event_bytes", 64 * 2**20)
        self.max_response_bytes = options.get("max_response_bytes", 256 * 2**20)
        self._timeout = options.get("timeout")
        self.network = Network(
            options.get("proxy"), options.get("ssl_context"), options.get("transport")
        )

        own = {header: v for header, env in vendor.header_env.items() if (v := os.environ.get(env))}
        if api.version_header:
            own[api.version_header] = self.version
        given = checked_headers(own | dict(options.get("headers") or {}))
        key = options.get("api_key")
        self.key_function: Callable[[], Any] | None = key if callable(key) else None
        auth = {} if callable(key) else self._auth(key, bool(secrets_in(given)))
        self._headers = _COMMON_HEADERS | auth | given

    def __repr__(self) -> str:
        return f"{self.name}/{self.model}" if self.model else self.name

    def timeout(self, *, stream: bool) -> float:
        return min(self._timeout or (_STREAM_TIMEOUT if stream else _PLAIN_TIMEOUT), _LONGEST_WAIT)

    def model_for(self, chosen: str | None) -> str:
        if model := chosen or self.model:
            return model
        raise InvalidRequestError(f"Name a model: get_provider('{self.name}/<model>'), or model=.")

    def extensions_for(self, request: GenerateRequest) -> Mapping[str, Any]:
        return (
            {**self._extensions, **request.extensions} if request.extensions else self._extensions
        )

    def translate(
        self, request: GenerateRequest, *, stream: bool, may_reshape: bool = False
    ) -> tuple[Draft, Json]:
        model = self.model_for(request.model)
        draft = Draft(
            request=replace(request),
            model=model,
            stream=stream,
            version=self.version,
            issuer=self.issuer,
            quirks=self.quirks_for(model),
            extensions=self.extensions_for(request),
        )
        return draft, translate(draft, self.dialect, strict=self.strict, may_reshape=may_reshape)

    def generation(self, draft: Draft, body: Json) -> HttpRequest:
        return self.request("POST", self.dialect.path(draft), body, draft.request.extra_headers)

    def request(
        self,
        method: str,
        target: str,
        body: Json | None = None,
        extra_headers: Mapping[str, str] | None = None,
    ) -> HttpRequest:
        """`target` is a path under the API's root, or a whole URL that the provider gave us."""
        url = self.root + target if target.startswith("/") else target
        if self.owns(url):
            headers = self._headers.copy()
            url += self._query and ("&" if "?" in url else "?") + self._query
        else:
            headers = _COMMON_HEADERS.copy()
        if body is not None:
            headers["content-type"] = "application/json"
        for name, value in checked_headers(extra_headers).items() if extra_headers else ():
            is_list = name.endswith("-beta") and name in headers
            headers[name] = f"{headers[name]},{value}" if is_list else value
        return HttpRequest(method, url, headers, None if body is None else jsonio.dumps(body))

    def link(self, url: str) -> str:
        """A URL from a reply, if it is safe to send the user's data there."""
        schemes = "https" if self.base_url.startswith("https:") else "https?"
        if not re.fullmatch(rf"{schemes}://[\w.:\[\]-]+/[\x21-\x7e]*", url):
            raise ValueError("it points to an address that is not secure")
        return url

    def require(self, operation: Operation) -> None:
        if operation not in self.api.operations:
            raise UnsupportedError(f"{self.name}'s {self.api.dialect} API has no {operation}.")

    def owns(self, url: str) -> bool:
        return origin_of(url) == origin_of(self.base_url)

    def key_headers(self, key: object, header: str | None = None) -> dict[str, str]:
        if not (isinstance(key, str) and re.fullmatch(r"[\x21-\x7e]+", key.strip())):
            raise ConfigurationError(
                f"The key for {self.name} is empty or holds spaces, line breaks or non-ASCII "
                "characters. Copy it again."
            )
        header = header or self.api.key_header
        return {header: f"Bearer {key.strip()}" if header == "authorization" else key.strip()}

    def _auth(self, key: str | None, has_own_header: bool) -> dict[str, str]:
        vendor = self.vendor
        if key is None:
            key = next(filter(None, map(os.environ.get, vendor.key_env)), None)
            if key is None and vendor.token_env and (token := os.environ.get(vendor.token_env)):
                return self.key_headers(token, "authorization")
        if key:
            return self.key_headers(key)
        if vendor.needs_key and not has_own_header:
            variables = " or ".join(vendor.key_env)
            fix = f"Set {variables}, or pass api_key=." if variables else "Pass api_key=."
            raise ConfigurationError(f"There is no key for {vendor.name}. {fix}")
        return {}


def _find_vendor(name: str, own: Sequence[Vendor]) -> Vendor:
    vendors = {vendor.name: vendor for vendor in (*VENDORS, *own)}
    if name not in vendors:
        raise ConfigurationError(
            f"{name!r} is not a vendor. Write 'vendor/model' with one of: {', '.join(vendors)}."
        )
    return vendors[name]


def _find_api(vendor: Vendor, name: str | None) -> Api:
    for api in vendor.apis:
        if name in (None, api.dialect):
            return api
    offered = ", ".join(api.dialect for api in vendor.apis)
    raise ConfigurationError(f"{vendor.name} has no api {name!r}. Use one of: {offered}.")


def _address(vendor: Vendor, given: str | None) -> tuple[str, str, str]:
    """The base URL, its host and its query."""
    url = given or (vendor.url_env and os.environ.get(vendor.url_env)) or vendor.base_url
    if not url:
        source = f", or set {vendor.url_env}" if vendor.url_env else " ending in /v1"
        raise ConfigurationError(f"{vendor.name} needs an address. Pass a `base_url`{source}.")
    try:
        parts = urlsplit(url.strip())
        host = (parts.hostname or "").encode("idna").decode()
        port = (
            ""
            if parts.port in (None, {"http": 80, "https": 443}.get(parts.scheme))
            else f":{parts.port}"
        )
    except ValueError:
        host = ""
    if (
        not re.fullmatch(r"[\w.:-]+", host)
        or parts.scheme not in ("http", "https")
        or parts.username
    ):
        raise ConfigurationError(
            "`base_url` must look like https://host/path, with no user name or password in it."
        )
    address = f"[{host}]" if ":" in host else host
    path = quote(parts.path.rstrip("/"), safe="/%:@")
    return f"{parts.scheme}://{address}{port}{path}", host, quote(parts.query, safe="=&%")
