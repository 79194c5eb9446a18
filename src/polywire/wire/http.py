"""An HTTP request as a value, and the rules that keep users' text from changing its shape."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Protocol
from urllib.parse import quote

from msgspec import Struct

from ..errors import InvalidRequestError

MASK = "***"
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t\x20-\x7e]*")
_SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie|password|signature")
_FRAMING_HEADERS = ("content-length", "transfer-encoding")


class StreamedBody(Protocol):
    """A body that is read piece by piece, and from the start again on a retry."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[bytes]: ...


class HttpRequest(Struct):
    """What a transport sends. Header names are in lower case."""

    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes | StreamedBody | None = None

    def __repr__(self) -> str:
        return f"HttpRequest({self.method} {self.url}, headers={masked(self.headers)})"


def checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    checked = {}
    for name, value in headers.items():
        if not (isinstance(name, str) and _HEADER_NAME.fullmatch(name)):
            raise InvalidRequestError("A header name may hold only letters, digits and dashes.")
        if not (isinstance(value, str) and _HEADER_VALUE.fullmatch(value.strip())):
            raise InvalidRequestError(f"The {name} header must be one line of printable ASCII.")
        if name.lower() in _FRAMING_HEADERS:
            raise InvalidRequestError(f"The {name} header is set by the transport. Leave it out.")
        checked[name.lower()] = value.strip()
    return checked


def masked(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: MASK if _SECRET_HEADER.search(name) else v for name, v in headers.items()}


def secrets_in(headers: Mapping[str, str]) -> list[str]:
    """The credentials among `headers`, without a scheme such as `Bearer`."""
    values = (value for name, value in headers.items() if _SECRET_HEADER.search(name))
    return [re.sub(r"^(Bearer|Basic) ", "", value) for value in values if value]


def redactor(secrets: Sequence[str]) -> Callable[[str], str]:
    # A short key, as local servers use, must not blank out parts of ordinary words.
    patterns = [re.escape(s) if len(s) >= 8 else rf"\b{re.escape(s)}\b" for s in secrets]
    return partial(re.compile("|".join(patterns)).sub, MASK) if patterns else str


def path_segment(text: str) -> str:
    """`text` as exactly one segment of a URL's path."""
    if not isinstance(text, str) or not text.strip("."):
        raise InvalidRequestError(f"{text!r} is not a usable name or id.")
    return quote(text, safe="@", errors="replace")


def origin_of(url: str) -> str:
    return "/".join(url.split("/", 3)[:3])
