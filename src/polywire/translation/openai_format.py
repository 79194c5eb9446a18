"""Histories as OpenAI-style message dicts, in and out."""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from typing import Any

from ..dialects.openai_shared import TOOL_ERROR
from ..errors import InvalidRequestError
from ..types import Document, FileRef, Image, Json, Message, Part, Role, ToolCall
from ..types.media import as_file_ref
from ..wire import jsonio

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


def from_openai(dicts: Iterable[Message | Mapping[str, Any]]) -> list[Message]:
    """Reads Chat Completions messages. A speaker's `name` goes in front of the text."""
    messages = []
    for position, given in enumerate(dicts):
        try:
            messages.append(given if isinstance(given, Message) else _message(given))
        except jsonio.SHAPE_ERRORS as error:
            raise InvalidRequestError(
                f"Item {position} is neither a Message nor an OpenAI-style dict ({error!r:.200}). "
                "Text and media go inside a message: Message('user', [...])."
            ) from None
    return messages


def to_openai(messages: Iterable[Message]) -> list[Json]:
    """Writes Chat Completions messages. Native turns have no place there; `to_dict` keeps them."""
    return [_plain(message) for message in messages]


def _message(given: Mapping[str, Any]) -> Message:
    role, name = _ROLES[given["role"]], given.get("name")
    content = given.get("content") or given.get("refusal") or ""
    if not isinstance(content, str):
        content = [_part(part) for part in content]
    if role == "tool":
        return Message(role, content, tool_call_id=given.get("tool_call_id") or name, tool_name=name)
    if name and content:
        content = f"{name}: {content}" if isinstance(content, str) else [f"{name}:", *content]
    calls = [_call(call["id"], call["function"]) for call in given.get("tool_calls") or ()]
    if legacy := given.get("function_call"):
        calls.append(_call(legacy["name"], legacy))
    return Message(role, content, calls)


def _call(call_id: str, function: Mapping[str, Any]) -> ToolCall:
    given = function.get("arguments") or {}
    arguments = given if isinstance(given, dict) else jsonio.object_in(given)
    if arguments is None:
        return ToolCall(call_id, function["name"], raw_arguments=str(given))
    return ToolCall(call_id, function["name"], arguments)


def _part(part: Mapping[str, Any]) -> Part:
    kind = part["type"]
    body = part[kind]
    if kind in ("text", "refusal"):
        return str(body)
    if kind == "image_url":
        return Image.from_content(*_source(body if isinstance(body, str) else body["url"]), None)
    if kind == "input_audio":
        return Document(b64decode(body["data"]), f"audio/{body['format']}")
    if kind != "file":
        raise ValueError(f"a part of type {kind}")
    if body.get("file_id"):
        return FileRef(body["file_id"])
    return Document.from_content(*_source(body["file_data"]), body.get("filename"))


def _source(url: str) -> tuple[str | bytes, str | None]:
    if not url.startswith("data:"):
        return url, None
    head, data = url.removeprefix("data:").split(";base64,")
    return b64decode(data), head.partition(";")[0] or None


def _plain(message: Message) -> Json:
    files = [as_file_ref(file) for file in message.file_ids]
    mark = [TOOL_ERROR] if message.is_error else []
    out: Json = {"role": message.role}
    if isinstance(message.content, str) and not files:
        out["content"] = " ".join([*mark, message.content])
    else:
        out["content"] = [_plain_part(part) for part in (*mark, *message.parts, *files)]
    if message.role == "tool":
        out["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        out["content"] = out["content"] or None
        out["tool_calls"] = [_plain_call(call) for call in message.tool_calls]
    return out


def _plain_call(call: ToolCall) -> Json:
    arguments = call.raw_arguments or jsonio.dumps(call.arguments).decode()
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _plain_part(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, FileRef):
        return {"type": "file", "file": {"file_id": part.id}}
    url = part.url or f"data:{part.media_type};base64,{b64encode(part.data).decode()}"
    if isinstance(part, Image):
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": {"filename": part.name, "file_data": url}}
