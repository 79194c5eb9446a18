"""The JSON-safe wrapper in which a native turn travels inside a portable message."""

from __future__ import annotations

from collections.abc import Sequence
from zlib import crc32

import msgspec

from ..types import Json, Message, ToolCall

VERSION = 1
# Sorted, because a database may hand keys back in another order.
_canonical = msgspec.json.Encoder(order="sorted").encode


def wrap(blocks: list[Json], text: str, calls: Sequence[ToolCall], **origin: object) -> Json:
    return {"version": VERSION, **origin, "digest": _digest(text, calls), "blocks": blocks}


def is_from(envelope: object, issuer: str, api: str) -> bool:
    return (
        isinstance(envelope, dict)
        and envelope.get("issuer") == issuer
        and envelope.get("api") == api
        and envelope.get("version") == VERSION
    )


def is_unedited(message: Message, envelope: Json) -> bool:
    try:
        return envelope.get("digest") == _digest(message.text, message.tool_calls)
    except (TypeError, ValueError):
        return False  # What a provider sent always encodes.


def _digest(text: str, calls: Sequence[ToolCall]) -> int:
    return crc32(_canonical([text, [(call.id, call.name, call.arguments) for call in calls]]))
