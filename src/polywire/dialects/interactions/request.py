from __future__ import annotations

from ...errors import InvalidRequestError
from ...types import FileRef, Json, Message, Part
from ..base import Draft, present
from ..settings import limit_search, note_automatic_cache

_CHOICES = {"auto": "auto", "none": "none", "required": "any"}


def encode(draft: Draft) -> Json:
    request, choice = draft.request, draft.request.tool_choice
    if draft.extensions.get("store") is False and draft.extensions.get("background"):
        raise InvalidRequestError("`background` needs `store`. Remove one of them.")
    note_automatic_cache(draft)
    tools: list[Json] = [
        {"type": "function", "name": t.name, "description": t.description, "parameters": t.parameters}
        for t in draft.tools
    ]
    if request.web_search:
        limit_search(draft, request.web_search)
        tools.append({"type": "google_search"})
    config = present(
        max_output_tokens=request.max_tokens,
        temperature=request.temperature,
        top_p=request.top_p,
        stop_sequences=request.stop,
        thinking_level=request.reasoning,
        thinking_summaries=request.reasoning and "auto",
    )
    if choice in (None, "auto") and any(tool.strict for tool in draft.tools):
        config["tool_choice"] = "validated"
    elif isinstance(choice, str):
        config["tool_choice"] = _CHOICES[choice]
    elif choice:
        config["tool_choice"] = {"allowed_tools": {"mode": "any", "tools": [choice["name"]]}}
    return present(
        model=draft.model,
        system_instruction=draft.system or None,
        input=[step for message in draft.messages for step in _steps(message)],
        tools=tools or None,
        generation_config=config or None,
        response_format=draft.output
        and {"type": "text", "mime_type": "application/json", "schema": draft.output["schema"]},
        stream=draft.stream or None,
    )


def _steps(message: Message) -> list[Json]:
    if message.raw_content:
        return list(message.raw_content["blocks"])
    content = [_content(part) for part in message.parts if part != ""]
    if message.role == "tool":
        result = present(
            type="function_result",
            call_id=message.tool_call_id,
            name=message.tool_name,
            result=message.content if isinstance(message.content, str) else content,
            is_error=message.is_error or None,
        )
        return [result]
    kind = "user_input" if message.role == "user" else "model_output"
    return ([{"type": kind, "content": content}] if content else []) + [
        {"type": "function_call", "id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.tool_calls
    ]


def _content(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    family = (part.media_type or "").partition("/")[0]
    kind = family if family in ("image", "audio", "video") else "document"
    if isinstance(part, FileRef):
        # The field lists no type for plain text, and the service knows an uploaded file's type.
        return present(type=kind, uri=part.id, mime_type=None if family == "text" else part.media_type)
    return present(type=kind, mime_type=part.media_type, uri=part.url, data=part.data or None)
