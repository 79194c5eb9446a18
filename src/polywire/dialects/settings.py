"""Reporting for settings that several dialects cannot express."""

from __future__ import annotations

from ..errors import UnsupportedError
from ..types import WebSearch
from .base import Draft


def limit_search(draft: Draft, search: WebSearch, *supported: str) -> None:
    """Refuses a domain filter that would go unenforced, and reports other settings as dropped."""
    for name in search.__struct_fields__:
        if getattr(search, name) is None or name in supported:
            continue
        if name.endswith("_domains"):
            raise UnsupportedError(f"This API's web search cannot enforce `{name}`. Remove it, or use one that can.")
        draft.report("dropped_setting", name, "This API's web search has no such setting.")


def note_automatic_cache(draft: Draft) -> None:
    if draft.request.cache not in (None, True):
        message = "This API caches by itself; that cannot be timed or turned off here."
        draft.report("dropped_setting", "cache", message)
