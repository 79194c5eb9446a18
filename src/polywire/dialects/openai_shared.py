"""Spellings that Responses and Chat Completions have in common."""

from __future__ import annotations

from binascii import b2a_base64
from collections.abc import Sequence
from typing import Any

from msgspec import Raw

from ..types import Citation, Json, Media, Message, Part
from .base import Draft

TOOL_ERROR = "[TOOL ERROR]"
_TICKS_PER_DOLLAR = 1e10


def url_of(media: Media) -> str | Raw:
    if media.url:
        return media.url
    encoded = b2a_base64(media.data, newline=False)
    return Raw(b'"data:%b;base64,%b"' % (media.media_type.encode(), encoded))


def flagged(result: Message, draft: Draft) -> str | Sequence[Part]:
    """A failed tool result's content, with the flag that these APIs have no field for."""
    draft.report("approximated", "is_error", f"There is no such field; {TOOL_ERROR} leads the text.")
    if isinstance(result.content, str):
        return f"{TOOL_ERROR} {result.content}"
    return [TOOL_ERROR, *result.content]


def url_citations(annotations: Sequence[Json] | None, offset: int) -> list[Citation]:
    found = []
    for annotation in annotations or ():
        if annotation.get("type") == "url_citation":
            source = annotation.get("url_citation") or annotation
            start, end = source.get("start_index") or 0, source.get("end_index")
            span = (offset + start, offset + end) if end else (None, None)
            found.append(Citation(source["url"], source.get("title"), *span))
    return found


def reported_cost(usage: Any) -> float | None:
    if isinstance(ticks := usage.get("cost_in_usd_ticks"), int):
        return ticks / _TICKS_PER_DOLLAR
    cost = usage.get("cost")
    # With a key of the user's own, OpenRouter's figure is only its fee.
    return float(cost) if isinstance(cost, (int, float)) and not usage.get("is_byok") else None
