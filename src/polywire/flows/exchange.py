"""One HTTP request and the reading of its response. A driver moves the bytes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..dialects.decoder import StreamDecoder
from ..endpoint import Endpoint
from ..errors import ConnectionFailedError, PolywireError, ResponseTooLargeError, StreamInterruptedError
from ..types import ReasoningDelta, StreamEvent, TextDelta, ToolCallDelta
from ..wire import failures, jsonio
from ..wire.http import HttpRequest
from ..wire.sse import EventSplitter
from ..wire.watchdog import Watchdog

if TYPE_CHECKING:
    from .call import Call

_MAX_ERROR_BYTES = 2**20
# How long to wait, after a stream's last frame, for the end that lets its connection be reused.
_LINGER_SECONDS = 0.2


class Exchange:
    """Collects a whole body. The driver calls `begin`, `feed` until `stopped`, then `end`."""

    is_stream = False
    status = 0
    accepted = False
    stopped = False
    failure: PolywireError | None = None
    _size = 0

    def __init__(self, endpoint: Endpoint, request: HttpRequest, call: Call) -> None:
        self.endpoint = endpoint
        self.request = request
        self.watchdog = call.watchdog = Watchdog(endpoint.timeout(stream=self.is_stream), call.deadline)
        self.headers: Mapping[str, str] = {}
        self.limit = endpoint.max_response_bytes
        self._body = bytearray()

    @property
    def body(self) -> bytes:
        return bytes(self._body)

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.status, self.headers, self.accepted = status, headers, 200 <= status < 300
        if not self.accepted:
            self.limit = _MAX_ERROR_BYTES

    def feed(self, chunk: bytes) -> Sequence[StreamEvent]:
        self._size += len(chunk)
        if self._size > self.limit:
            self._stop_too_large()
        else:
            self._body += chunk
            # Some hosts keep a slow reply alive with blank lines.
            if not chunk.isspace():
                self.watchdog.progress()
        return ()

    def end(self, broken: PolywireError | None) -> Sequence[StreamEvent]:
        """`broken` is the transport's error, if the body did not end cleanly."""
        if self.status and not self.accepted:
            self.failure = failures.from_response(self.status, self.body)
            failures.apply_hints(self.failure, self.headers)
        else:
            self.failure = self.failure or broken
        return ()

    def json(self) -> Any:
        payload = jsonio.loads(self.body)
        failed = payload[0] if isinstance(payload, list) and payload else payload
        if failed.get("error") or "error" in (failed.get("type"), failed.get("object")):
            raise failures.from_payload(payload)
        return payload

    def _stop_too_large(self) -> None:
        self.stopped = True
        self.failure = ResponseTooLargeError(
            f"The reply is over {self.limit:,} bytes. Raise `max_response_bytes` to allow it."
        )


class StreamExchange(Exchange):
    """Decodes events as they come. A resumed stream takes over the decoder and `delivered`."""

    is_stream = True

    def __init__(
        self, endpoint: Endpoint, request: HttpRequest, call: Call, resumes: StreamExchange | None = None
    ) -> None:
        super().__init__(endpoint, request, call)
        self.decoder: StreamDecoder = resumes.decoder if resumes else endpoint.dialect.decoder()
        self.delivered: list[StreamEvent] = resumes.delivered if resumes else []
        self._held_halves: dict[object, str] = resumes._held_halves if resumes else {}
        self._splitter = EventSplitter(endpoint.max_event_bytes)

    def feed(self, chunk: bytes) -> Sequence[StreamEvent]:
        decoder = self.decoder
        if self.status >= 300:
            return super().feed(chunk)
        if decoder.complete:
            return ()
        self._size += len(chunk)
        payload = b""
        try:
            for payload in self._splitter.feed(chunk):
                if decoder.feed(payload):
                    self.watchdog.expires = 0.0
                if decoder.complete:
                    self.watchdog.timeout = _LINGER_SECONDS
                    break
        except PolywireError as error:
            self.stopped, self.failure = True, error
        except jsonio.SHAPE_ERRORS as error:
            self.stopped, self.failure = True, failures.malformed(error, payload)
        if self._size > self.limit:
            self._stop_too_large()
        # Events that came before a failure in the same read are still delivered.
        events = decoder.events
        if events:
            decoder.events = []
            if decoder.saw_surrogates:
                events = self._with_whole_characters(events)
            self.delivered += events
        return events

    def end(self, broken: PolywireError | None) -> Sequence[StreamEvent]:
        if not self.accepted or self.failure:
            return super().end(broken)
        events: Sequence[StreamEvent] = ()
        cleanly = broken is None
        if not self.decoder.complete:
            events = self.feed(b"\n\n") if self._splitter.ends_whole() else ()
            cleanly = cleanly and not self._splitter.has_pending
        if not self.failure and not self.decoder.may_end(cleanly=cleanly):
            self.failure = self._interruption(broken)
        return events

    def _interruption(self, broken: PolywireError | None) -> PolywireError:
        if broken and not isinstance(broken, ConnectionFailedError):
            return broken
        if not broken and "html" in self.headers.get("content-type", ""):
            return failures.malformed("it is an HTML page")
        return StreamInterruptedError(
            f"The stream ended before the answer was complete. {broken or 'The server closed it.'}"
        )

    def _with_whole_characters(self, events: list[StreamEvent]) -> list[StreamEvent]:
        """Holds back the first half of a surrogate pair until its second half comes."""
        kept: list[StreamEvent] = []
        for event in events:
            if isinstance(event, TextDelta | ReasoningDelta | ToolCallDelta):
                key = getattr(event, "id", type(event))
                text = self._held_halves.pop(key, "") + event.text
                if "\ud800" <= text[-1:] <= "\udbff":
                    text, self._held_halves[key] = text[:-1], text[-1]
                if not text:
                    continue
                event.text = jsonio.mend(text)
            kept.append(event)
        return kept
