"""Values from JSON that is still arriving."""

from __future__ import annotations

from typing import Any


class PartialJSON:
    """Reads unfinished JSON, such as a tool call's deltas. For display only.

    A long text is read again only once it has grown by a sixteenth, which keeps the cost linear.
    """

    def __init__(self) -> None:
        self.value: Any = None
        """The latest reading, or None before the first."""
        self._text = bytearray()
        self._next_reading = 0

    def feed(self, fragment: str) -> bool:
        """Adds a fragment, and says whether `value` has changed."""
        self._text += fragment.encode(errors="replace")
        size = len(self._text)
        if size < self._next_reading:
            return False
        self._next_reading = size + (size // 16 if size > 1024 else 0)
        from jiter import from_json

        try:
            value = from_json(bytes(self._text), partial_mode="trailing-strings")
        except ValueError:
            return False
        changed, self.value = value != self.value, value
        return bool(changed)
