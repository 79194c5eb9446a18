"""Splits a byte stream into the payloads of its server-sent events.

Beyond the standard, text outside any field is a payload too: Gemini sends errors as bare JSON, and
an HTML page must fail rather than read as an empty stream.
"""

from __future__ import annotations

import re

from ..errors import ResponseTooLargeError
from . import jsonio

KEEP_ALIVE_NAMES = frozenset({"ping", "keepalive", "keep_alive", "keep-alive", "heartbeat"})
_BOM = b"\xef\xbb\xbf"
# An unknown field is legal, but one that holds an object is a damaged `data` line.
_IGNORED_LINE = re.compile(rb":|(id|retry)(:|$)|[\w-]+:(?! ?\{)")
_EVENT_LINE = re.compile(rb"event: ?([\w.]+)\n")
_MAX_PLAIN_HEADS = 64


class EventSplitter:
    __slots__ = ("_after_cr", "_limit", "_pending", "_plain_heads")

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._pending = bytearray()
        self._after_cr = False
        # What has stood before `data: ` and proved to need no attention.
        self._plain_heads = {b""}

    def feed(self, chunk: bytes) -> list[bytes]:
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
            self._after_cr = False
        if 13 in chunk:
            self._after_cr = chunk[-1] == 13
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        pending = self._pending
        may_be_too_large = len(pending) + len(chunk) > self._limit
        if pending and pending[-1] == 10:  # It may be the first half of a blank line.
            del pending[-1]
            chunk = b"\n" + chunk
        blocks = chunk.split(b"\n\n")
        rest = blocks.pop()
        if pending and blocks:
            blocks[0] = b"".join((pending, blocks[0]))
            pending.clear()
        pending += rest
        if may_be_too_large:
            self._check(max(map(len, [pending, *blocks])))
        payloads = []
        plain_heads = self._plain_heads
        for block in blocks:
            head, _, data = block.partition(b"data: ")
            if data and (head in plain_heads or self._learn(head)) and 10 not in data and not data.isspace():
                payloads.append(data)
            else:
                payloads += self._read(block)
        return payloads

    @property
    def has_pending(self) -> bool:
        """Whether part of an event has come, other than comments and blank lines."""
        return bool(re.search(rb"(?m)^[^:\n]", self._pending))

    def ends_whole(self) -> bool:
        """Whether the last event lacks only the blank line after it, rather than being cut."""
        last = bytes(self._pending)
        try:
            # A lone `event: error` line is a cut, which `_read` would make into an error.
            payloads = self._read(re.sub(rb"(?m)^event:.*", b"", last))
            return all(p == b"[DONE]" or jsonio.loads(p) for p in payloads) and bool(payloads)
        except ValueError:
            return False

    def _check(self, size: int) -> None:
        if size > self._limit:
            self._pending.clear()
            raise ResponseTooLargeError(
                f"One event is over {self._limit:,} bytes. Raise `max_event_bytes` to allow it."
            )

    def _learn(self, head: bytes) -> bool:
        """Whether `head` only names an ordinary event."""
        line = _EVENT_LINE.fullmatch(head)
        is_plain = line is not None and line[1].decode() not in {"error", *KEEP_ALIVE_NAMES}
        if is_plain and len(self._plain_heads) < _MAX_PLAIN_HEADS:
            self._plain_heads.add(head)
        return is_plain

    def _read(self, block: bytes) -> list[bytes]:
        name, data, stray = b"", [], []
        for line in block.removeprefix(_BOM).split(b"\n"):
            field, _, value = line.partition(b":")
            if field == b"data":
                data.append(value.removeprefix(b" "))
            elif field == b"event":
                name = value.strip()
            elif line.strip() and not _IGNORED_LINE.match(line):
                stray.append(line)
        payload = b"\n".join(data)
        if name.decode("latin-1") in KEEP_ALIVE_NAMES:
            payload = b""
        elif name == b"error":
            payload = _as_error(payload)
        return [text for text in (payload, b"\n".join(stray)) if text.strip()]


def _as_error(payload: bytes) -> bytes:
    """Makes the payload say what only the event's name did."""
    body = jsonio.object_in(payload)
    if body and body.get("error"):
        return payload
    return jsonio.dumps({"error": body or payload.decode(errors="replace") or "no details"})
