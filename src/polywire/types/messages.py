"""The turns of a conversation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from .media import FileRef, Part

Json = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]


class ToolCall(Struct, omit_defaults=True):
    """A model's request to run a tool."""

    id: str
    """Made up when the wire has none."""
    name: str
    arguments: Json = {}
    thought_signature: str | None = None
    """Gemini's signature on the call."""
    raw_arguments: str | None = None
    """Imported arguments that were not a JSON object. They are kept here and never sent."""


class Message(Struct):
    """One turn. Give the fields after `content` by keyword."""

    role: Role
    content: str | Sequence[Part] = ""
    tool_calls: Sequence[ToolCall] = []
    tool_call_id: str | None = None
    """For a tool result: the call that it answers."""
    tool_name: str | None = None
    """For a tool result. Found from the history when left out."""
    is_error: bool = False
    file_ids: Sequence[str | FileRef] = []
    raw_content: Json | None = None
    """The turn as its maker sent it. Only the maker gets it back, and only while it is unedited."""

    def __post_init__(self) -> None:
        # Other libraries write None for what is absent.
        if self.content is None:
            self.content = ""
        if self.tool_calls is None:
            self.tool_calls = []
        if self.file_ids is None:
            self.file_ids = []

    def to_dict(self) -> Json:
        """The message as versioned, JSON-safe data that loses nothing."""
        from . import stored

        return stored.to_plain(stored.StoredMessage.of(self), stored.VERSION, "message")

    @staticmethod
    def from_dict(data: Json) -> Message:
        from . import stored

        return stored.from_plain(data, stored.StoredMessage, stored.VERSION, "message").message()

    @property
    def parts(self) -> Sequence[Part]:
        """`content` as a list."""
        return (self.content,) if isinstance(self.content, str) else self.content

    @property
    def text(self) -> str:
        """The text of `content`, without media."""
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part for part in self.content if isinstance(part, str))
