from __future__ import annotations

from functools import reduce
from operator import add

from ...types import Citation, Json, StopReason, Usage
from ..base import Reading, WireCall, added, count

_STOPS: dict[str | None, StopReason] = {
    "end_turn": "end",
    "tool_use": "end",
    "max_tokens": "max_tokens",
    "model_context_window_exceeded": "max_tokens",
    "stop_sequence": "stop_sequence",
    "refusal": "refusal",
    "pause_turn": "pause",
}
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")


def read(response: Json) -> Reading:
    text, reasoning, calls, citations, blocks = "", "", [], [], []
    for block in response["content"]:
        kind = block["type"]
        if kind == "text":
            start = len(text)
            text += block["text"]
            for source in block.get("citations") or ():
                if source.get("url"):
                    citations.append(Citation(source["url"], source.get("title"), start, len(text)))
            if not block["text"].strip():
                continue  # The API refuses its own blank blocks.
        elif kind == "thinking":
            reasoning += block.get("thinking") or ""
        elif kind == "tool_use":
            cut = block.get("unfinished", False)
            calls.append(WireCall(block.get("id"), block["name"], block.get("input"), cut=cut))
        blocks.append(block)

    reason = response.get("stop_reason")
    stop = _STOPS.get(reason, "other")
    if stop == "end" and response.get("stop_sequence") and not calls:
        stop = "stop_sequence"  # llama.cpp calls it `end_turn`.
    elif reason == "tool_use" and not calls:
        stop = "other"
    elif stop in ("max_tokens", "refusal") and blocks and blocks[-1]["type"] in _SERVER_CALLS:
        blocks.pop()  # It never ran, and is refused without its result.
    return Reading(
        text=text,
        reasoning=reasoning,
        calls=calls,
        stop=stop,
        native_stop=reason,
        usage=_usage(response.get("usage") or {}),
        id=response.get("id"),
        model=response.get("model"),
        blocks=blocks,
        opaque=any(block["type"] not in ("text", "tool_use") for block in blocks),
        citations=citations,
    )


def _usage(usage: Json) -> Usage:
    # The top level leaves out compaction and advisor passes, which are billed too.
    total = reduce(add, map(_pass_usage, usage.get("iterations") or [usage]))
    total.reasoning = count(usage.get("output_tokens_details"), "thinking_tokens")
    return total


def _pass_usage(usage: Json) -> Usage:
    cached, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    return Usage(
        added(count(usage, "input_tokens"), cached, written),
        count(usage, "output_tokens"),
        cached,
        written,
        cache_write_1h=count(usage.get("cache_creation"), "ephemeral_1h_input_tokens") or None,
    )
