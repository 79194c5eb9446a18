"""Counting a request's input tokens."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..dialects.base import Draft
from ..dialects.generate_content.request import model_name
from ..endpoint import Endpoint
from ..errors import NotFoundError
from ..flows.call import Call
from ..flows.effects import Flow
from ..flows.retry import fetch
from ..types import GenerateRequest, Json

_Count = tuple[str, Json, Callable[[Any], int]]
_SHARED = ("model", "tools", "tool_choice")
_OPENAI_FIELDS = {
    *(*_SHARED, "input", "instructions", "text", "reasoning", "truncation", "personality"),
    *("previous_response_id", "conversation", "parallel_tool_calls"),
}
_ANTHROPIC_FIELDS = {
    *(*_SHARED, "messages", "system", "thinking", "output_config", "cache_control"),
    *("context_management", "mcp_servers", "speed"),
}


def count_tokens(endpoint: Endpoint, request: GenerateRequest, call: Call) -> Flow[int | None]:
    if "count_tokens" not in endpoint.api.operations:
        return None
    draft, body = endpoint.translate(request, stream=False)
    path, body, read = _SPELLINGS[endpoint.api.platform](draft, body)
    http = endpoint.request("POST", path, body, request.extra_headers)
    try:
        return (yield from fetch(endpoint, http, call, read))
    except NotFoundError:
        if endpoint.vendor.base_url:
            raise
        return None  # A compatible server need not have this call.


def _only(body: Json, fields: set[str]) -> Json:
    return {key: value for key, value in body.items() if key in fields}


def _input_tokens(reply: Json) -> int:
    return int(reply["input_tokens"])


def _openai(draft: Draft, body: Json) -> _Count:
    return "/responses/input_tokens", _only(body, _OPENAI_FIELDS), _input_tokens


def _anthropic(draft: Draft, body: Json) -> _Count:
    return "/messages/count_tokens", _only(body, _ANTHROPIC_FIELDS), _input_tokens


def _xai(draft: Draft, body: Json) -> _Count:
    """It takes one string, so tools, calls and media go uncounted."""
    text = "\n".join(filter(None, [draft.system, *(message.text for message in draft.messages)]))
    return "/tokenize-text", {"model": draft.model, "text": text}, lambda r: len(r["token_ids"])


def _gemini(draft: Draft, body: Json) -> _Count:
    model = model_name(draft.model)
    wrapped = {"generateContentRequest": {"model": model, **body}}
    return f"/{model}:countTokens", wrapped, lambda reply: int(reply["totalTokens"])


def _vertex(draft: Draft, body: Json) -> _Count:
    path, _, read = _gemini(draft, body)
    return path, _only(body, {"contents", "systemInstruction", "tools", "generationConfig"}), read


_SPELLINGS = {"vertex": _vertex, "openai": _openai, "anthropic": _anthropic, "xai": _xai, "gemini": _gemini}
