from __future__ import annotations

from ...errors import UnsupportedError
from ...types import FileRef, Image, Json, Message, Part, ToolDef
from ...types.media import is_image
from ...wire import jsonio
from ..base import Draft, present
from ..openai_shared import flagged, url_of
from ..settings import limit_search, note_automatic_cache


def encode(draft: Draft) -> Json:
    request, choice = draft.request, draft.request.tool_choice
    note_automatic_cache(draft)
    body = present(
        model=draft.model,
        messages=_messages(draft),
        temperature=request.temperature,
        top_p=request.top_p,
        stop=request.stop,
        tools=[_tool(tool) for tool in draft.tools] or None,
        tool_choice={"type": "function", "function": choice} if isinstance(choice, dict) else choice,
        response_format=draft.output and {"type": "json_schema", "json_schema": draft.output},
    )
    if request.reasoning and draft.quirks.reasoning_object:
        body["reasoning"] = {"effort": request.reasoning}
    elif request.reasoning:
        body["reasoning_effort"] = request.reasoning
    if request.json_schema is not None and not draft.output:
        body["response_format"] = {"type": "json_object"}
    if request.max_tokens is not None:
        body[draft.quirks.max_tokens_field] = request.max_tokens
    if search := request.web_search:
        limit_search(draft, search, "location")
        place = {"type": "approximate", "approximate": search.location}
        body["web_search_options"] = {"user_location": place} if search.location else {}
    if draft.stream:
        body["stream"] = True
        if draft.quirks.stream_usage:
            body["stream_options"] = {"include_usage": True}
    return body


def _tool(tool: ToolDef) -> Json:
    function: Json = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    if tool.strict:
        function["strict"] = True
    return {"type": "function", "function": function}


def _messages(draft: Draft) -> list[Json]:
    out: list[Json] = [{"role": "system", "content": draft.system}] if draft.system else []
    for message in draft.messages:
        role, content = message.role, message.content
        if role == "assistant":
            out.append(_assistant(message, draft))
        elif role == "tool":
            text = flagged(message, draft) if message.is_error else content
            out.append({"role": role, "tool_call_id": message.tool_call_id, "content": text})
        elif isinstance(content, str):
            out.append({"role": role, "content": content})
        else:
            out.append({"role": role, "content": [_part(part) for part in content]})
    return out


def _assistant(message: Message, draft: Draft) -> Json:
    turn: Json
    if message.raw_content:
        turn, *calls = message.raw_content["blocks"]
    else:
        turn = {"role": "assistant", "content": message.content or None}
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": jsonio.dumps(call.arguments).decode()},
            }
            for call in message.tool_calls
        ]
    if calls:
        turn = {**turn, "tool_calls": calls}
        if draft.quirks.reasoning_on_calls:
            turn.setdefault("reasoning_content", "")
    return turn


def _part(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, FileRef):
        if is_image(part):
            raise UnsupportedError("Chat Completions cannot show an uploaded image. Use Image().")
        return {"type": "file", "file": {"file_id": part.id}}
    if isinstance(part, Image):
        return {"type": "image_url", "image_url": {"url": url_of(part)}}
    return {"type": "file", "file": {"filename": part.name, "file_data": url_of(part)}}
