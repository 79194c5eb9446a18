"""The stored form of a message. Changing it needs a new `VERSION` and a migration."""

from __future__ import annotations

from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from ..errors import FileError, StorageError
from .media import Document, FileRef, Image, Part
from .messages import Json, Message, Role, ToolCall

VERSION = 1
T = TypeVar("T")


class Stored(Struct, omit_defaults=True, forbid_unknown_fields=True):
    pass


class _Text(Stored, tag="text"):
    text: str


class _Image(Stored, tag="image"):
    name: str
    media_type: str
    url: str | None = None
    data: bytes = b""


class _Document(_Image, tag="document"):
    pass


class _File(Stored, tag="file"):
    file: FileRef


class StoredMessage(Stored, gc=False):
    role: Role
    content: str | list[_Text | _Image | _Document | _File]
    tool_calls: list[ToolCall] = []
    tool_call_id: str | None = None
    tool_name: str | None = None
    is_error: bool = False
    file_ids: list[str | FileRef] = []
    raw_content: Json | None = None

    @classmethod
    def of(cls, message: Message) -> StoredMessage:
        content = message.content
        return cls(
            message.role,
            content if isinstance(content, str) else [_stored(part) for part in content],
            list(message.tool_calls),
            message.tool_call_id,
            message.tool_name,
            message.is_error,
            list(message.file_ids),
            message.raw_content,
        )

    def message(self) -> Message:
        content = self.content
        return Message(
            self.role,
            content if isinstance(content, str) else [_live(part) for part in content],
            self.tool_calls,
            self.tool_call_id,
            self.tool_name,
            self.is_error,
            self.file_ids,
            self.raw_content,
        )


def to_plain(stored: Stored, version: int, what: str) -> Json:
    return {"version": version, **loadable(stored, what)}


def loadable(stored: Stored, what: str) -> Json:
    try:
        plain: Json = msgspec.to_builtins(stored)
        # What would not load again must fail now, while the original still exists.
        msgspec.convert(plain, type(stored))
    except (TypeError, ValueError, RecursionError) as error:
        raise StorageError(f"This {what} cannot be stored: {error}.") from None
    return plain


def from_plain(plain: Any, kind: type[T], version: int, what: str) -> T:
    found = plain.get("version") if isinstance(plain, dict) else None
    if type(found) is int and found > version:
        raise StorageError(f"This {what} has format version {found}. Upgrade polywire to read it.")
    if found != version:
        raise StorageError(f"This is not a polywire {what}: it has no format version.")
    try:
        return msgspec.convert({key: plain[key] for key in plain if key != "version"}, kind)
    except (TypeError, ValueError, RecursionError) as error:
        raise StorageError(f"This {what} is damaged: {error}.") from None


def _stored(part: Part) -> _Text | _Image | _Document | _File:
    if isinstance(part, str):
        return _Text(part)
    if isinstance(part, FileRef):
        return _File(part)
    kind = _Image if isinstance(part, Image) else _Document
    return kind(part.name, part.media_type, part.url, part.data)


def _live(part: _Text | _Image | _Document | _File) -> Part:
    if isinstance(part, _Text):
        return part.text
    if isinstance(part, _File):
        return part.file
    kind = Document if isinstance(part, _Document) else Image
    try:
        return kind.from_content(part.url or part.data, part.media_type, part.name)
    except FileError as error:
        raise StorageError(f"A stored attachment is damaged: {error}") from None
