from __future__ import annotations

from ...types import Citation, Json, StopReason, Usage
from ...wire import failures
from ..base import Reading, WireCall, added, char_offset, count

_STOPS: dict[str | None, StopReason] = {
    "completed": "end",
    "requires_action": "end",
    "requires_continuation": "pause",
    # This is all that the API says on reaching `max_output_tokens`.
    "incomplete": "max_tokens",
    "budget_exceeded": "max_tokens",
    "cancelled": "incomplete",
    "queued": "incomplete",
    "in_progress": "incomplete",
}


def continuation(response: Json) -> Json | None:
    token = response.get("continuation_token")
    return {"continuation_token": token} if token else None


def read(response: Json) -> Reading:
    status = response["status"]
    if status == "failed":
        errors = response.get("errors") or [response.get("error") or "The interaction failed."]
        raise failures.from_payload({"error": errors[0]})
    steps = response.get("steps") or []
    text, reasoning, calls, citations = "", "", [], []
    for step in steps:
        kind = step["type"]
        if kind == "model_output":
            for content in step.get("content") or ():
                if content.get("type") == "text":
                    citations += _citations(content, len(text))
                    text += content.get("text", "")
        elif kind == "thought":
            reasoning += "".join(part.get("text", "") for part in step.get("summary") or ())
        elif kind == "function_call":
            cut = step.get("unfinished", False)
            calls.append(WireCall(step.get("id"), step["name"], step.get("arguments"), cut=cut))

    usage = response.get("usage")
    return Reading(
        text=text,
        reasoning=reasoning,
        calls=calls,
        stop="other" if status == "requires_action" and not calls else _STOPS.get(status, "other"),
        native_stop=status,
        usage=Usage(
            added(count(usage, "total_input_tokens"), count(usage, "total_tool_use_tokens")),
            added(count(usage, "total_output_tokens"), count(usage, "total_thought_tokens")),
            count(usage, "total_cached_tokens"),
            None,
            count(usage, "total_thought_tokens"),
        ),
        id=response.get("id"),
        model=response.get("model"),
        # Streams open some steps with a blank signature, which is no part of the step.
        blocks=[{k: v for k, v in step.items() if k != "signature" or v} for step in steps],
        opaque=any(step["type"] not in ("model_output", "function_call") for step in steps),
        citations=citations,
    )


def _citations(content: Json, offset: int) -> list[Citation]:
    sources = [a for a in content.get("annotations") or () if a.get("type") == "url_citation"]
    encoded = content.get("text", "").encode() if sources else b""
    found = []
    for source in sources:
        citation = Citation(source["url"], source.get("title"))
        if source.get("end_index"):
            citation.start = offset + char_offset(encoded, source.get("start_index") or 0)
            citation.end = offset + char_offset(encoded, source["end_index"])
        found.append(citation)
    return found
