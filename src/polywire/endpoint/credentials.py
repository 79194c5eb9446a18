"""How requests prove who sends them: a key, a function that gives one, or a cloud's credentials."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

from msgspec import Struct

from ..errors import ConfigurationError, missing_extra
from ..vendors import Api, Vendor
from ..wire.http import HttpRequest, checked_headers
from .address import Address, first_set

_Sign = Callable[[HttpRequest], Mapping[str, str]]


class Signer(Struct, frozen=True):
    """Credentials that are fetched for each attempt, because they expire."""

    obtain: Callable[[HttpRequest], Any]
    """May block or be async, so a driver runs it."""
    headers_from: Callable[[Any], Mapping[str, str]]


def authorization(
    vendor: Vendor, api: Api, address: Address, options: Mapping[str, Any], has_own_header: bool
) -> tuple[dict[str, str], Signer | None]:
    """The fixed headers, or else the signer."""
    key: Any = options.get("api_key")
    credentials = options.get("credentials")
    if credentials is not None and (key or not vendor.cloud):
        raise ConfigurationError("`credentials` is for azure, vertex and bedrock, in place of a key.")
    if callable(key):
        header = "authorization" if vendor.cloud else api.key_header
        return {}, Signer(lambda request: options["api_key"](), partial(_key_headers, vendor, header))
    if key is None and credentials is None:
        key = first_set(vendor.key_env)
        if key is None and (token := first_set([vendor.token_env])):
            return _key_headers(vendor, "authorization", token), None
    if key:
        return _key_headers(vendor, api.key_header, key), None
    if credentials is None and (has_own_header or not vendor.needs_key):
        return {}, None
    variables = " or ".join(vendor.key_env)
    fix = f"Set {variables}, or pass api_key=." if variables else "Pass api_key=."
    if not vendor.cloud:
        raise ConfigurationError(f"There is no key for {vendor.name}. {fix}")
    return {}, _cloud_signer(vendor.cloud, credentials, address, "" if credentials else f"There is no key. {fix} ")


def _key_headers(vendor: Vendor, header: str, key: object) -> dict[str, str]:
    if not (isinstance(key, str) and re.fullmatch(r"[\x21-\x7e]+", key.strip())):
        raise ConfigurationError(
            f"The key for {vendor.name} is empty or holds spaces, line breaks or non-ASCII characters. Copy it again."
        )
    return {header: f"Bearer {key.strip()}" if header == "authorization" else key.strip()}


def _cloud_signer(cloud: str, credentials: Any, address: Address, no_key: str) -> Signer:
    extra, module, make = _CLOUDS[cloud]
    if not (find_spec(module.partition(".")[0]) and find_spec(module)):
        raise missing_extra(extra, f"{no_key}Signing in with cloud credentials")
    if cloud == "aws" and "region" not in address.place:
        raise ConfigurationError("Signing needs a region. Pass region=, or set AWS_REGION.")
    # Looking for credentials can take seconds, so it waits for the first request's own thread.
    signing, lock = cache(partial(make, credentials, address)), threading.Lock()

    def obtain(request: HttpRequest) -> Mapping[str, str]:
        with lock:
            return signing()(request)

    return Signer(obtain, checked_headers)


def _azure(credentials: Any, address: Address) -> _Sign:
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    source = credentials or DefaultAzureCredential()
    token = get_bearer_token_provider(source, "https://ai.azure.com/.default")
    return lambda request: {"authorization": f"Bearer {token()}"}


def _google(credentials: Any, address: Address) -> _Sign:
    import google.auth
    from google.auth.credentials import with_scopes_if_required
    from google.auth.transport.requests import Request

    scopes = ["https://www.googleapis.com/auth/cloud-platform"]
    source = with_scopes_if_required(credentials or google.auth.default(scopes)[0], scopes)
    refresher = Request()

    def sign(request: HttpRequest) -> Mapping[str, str]:
        headers: dict[str, str] = {}
        source.before_request(refresher, request.method, request.url, headers)
        return headers

    return sign


def _aws(credentials: Any, address: Address) -> _Sign:
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.session import Session

    source = credentials or Session()
    if hasattr(source, "get_credentials"):
        source = source.get_credentials()
    if source is None:
        raise LookupError("no AWS credentials were found")

    def sign(request: HttpRequest) -> Mapping[str, str]:
        signed = AWSRequest(request.method, request.url, data=request.body)
        signer = SigV4Auth(source.get_frozen_credentials(), "bedrock-mantle", address.place["region"])
        signer.add_auth(signed)
        return dict(signed.headers)

    return sign


_CLOUDS = {
    "azure": ("azure", "azure.identity", _azure),
    "google": ("vertex", "google.auth", _google),
    "aws": ("bedrock", "botocore", _aws),
}
