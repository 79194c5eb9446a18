from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from ..dialects import load
from ..dialects.base import Draft
from ..errors import ConfigurationError, InvalidRequestError, UnsupportedError
from ..translation.outgoing import translate
from ..transports import Network
from ..types import GenerateRequest, Json
from ..vendors import Operation, find
from ..wire import jsonio
from ..wire.http import HttpRequest, checked_headers, origin_of, secrets_in
from .address import locate
from .credentials import authorization
from .options import EndpointOptions

_STREAM_TIMEOUT, _PLAIN_TIMEOUT = 300.0, 600.0
_LONGEST_WAIT = 1e6  # Sockets cannot take an infinite timeout.
_COMMON_HEADERS = {"user-agent": "polywire", "accept-encoding": "identity"}


class Endpoint:
    def __init__(self, name: str, options: EndpointOptions) -> None:
        if not isinstance(name, str):
            raise ConfigurationError(f"Expected a name such as 'openai/gpt-5.4', not {name!r:.80}.")
        self.name, _, model = name.partition("/")
        self.model = model or None
        vendor, api = find(self.name, model, options.get("api"), options.get("vendors", ()))
        self.vendor, self.api = vendor, api
        self.dialect = load(api.dialect)
        self.version = options.get("api_version") or api.version
        address = locate(vendor, api, self.version, options)
        self.base_url, self._query = address.base_url, address.query
        self.root = address.base_url + address.prefix
        # Servers of one vendor share their signatures and files. Unrelated hosts do not.
        self.issuer = vendor.name if vendor.base_url else f"{vendor.name}@{address.host}"
        self.place = (self.issuer, api.dialect, self.root)
        """Endpoints in one place differ only in model, key or limits."""
        self.quirks_for = lru_cache(maxsize=32)(api.quirks_for)

        self._extensions = dict(options.get("extensions") or {})
        if "stream" in self._extensions or self.dialect.uses_server_state(self._extensions):
            raise ConfigurationError("A provider's `extensions` cannot hold `stream` or server state.")
        self.strict = options.get("strict", False)
        self.max_retries = options.get("max_retries", 2)
        self.max_event_bytes = options.get("max_event_bytes", 64 * 2**20)
        self.max_response_bytes = options.get("max_response_bytes", 256 * 2**20)
        self._timeout = options.get("timeout")
        self.network = Network(options.get("proxy"), options.get("ssl_context"), options.get("transport"))

        own = {header: v for header, env in vendor.header_env.items() if (v := os.environ.get(env))}
        if api.version_header:
            own[api.version_header] = self.version
        given = checked_headers(own | dict(options.get("headers") or {}))
        auth, self.signer = authorization(vendor, api, address, options, bool(secrets_in(given)))
        self._headers = _COMMON_HEADERS | auth | given

    def __repr__(self) -> str:
        return f"{self.name}/{self.model}" if self.model else self.name

    def timeout(self, *, stream: bool) -> float:
        return min(self._timeout or (_STREAM_TIMEOUT if stream else _PLAIN_TIMEOUT), _LONGEST_WAIT)

    def model_for(self, chosen: str | None) -> str:
        if model := chosen or self.model:
            return model
        raise InvalidRequestError(f"Name a model, as in '{self.name}/<model>', or give `model` with the request.")

    def extensions_for(self, request: GenerateRequest) -> Mapping[str, Any]:
        return {**self._extensions, **request.extensions} if request.extensions else self._extensions

    def translate(self, request: GenerateRequest, *, stream: bool, may_reshape: bool = False) -> tuple[Draft, Json]:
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
        self, method: str, target: str, body: Json | None = None, extra_headers: Mapping[str, str] | None = None
    ) -> HttpRequest:
        """`target` is a path under the API's root, or a whole URL that the provider gave us."""
        is_path = target.startswith("/")
        url = self.root + target if is_path else target
        if is_path or self.owns(url):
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
