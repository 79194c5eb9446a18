from __future__ import annotations

from typing import Any

from ...types import Citation, Json, StopReason, Usage
from ...wire import failures, jsonio
from ..base import Reading, WireCall, count
from ..openai_shared import reported_cost, url_citations

_STOPS: dict[str | None, StopReason] = {
    "stop": "end",
    "tool_calls": "end",
    "end_turn": "end",
    "length": "max_tokens",
    "model_length": "max_tokens",
    "content_filter": "refusal",
}
# What servers need back, besides content and calls, to carry on a line of reasoning.
_REPLAYED = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")


def read(response: Json) -> Reading:
    choice = response["choices"][0]
    check_choice(choice)
    message, reason = choice["message"], choice.get("finish_reason")
    content, refusal = message.get("content"), message.get("refusal")
    text, thought = split_content(content)
    turn = {"role": "assistant", "content": content or refusal or None}
    turn |= {key: message[key] for key in _REPLAYED if message.get(key)}
    calls, blocks = [], [turn]
    for call in message.get("tool_calls") or ():
        if function := call.get("function"):
            arguments = function.get("arguments")
            # With no finish reason, nothing shows that blank arguments are all there is.
            calls.append(WireCall(call.get("id"), function["name"], arguments, cut=not (reason or arguments)))
            blocks.append(_replayable(call, function))

    stop = _STOPS.get(reason, "other")
    if stop == "end" and refusal:
        stop = "refusal"
    elif reason == "tool_calls" and not calls:
        stop = "other"
    elif not reason and calls:
        stop = "end"
    citations = url_citations(message.get("annotations"), 0)
    cited = {citation.url for citation in citations}
    listed = (url for url in response.get("citations") or () if isinstance(url, str))
    usage = response.get("usage") or (response.get("x_groq") or {}).get("usage") or {}
    return Reading(
        text=text + (refusal or ""),
        reasoning=(message.get("reasoning_content") or message.get("reasoning") or "") + thought,
        calls=calls,
        stop=stop,
        native_stop=reason,
        usage=_usage(usage),
        id=response.get("id"),
        model=response.get("model"),
        blocks=blocks,
        opaque=bool(thought) or len(turn) > 2 or any(len(call) > 3 for call in blocks[1:]),
        citations=citations + [Citation(url) for url in listed if url not in cited],
        cost=reported_cost(usage),
    )


def check_choice(choice: Json) -> None:
    """Some hosts report an upstream failure on the choice."""
    if choice.get("error") or choice.get("finish_reason") == "error":
        raise failures.from_payload({"error": choice.get("error") or "The generation failed."})


def split_content(content: Any) -> tuple[str, str]:
    """The text and the reasoning in `content`, which Mistral sends as a list of parts."""
    if content is None or isinstance(content, str):
        return content or "", ""
    thoughts = [split_content(part["thinking"])[0] for part in content if "thinking" in part]
    return "".join(p["text"] for p in content if p.get("type") == "text"), "".join(thoughts)


def _replayable(call: Json, function: Json) -> Json:
    arguments = function.get("arguments")
    if not isinstance(arguments, str) or arguments.strip() in ("", "null"):
        arguments = jsonio.dumps(arguments if isinstance(arguments, dict) else {}).decode()
    block = {"id": call.get("id"), "type": "function", "function": {"name": function["name"], "arguments": arguments}}
    return block | {key: call[key] for key in _REPLAYED if call.get(key)}


def _usage(usage: Json) -> Usage:
    prompt, output = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
    total = count(usage, "total_tokens")
    reasoning = count(usage.get("completion_tokens_details"), "reasoning_tokens")
    # xAI and Google leave reasoning out of `completion_tokens`, which the total gives away.
    if prompt is not None and output is not None:
        if total is not None:
            output = max(output, total - prompt)
        elif reasoning and reasoning > output:
            output += reasoning
    details = usage.get("prompt_tokens_details")
    cached = count(details, "cached_tokens")
    for key in ("prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens"):
        cached = count(usage, key) if cached is None else cached
    return Usage(prompt, output, cached, count(details, "cache_write_tokens"), reasoning)
