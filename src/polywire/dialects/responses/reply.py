from __future__ import annotations

from ...types import Citation, Json, StopReason, Usage
from ...wire import failures
from ..base import Reading, WireCall, count
from ..openai_shared import reported_cost, url_citations

_STOPS: dict[str | None, StopReason] = {
    "completed": "end",
    "max_output_tokens": "max_tokens",
    "content_filter": "refusal",
    "incomplete": "incomplete",
    "cancelled": "incomplete",
    "queued": "incomplete",
    "in_progress": "incomplete",
}
# A turn that ends in one of these waits for the client, though not for a function's result.
_CLIENT_ACTIONS = {
    *("computer_call", "local_shell_call", "shell_call", "apply_patch_call"),
    *("mcp_approval_request", "custom_tool_call"),
}


def read(response: Json) -> Reading:
    if response.get("status") == "failed":
        raise failures.from_payload({"error": response.get("error") or "The response failed."})
    items = response["output"]
    text, reasoning, calls, refused = "", [], [], False
    citations: list[Citation] = []
    for item in items:
        kind = item.get("type")
        if kind == "message":
            for part in item["content"]:
                if part.get("type") == "output_text":
                    citations += url_citations(part.get("annotations"), len(text))
                    text += part["text"]
                elif part.get("type") == "refusal":
                    text += part["refusal"]
                    refused = True
        elif kind == "reasoning":
            parts = [*(item.get("summary") or ()), *(item.get("content") or ())]
            reasoning += [part.get("text") or "" for part in parts]
        elif kind == "function_call":
            cut = item.get("status") == "incomplete"
            calls.append(WireCall(item.get("call_id"), item["name"], item.get("arguments"), cut=cut))

    reason = (response.get("incomplete_details") or {}).get("reason") or response.get("status")
    stop = _STOPS.get(reason, "other")
    if stop == "end" and refused:
        stop = "refusal"
    elif stop == "end" and not calls and items and items[-1].get("type") in _CLIENT_ACTIONS:
        stop = "other"
    usage = response.get("usage") or {}
    return Reading(
        text=text,
        reasoning="".join(reasoning),
        calls=calls,
        stop=stop,
        native_stop=reason,
        usage=Usage(
            count(usage, "input_tokens"),
            count(usage, "output_tokens"),
            count(usage.get("input_tokens_details"), "cached_tokens"),
            count(usage.get("input_tokens_details"), "cache_write_tokens"),
            count(usage.get("output_tokens_details"), "reasoning_tokens"),
        ),
        id=response.get("id"),
        model=response.get("model"),
        blocks=items,
        opaque=any(item.get("type") not in ("message", "function_call") for item in items),
        citations=citations,
        cost=reported_cost(usage),
    )
