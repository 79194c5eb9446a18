"""What the stream decoders share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any
from zlib import crc32

from ..types import Json, StreamEvent, ToolCallStart
from ..wire import failures, jsonio

MADE_UP_PREFIX = "pw_"


def made_up_id(response_id: object, position: int, name: str) -> str:
    """An id for a call that has none, the same whether the reply was streamed or not."""
    seed = f"{response_id or ''}/{name}".encode(errors="replace")
    return f"{MADE_UP_PREFIX}{crc32(seed):08x}_{position}"


class StreamDecoder(ABC):
    """Turns payloads into events, and rebuilds the response that a plain call would have given.

    `handle` reads every frame. `feed` may shortcut the commonest ones through a typed decoder.
    Both return whether the frame was progress, which a keep-alive is not.
    """

    def __init__(self) -> None:
        self.events: list[StreamEvent] = []
        self.complete = False
        """The provider's last frame has come."""
        self.saw_surrogates = False
        self._calls_started = 0

    @abstractmethod
    def feed(self, data: bytes) -> bool: ...

    @abstractmethod
    def handle(self, frame: Json) -> bool: ...

    @abstractmethod
    def response(self) -> Json:
        """The native response so far."""

    def may_end(self, *, cleanly: bool) -> bool:
        """Whether the answer is whole if the connection ends now."""
        return self.complete

    def resume_path(self, extensions: Mapping[str, Any]) -> str | None:
        """Where a GET picks this stream up after its last frame, if the provider can."""
        return None

    def feed_slowly(self, data: bytes) -> bool:
        try:
            frame = jsonio.decode(data)
        except ValueError:
            if data.strip() == b"[DONE]":
                return self.handle_done()
            # A delta may end between the halves of a surrogate pair.
            frame = jsonio.loads_keeping_surrogates(data)
            self.saw_surrogates = True
        if isinstance(frame, list) and len(frame) == 1:
            frame = frame[0]
        if frame.get("error"):
            raise failures.from_payload(frame)
        known = len(self.events)
        try:
            return self.handle(frame)
        finally:
            if not all(isinstance(getattr(event, "text", ""), str) for event in self.events[known:]):
                del self.events[known:]
                raise TypeError("a delta is not text")

    def start_call(self, call_id: object, name: object, response_id: object) -> str:
        """Announces a call, and gives the id that its events go by."""
        if not (isinstance(name, str) and isinstance(call_id or "", str)):
            raise TypeError("a call's name or id is not text")
        event = ToolCallStart(str(call_id or made_up_id(response_id, self._calls_started, name)), name)
        self._calls_started += 1
        self.events.append(event)
        return event.id

    def handle_done(self) -> bool:
        return False


class Pieces(dict[str, list[str]]):
    """The fragments of one block's string fields. Joining them once keeps the work linear."""

    def __missing__(self, field: str) -> list[str]:
        pieces = self[field] = []
        return pieces

    def applied_to(self, block: Json) -> Json:
        return block | {name: (block.get(name) or "") + "".join(p) for name, p in self.items()}


def parsed_arguments(text: str) -> Any:
    """The object, or else the text, for `read` to find broken."""
    parsed = jsonio.object_in(text)
    return parsed if parsed is not None else text if text.strip() else {}
