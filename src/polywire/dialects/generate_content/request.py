from __future__ import annotations

from functools import lru_cache

from ...errors import InvalidRequestError
from ...types import FileRef, Json, Loss, Message, Part
from ...wire import jsonio
from ...wire.http import path_segment
from ..base import Draft, present
from ..decoder import MADE_UP_PREFIX
from ..settings import limit_search, note_automatic_cache

_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}
_BUDGETS = {"none": 0, "minimal": 512, "low": 2048, "medium": 8192, "high": 24_576}
# Base64 of "skip_thought_signature_validator", Google's stand-in for a call that it did not make.
_PLACEHOLDER_SIGNATURE = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="
_SIGNED_BY_US = Loss("approximated", "messages", "Unsigned calls got a stand-in signature.")


@lru_cache(maxsize=32)
def model_name(model: str) -> str:
    """The model's resource name, safe to put in a path."""
    collection, slash, name = model.partition("/")
    if slash and collection in ("models", "tunedModels"):
        return f"{collection}/{path_segment(name)}"
    return f"models/{path_segment(model)}"


def path(draft: Draft) -> str:
    method = "streamGenerateContent?alt=sse" if draft.stream else "generateContent"
    return f"/{model_name(draft.model)}:{method}"


def encode(draft: Draft) -> Json:
    request = draft.request
    note_automatic_cache(draft)
    tools: list[Json] = []
    if draft.tools:
        declarations = [
            {"name": t.name, "description": t.description, "parametersJsonSchema": t.parameters} for t in draft.tools
        ]
        tools.append({"functionDeclarations": declarations})
    if request.web_search:
        limit_search(draft, request.web_search)
        tools.append({"googleSearch": {}})
    config = present(
        maxOutputTokens=request.max_tokens,
        temperature=request.temperature,
        topP=request.top_p,
        stopSequences=request.stop,
        responseMimeType=draft.output and "application/json",
        responseJsonSchema=draft.output and draft.output["schema"],
        thinkingConfig=_thinking(draft),
    )
    return present(
        systemInstruction={"parts": [{"text": draft.system}]} if draft.system else None,
        contents=_contents(draft),
        tools=tools or None,
        toolConfig=_tool_config(draft) or None,
        generationConfig=config or None,
    )


def _thinking(draft: Draft) -> Json | None:
    own = (draft.extensions.get("generationConfig") or {}).get("thinkingConfig") or {}
    if "thinkingLevel" in own and "thinkingBudget" in own:
        raise InvalidRequestError("Set `thinkingLevel` or `thinkingBudget`, not both.")
    effort = draft.request.reasoning
    if effort is None:
        return None
    if draft.quirks.thinking_budget:
        return {"thinkingBudget": _BUDGETS[effort], "includeThoughts": effort != "none"}
    return {"thinkingLevel": effort.upper(), "includeThoughts": True}


def _tool_config(draft: Draft) -> Json:
    choice = draft.request.tool_choice
    config: Json = {}
    if choice and not (draft.tools or "functionDeclarations" in str(draft.extensions.get("tools"))):
        if choice != "auto":
            draft.report("dropped_setting", "tool_choice", "It applies only to functions here.")
    elif choice in (None, "auto") and any(tool.strict for tool in draft.tools):
        config["functionCallingConfig"] = {"mode": "VALIDATED"}
    elif isinstance(choice, str):
        config["functionCallingConfig"] = {"mode": _MODES[choice]}
    elif choice:
        config["functionCallingConfig"] = {"mode": "ANY", "allowedFunctionNames": [choice["name"]]}
    if draft.tools and draft.stream and draft.quirks.partial_args:
        config.setdefault("functionCallingConfig", {})["streamFunctionCallArguments"] = True
    if draft.tools and draft.request.web_search:
        config["includeServerSideToolInvocations"] = True
    return config


def _contents(draft: Draft) -> list[Json]:
    contents: list[Json] = []
    unnumbered: set[str | None] = set()
    last_role = None
    for message in draft.messages:
        role, content = "user", message.content
        if message.role == "tool":
            parts = [_result(message, draft, with_id=message.tool_call_id not in unnumbered)]
        elif message.tool_calls or message.raw_content:
            role, parts = "model", _model_parts(message, draft)
            for call in message.tool_calls:
                if call.id.startswith(MADE_UP_PREFIX):
                    unnumbered.add(call.id)
        elif isinstance(content, str):
            role, parts = "model" if message.role == "assistant" else role, [{"text": content}]
        else:
            parts = [_part(part) for part in content]
        if role == last_role:
            contents[-1]["parts"] += parts
        else:
            contents.append({"role": role, "parts": parts})
            last_role = role
    return contents


def _model_parts(message: Message, draft: Draft) -> list[Json]:
    native = message.raw_content
    if native:
        parts = list(native["blocks"])
        # Gemini 2 does not sign calls, which matters once the conversation moves to a later model.
        if native.get("model") == draft.model or not draft.quirks.signed_calls:
            return parts
    else:
        parts = [{"text": message.content}] if message.content else []
        for call in message.tool_calls:
            function = {"name": call.name, "args": call.arguments}
            if not call.id.startswith(MADE_UP_PREFIX):
                function["id"] = call.id
            parts.append({"functionCall": function})
            if call.thought_signature:
                parts[-1]["thoughtSignature"] = call.thought_signature
    for index, part in enumerate(parts):
        if "functionCall" in part:
            if "thoughtSignature" not in part:
                parts[index] = {**part, "thoughtSignature": _PLACEHOLDER_SIGNATURE}
                draft.losses[_SIGNED_BY_US] = None
            break
    return parts


def _result(message: Message, draft: Draft, *, with_id: bool) -> Json:
    text = message.text
    if message.is_error:
        draft.report("approximated", "is_error", 'There is no such field; {"error": ...} is sent.')
        response: Json = {"error": text}
    else:
        parsed = jsonio.object_in(text) if text.startswith("{") else None
        # Gemini reads a `$ref` key as the name of an attached part.
        response = {"result": text} if parsed is None or '"$ref"' in text else parsed
    result: Json = {"name": message.tool_name, "response": response}
    if with_id:
        result["id"] = message.tool_call_id
    if not isinstance(message.content, str):
        result["parts"] = [_part(part) for part in message.content if not isinstance(part, str)]
    return {"functionResponse": result}


def _part(part: Part) -> Json:
    if isinstance(part, str):
        return {"text": part}
    if isinstance(part, FileRef):
        return {"fileData": present(fileUri=part.id, mimeType=part.media_type)}
    if part.url:
        return {"fileData": {"fileUri": part.url, "mimeType": part.media_type}}
    return {"inlineData": {"mimeType": part.media_type, "data": part.data}}
