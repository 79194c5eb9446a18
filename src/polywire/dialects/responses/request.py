from __future__ import annotations

from collections.abc import Sequence

from ...errors import InvalidRequestError, UnsupportedError
from ...types import FileRef, Image, Json, Part, WebSearch
from ...types.media import is_image
from ...wire import jsonio
from ..base import Draft, present
from ..openai_shared import flagged, url_of
from ..settings import limit_search, note_automatic_cache

_MAX_XAI_DOMAINS = 5


def encode(draft: Draft) -> Json:
    request = draft.request
    _check_state(draft)
    note_automatic_cache(draft)
    tools: list[Json] = [
        # Left out, `strict` means "where possible", which would make optional arguments required.
        {
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
            "strict": tool.strict,
        }
        for tool in draft.tools
    ]
    choice = request.tool_choice
    body = present(
        model=draft.model,
        instructions=draft.system or None,
        input=_items(draft),
        max_output_tokens=request.max_tokens,
        temperature=request.temperature,
        top_p=request.top_p,
        tool_choice={"type": "function", **choice} if isinstance(choice, dict) else choice,
        text=draft.output and {"format": {"type": "json_schema", **draft.output}},
        reasoning=request.reasoning and {"effort": request.reasoning},
        stream=draft.stream or None,
    )
    if search := request.web_search:
        if draft.quirks.search == "xai":
            tools.append(_xai_search(draft, search))
        else:
            tools.append(_openai_search(draft, search))
            body |= present(max_tool_calls=search.max_uses)
    if tools:
        body["tools"] = tools
    if draft.quirks.encrypted_reasoning or draft.extensions.get("store") is False:
        body["include"] = ["reasoning.encrypted_content"]
    return body


def _check_state(draft: Draft) -> None:
    extensions = draft.extensions
    if extensions.get("previous_response_id"):
        if extensions.get("conversation"):
            raise InvalidRequestError("Use `previous_response_id` or `conversation`, not both.")
        if not draft.quirks.system_with_state and (draft.system or "instructions" in extensions):
            raise InvalidRequestError(
                "This provider refuses a system prompt beside `previous_response_id`. "
                "Leave it out: the first request's still applies."
            )
    if extensions.get("background") and not draft.quirks.background:
        raise UnsupportedError("This provider has no `background` mode. Leave it out.")


def _items(draft: Draft) -> list[Json]:
    items: list[Json] = []
    for message in draft.messages:
        role, content = message.role, message.content
        if role == "tool":
            output = _content(flagged(message, draft) if message.is_error else content, draft)
            items.append({"type": "function_call_output", "call_id": message.tool_call_id, "output": output})
        elif message.raw_content:
            items += _replayed(message.raw_content["blocks"], draft)
        else:
            if content and role == "assistant":
                # llama.cpp needs the type here, which OpenAI leaves optional.
                items.append({"type": "message", "role": role, "content": content})
            elif content:
                items.append({"role": role, "content": _content(content, draft)})
            for call in message.tool_calls:
                items.append(
                    {
                        "type": "function_call",
                        "call_id": call.id,
                        "name": call.name,
                        "arguments": jsonio.dumps(call.arguments).decode(),
                    }
                )
    return items


def is_reasoning(item: Json) -> bool:
    return item.get("type") == "reasoning"


def _replayed(items: list[Json], draft: Draft) -> list[Json]:
    if draft.extensions.get("store") is False and any(
        is_reasoning(item) and not item.get("encrypted_content") for item in items
    ):
        message = "With `store` off, reasoning that has no encrypted form was left out."
        draft.report("dropped_reasoning", "messages", message)
        # An item that keeps its id is refused without the reasoning that came before it.
        return [
            {k: v for k, v in item.items() if k != "id"} if item.get("type") in ("message", "function_call") else item
            for item in items
            if not is_reasoning(item)
        ]
    return items


def _content(content: str | Sequence[Part], draft: Draft) -> str | list[Json]:
    return content if isinstance(content, str) else [_part(part, draft) for part in content]


def _part(part: Part, draft: Draft) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if isinstance(part, FileRef):
        if is_image(part) and draft.quirks.image_refs:
            return {"type": "input_image", "file_id": part.id, "detail": "auto"}
        return {"type": "input_file", "file_id": part.id}
    if isinstance(part, Image):
        return {"type": "input_image", "image_url": url_of(part), "detail": "auto"}
    if part.url:
        return {"type": "input_file", "file_url": part.url}
    return {"type": "input_file", "filename": part.name, "file_data": url_of(part)}


def _openai_search(draft: Draft, search: WebSearch) -> Json:
    limit_search(draft, search, "allowed_domains", "max_uses", "location")
    return present(
        type="web_search",
        filters=search.allowed_domains and {"allowed_domains": search.allowed_domains},
        user_location=search.location and {"type": "approximate", **search.location},
    )


def _xai_search(draft: Draft, search: WebSearch) -> Json:
    limit_search(draft, search, "allowed_domains", "blocked_domains")
    if len(search.allowed_domains or search.blocked_domains or ()) > _MAX_XAI_DOMAINS:
        raise UnsupportedError(f"This web search filters by at most {_MAX_XAI_DOMAINS} domains.")
    return present(type="web_search", allowed_domains=search.allowed_domains, excluded_domains=search.blocked_domains)
