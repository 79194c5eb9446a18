from __future__ import annotations

from collections.abc import Sequence

from ...types import FileRef, Json, Message, Part, ToolDef
from ...types.media import is_image
from ...wire.http import path_segment
from ..base import Draft, present

_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576}
_MIN_BUDGET = 1024
_MAX_BUDGET = 28_672
_CHOICES = {"auto": "auto", "none": "none", "required": "any"}
# From this version on the API has no sampling settings. Versions are dates, so they sort.
_VERSION_WITHOUT_SAMPLING = "2026-10-21"


def path(draft: Draft) -> str:
    if not draft.quirks.model_in_path:
        return "/messages"
    method = "streamRawPredict" if draft.stream else "rawPredict"
    return f"/models/{path_segment(draft.model)}:{method}"


def encode(draft: Draft) -> Json:
    request = draft.request
    tools = [_tool(tool) for tool in draft.tools]
    if search := request.web_search:
        tools.append(
            present(
                type="web_search_20250305",
                name="web_search",
                max_uses=search.max_uses,
                allowed_domains=search.allowed_domains,
                blocked_domains=search.blocked_domains,
                user_location=search.location and {"type": "approximate", **search.location},
            )
        )
    choice = request.tool_choice
    body = present(
        model=draft.model,
        max_tokens=request.max_tokens,
        system=draft.system or None,
        messages=_turns(draft.messages),
        temperature=request.temperature,
        top_p=request.top_p,
        stop_sequences=request.stop and _stops(request.stop, draft),
        tools=tools or None,
        tool_choice=choice and ({"type": _CHOICES[choice]} if isinstance(choice, str) else {"type": "tool", **choice}),
        stream=draft.stream or None,
    )
    last = body["messages"][-1]
    if last["role"] == "assistant" and (text := last["content"][-1].get("text", ""))[-1:].isspace():
        last["content"][-1] = {**last["content"][-1], "text": text.rstrip()}
        draft.report("repaired_history", "messages", "A prefill cannot end in white space here.")
    if draft.output:
        body["output_config"] = {"format": {"type": "json_schema", "schema": draft.output["schema"]}}
    if draft.quirks.model_in_path:
        body["anthropic_version"] = draft.version
        del body["model"]
    if request.cache:
        ttl = None if request.cache is True else request.cache
        body["cache_control"] = present(type="ephemeral", ttl=ttl)
    if request.reasoning:
        _set_thinking(body, request.reasoning, draft)
    if request.temperature is not None or request.top_p is not None or choice:
        _drop_conflicts(body, draft)
    return body


def _stops(given: Sequence[str], draft: Draft) -> list[str] | None:
    kept = [stop for stop in given if not stop.isspace()]
    if len(kept) < len(given):
        draft.report("dropped_setting", "stop", "A stop sequence cannot be only white space here.")
    return kept or None


def _set_thinking(body: Json, effort: str, draft: Draft) -> None:
    if effort == "none":
        body["thinking"] = {"type": "disabled"}
        return
    if not draft.quirks.thinking_budget:
        body["thinking"] = {"type": "adaptive"}
        body.setdefault("output_config", {})["effort"] = effort
        return
    wanted = _BUDGETS.get(effort, _MAX_BUDGET)
    # Thinking counts against `max_tokens`, so some of that must be left for the answer.
    budget = wanted if wanted < body["max_tokens"] else max(_MIN_BUDGET, body["max_tokens"] // 2)
    if budget >= body["max_tokens"]:
        draft.report("dropped_setting", "reasoning", "Thinking needs `max_tokens` above 1,024.")
    elif _in_unsigned_tool_turn(body["messages"]):
        message = "This model cannot start thinking in a tool turn that began without it."
        draft.report("dropped_setting", "reasoning", message)
    else:
        body["thinking"] = {"type": "enabled", "budget_tokens": budget}
        if budget < wanted:
            message = f"The thinking budget was cut to {budget} to fit `max_tokens`."
            draft.report("changed_setting", "reasoning", message)


def _in_unsigned_tool_turn(turns: list[Json]) -> bool:
    opening = None
    for turn in reversed(turns):
        kind = turn["content"][0].get("type")
        if turn["role"] == "assistant":
            opening = kind
        elif kind != "tool_result":
            break
    return opening not in (None, "thinking", "redacted_thinking")


def _drop_conflicts(body: Json, draft: Draft) -> None:
    thinking = (draft.extensions.get("thinking") or body.get("thinking") or {}).get("type")
    reason = None
    if draft.version.removeprefix("vertex-") >= _VERSION_WITHOUT_SAMPLING:
        reason = f"API version {draft.version} has no sampling settings."
    elif thinking in ("enabled", "adaptive") and body.get("temperature") != 1:
        reason = "It cannot be combined with thinking."
    for name in ("temperature", "top_p"):
        if reason and body.pop(name, None) is not None:
            draft.report("dropped_setting", name, reason)
    if thinking == "enabled" and body.get("tool_choice", {}).get("type") in ("any", "tool"):
        body["tool_choice"] = {"type": "auto"}
        message = "A tool cannot be forced together with a thinking budget, so `auto` was sent."
        draft.report("changed_setting", "tool_choice", message)


def _tool(tool: ToolDef) -> Json:
    out: Json = {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
    if tool.strict:
        out["strict"] = True
    return out


def _turns(messages: Sequence[Message]) -> list[Json]:
    turns: list[Json] = []
    last_role = None
    for message in messages:
        role, content = message.role, message.content
        blocks: list[Json]
        if role == "tool":
            result: Json = {"type": "tool_result", "tool_use_id": message.tool_call_id}
            if content:
                result["content"] = content if isinstance(content, str) else _blocks(content)
            if message.is_error:
                result |= {"is_error": True, "content": result.get("content", "Failed.")}
            role, blocks = "user", [result]
        elif message.raw_content:
            blocks = list(message.raw_content["blocks"])
        else:
            if isinstance(content, str):
                blocks = [{"type": "text", "text": content}] if content else []
            else:
                blocks = _blocks(content)
            for call in message.tool_calls:
                blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments})
        if role == last_role:
            turns[-1]["content"] += blocks
        else:
            turns.append({"role": role, "content": blocks})
            last_role = role
    return turns


def _blocks(parts: Sequence[Part]) -> list[Json]:
    return [_block(part) for part in parts]


def _block(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source: Json
    if isinstance(part, FileRef):
        source = {"type": "file", "file_id": part.id}
    elif part.url:
        source = {"type": "url", "url": part.url}
    elif part.is_text:
        source = {"type": "text", "media_type": "text/plain", "data": part.as_text()}
    else:
        source = {"type": "base64", "media_type": part.media_type, "data": part.data}
    return {"type": "image" if is_image(part) else "document", "source": source}
