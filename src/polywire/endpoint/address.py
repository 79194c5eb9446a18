"""Works out an endpoint's URL from its vendor's row, the options and the environment."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote, urlsplit

from msgspec import Struct

from ..errors import ConfigurationError
from ..vendors import Api, Vendor

_DEFAULT_PORTS = {"http": 80, "https": 443}


class Address(Struct, frozen=True):
    base_url: str
    prefix: str
    host: str
    query: str
    place: dict[str, str]
    """The region, project and so on that are known."""


def first_set(variables: Sequence[str | None]) -> str | None:
    return next(filter(None, (os.environ.get(name) for name in variables if name)), None)


def locate(vendor: Vendor, api: Api, version: str, options: Mapping[str, Any]) -> Address:
    found = {name: options.get(name) or first_set(env) for name, env in vendor.place_env.items()}
    place = {name: value for name, value in {**found, "version": version}.items() if value}

    def filled(template: str) -> str:
        for name in re.findall(r"{(\w+)}", template):
            if name not in place:
                sources = filter(None, [*vendor.place_env.get(name, ()), vendor.url_env])
                ways = "".join(f", or set {variable}" for variable in sources)
                raise ConfigurationError(f"{vendor.name} needs a {name}. Pass {name}={ways}.")
            # In a host name or a path, a dot or a slash could send the key elsewhere.
            if not re.fullmatch(r"([\w.-]+:)?[\w-]+" if name == "project" else r"[\w-]+", place[name], re.A):
                raise ConfigurationError(f"{place[name]!r} is not a valid {name}.")
        return template.format_map(place)

    own = vendor.regional_urls.get(place.get("region", ""), vendor.base_url)
    # Naming a resource is more specific than a variable that holds a whole address.
    from_environment = None if options.get("resource") else first_set([vendor.url_env])
    url = options.get("base_url") or from_environment or (own and filled(own))
    if not url:
        raise ConfigurationError(f"{vendor.name} needs an address. Pass a `base_url` ending in /v1.")
    base_url, host, query = _split(url)
    prefix = filled(api.prefix)
    # People also give a base URL with the start of the prefix on it, such as Anthropic's with /v1.
    for end in (len(prefix), prefix.find("/", 1)):
        if end > 0 and urlsplit(base_url).path.endswith(prefix[:end]):
            return Address(base_url[:-end], prefix, host, query, place)
    return Address(base_url, prefix, host, query, place)


def _split(url: str) -> tuple[str, str, str]:
    try:
        parts = urlsplit(url.strip())
        host = (parts.hostname or "").encode("idna").decode()
        port = "" if parts.port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{parts.port}"
        if parts.username is not None or not re.fullmatch(r"[\w.:-]+", host):
            raise ValueError
    except (ValueError, KeyError, AttributeError):
        raise ConfigurationError(
            "`base_url` must look like https://host/path, with no user name or password in it."
        ) from None
    name = f"[{host}]" if ":" in host else host
    path = quote(parts.path.rstrip("/"), safe="/%:@")
    return f"{parts.scheme}://{name}{port}{path}", host, quote(parts.query, safe="=&%")
