"""Records real traffic to a file once, and replays it in tests."""

from __future__ import annotations

import difflib
import hashlib
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import msgspec

from ..disk import read_json, write_json
from ..errors import RequestTimeoutError
from ..transports import AsyncResponse, Network, Response
from ..types.stored import Stored, from_plain, to_plain
from ..wire import jsonio
from ..wire.http import MASK, HttpRequest, redactor, secrets_in
from ..wire.watchdog import Watchdog
from .replies import Ending, HttpReply
from .transport import AsyncPlayback, Playback, seen

VERSION = 1
_KEPT_HEADERS = r"content-type|retry-after.*|x-should-retry|(x-)?request-id|x-goog-upload-.*"
_SECRET_FIELD = r'(?i)("(?:authorization\w*|(?:x-)?api[-_]?key|password|secret)": ?)"(?:[^"\\]|\\.)*"'


class _Exchange(Stored):
    request: Any
    status: int
    headers: dict[str, str]
    body: str
    then: Ending = "end"


class _File(Stored):
    format: Literal["polywire.cassette"]
    exchanges: list[_Exchange]


class Cassette:
    """A `transport=` that replays `path`. With `record=True` it calls the provider and writes it.

    Request headers are not kept, and the keys in them are removed wherever else they appear.
    """

    def __init__(self, path: str | os.PathLike[str], *, record: bool = False) -> None:
        self._path = Path(path)
        self._network = Network(None, None, None) if record else None
        self._lock = threading.Lock()
        self._exchanges: list[_Exchange] = []
        if not record:
            self._exchanges = from_plain(read_json(path), _File, VERSION, "cassette").exchanges

    def send(self, request: HttpRequest, watchdog: Watchdog) -> Response:
        if self._network is None:
            return Playback(self._recorded(request), watchdog)
        return _Tap(self._network.transport.send(request, watchdog), request, self._keep)

    async def asend(self, request: HttpRequest, watchdog: Watchdog) -> AsyncResponse:
        if self._network is None:
            return AsyncPlayback(self._recorded(request), watchdog)
        response = await self._network.async_transport.asend(request, watchdog)
        return _AsyncTap(response, request, self._keep)

    def _recorded(self, request: HttpRequest) -> HttpReply:
        wanted = _described(request)
        with self._lock:
            for position, one in enumerate(self._exchanges):
                if one.request == wanted:
                    del self._exchanges[position]
                    return HttpReply(one.body.encode(), one.status, one.headers, one.then)
            differences = [_difference(one.request, wanted) for one in self._exchanges]
        # Not a PolywireError, which the code under test might handle.
        closest = min(differences, key=len, default="Every recorded request has been used.")
        raise AssertionError(f"This request is not in {self._path}. Record it again.\n{closest}")

    def _keep(self, exchange: _Exchange) -> None:
        with self._lock:
            self._exchanges.append(exchange)
            self._path.parent.mkdir(parents=True, exist_ok=True)
            file = _File("polywire.cassette", self._exchanges)
            write_json(self._path, to_plain(file, VERSION, "cassette"))


class _Recording:
    def __init__(self, response: Any, request: HttpRequest, keep: Callable[[_Exchange], None]) -> None:
        self._response, self._request, self._keep = response, request, keep
        self.status: int = response.status
        self.headers: Mapping[str, str] = response.headers
        self._body = bytearray()
        self._then: Ending = "close"

    @contextmanager
    def _reading(self) -> Iterator[Callable[[bytes], bytes]]:
        def note(chunk: bytes) -> bytes:
            self._body += chunk
            self._then = "close" if chunk else "end"
            return chunk

        try:
            yield note
        except RequestTimeoutError:
            self._then = "stall"
            raise

    def close(self) -> None:
        self._response.close()
        clean = _cleaner(self._request)
        headers = {n: clean(v) for n, v in self.headers.items() if re.fullmatch(_KEPT_HEADERS, n)}
        body = clean(self._body.decode(errors="replace"))
        self._keep(_Exchange(_described(self._request), self.status, headers, body, self._then))


class _Tap(_Recording):
    def read(self) -> bytes:
        with self._reading() as note:
            return note(self._response.read())


class _AsyncTap(_Recording):
    async def read(self) -> bytes:
        with self._reading() as note:
            return note(await self._response.read())


def _cleaner(request: HttpRequest) -> Callable[[str], str]:
    redact = redactor(secrets_in(request.headers))
    return lambda text: re.sub(_SECRET_FIELD, rf'\1"{MASK}"', redact(text))


def _described(request: HttpRequest) -> Any:
    """What must be the same for a request to match. The host is left out, as ports vary."""
    sent, clean = seen(request), _cleaner(request)
    content_type = request.headers.get("content-type", "")
    if content_type == "application/json":
        body = jsonio.loads(clean(sent.data.decode()))
    else:
        data = sent.data.replace(content_type.partition("boundary=")[2].encode(), b"")
        body = f"sha256:{hashlib.sha256(data).hexdigest()}"
    return {"method": sent.method, "path": clean(sent.path), "body": body}


def _difference(recorded: Any, sent: Any) -> str:
    old, new = (msgspec.json.format(jsonio.dumps(one)).decode().split("\n") for one in (recorded, sent))
    lines = difflib.unified_diff(old, new, "recorded", "sent", n=2, lineterm="")
    return "\n".join(line[:200] for line in lines)
