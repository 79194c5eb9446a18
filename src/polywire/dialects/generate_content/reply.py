from __future__ import annotations

from collections import defaultdict

from ...types import Citation, Json, StopReason, Usage
from ..base import Reading, WireCall, added, char_offset, count

_BLOCKED = (
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "MODEL_ARMOR"),
    *("ESCALATION", "PUP_LIMITED_DISABLED"),
)
_STOPS: dict[str | None, StopReason] = {
    "STOP": "end",
    "MAX_TOKENS": "max_tokens",
    "CONTINUATION": "pause",
    **dict.fromkeys(_BLOCKED, "refusal"),
}


def block_reason(response: Json) -> str | None:
    reason: str | None = (response.get("promptFeedback") or {}).get("blockReason")
    return reason


def continuation(response: Json) -> Json | None:
    token = response["candidates"][0].get("continuationToken")
    return {"continuationToken": token} if token else None


def read(response: Json) -> Reading:
    blocked = block_reason(response)
    if not (blocked or response.get("candidates")):
        raise ValueError("it has no candidates and no block reason")
    candidate = (response.get("candidates") or [{}])[0]
    parts = (candidate.get("content") or {}).get("parts") or []
    text, reasoning, calls = "", "", []
    starts = {}
    for index, part in enumerate(parts):
        if (call := part.get("functionCall")) is not None:
            signature, cut = part.get("thoughtSignature"), bool(call.get("willContinue"))
            calls.append(WireCall(call.get("id"), call["name"], call.get("args"), signature, cut))
        elif part.get("thought"):
            reasoning += part.get("text") or ""
        elif "text" in part:
            starts[index] = len(text)
            text += part["text"]

    reason = candidate.get("finishReason")
    grounding = candidate.get("groundingMetadata")
    usage = response.get("usageMetadata")
    return Reading(
        text=text,
        reasoning=reasoning,
        calls=calls,
        stop="refusal" if blocked else _STOPS.get(reason, "other"),
        native_stop=blocked or reason,
        usage=Usage(
            added(count(usage, "promptTokenCount"), count(usage, "toolUsePromptTokenCount")),
            _output_tokens(usage),
            count(usage, "cachedContentTokenCount"),
            None,
            count(usage, "thoughtsTokenCount"),
        ),
        id=response.get("responseId"),
        model=response.get("modelVersion"),
        blocks=[part for part in parts if part and part != {"text": ""}],
        opaque=any(not part.keys() <= {"text", "functionCall"} for part in parts),
        citations=_citations(grounding, text, starts) if grounding else [],
    )


def _output_tokens(usage: Json | None) -> int | None:
    output = added(count(usage, "candidatesTokenCount"), count(usage, "thoughtsTokenCount"))
    # Gemini leaves out a count of zero.
    return 0 if output is None and count(usage, "totalTokenCount") else output


def _citations(grounding: Json, text: str, starts: dict[int, int]) -> list[Citation]:
    spans = defaultdict(list)
    for support in grounding.get("groundingSupports") or ():
        span = _span(support.get("segment") or {}, text, starts)
        for index in support.get("groundingChunkIndices") or ():
            spans[index].append(span)
    return [
        Citation(web["uri"], web.get("title"), *span)
        for index, chunk in enumerate(grounding.get("groundingChunks") or ())
        if (web := chunk.get("web")) and "uri" in web
        for span in spans.get(index) or [(None, None)]
    ]


def _span(segment: Json, text: str, starts: dict[int, int]) -> tuple[int | None, int | None]:
    """Offsets count bytes within a part, but a stream's parts are not the plain reply's."""
    quoted, end = segment.get("text"), segment.get("endIndex") or 0
    for origin in (starts.get(segment.get("partIndex", 0), 0), 0):
        encoded = text[origin : origin + end].encode()
        first = origin + char_offset(encoded, segment.get("startIndex") or 0)
        last = origin + char_offset(encoded, end)
        if first < last and quoted in (None, text[first:last]):
            return first, last
    found = text.find(quoted) if quoted else -1
    return (found, found + len(quoted)) if quoted and found >= 0 else (None, None)
