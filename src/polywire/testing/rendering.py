"""A `Reply` as bytes, with its fault."""

from __future__ import annotations

from msgspec.structs import replace

from ..types import Json
from ..wire import jsonio
from .replies import Ending, HttpReply, Reply
from .spellings import SPELLERS

# name: status, then the code at OpenAI, Anthropic and Google, then the message
_ERRORS = {
    "overload": (503, "server_is_overloaded", "overloaded_error", "UNAVAILABLE", "Overloaded"),
    "rate_limit": (429, "rate_limit_exceeded", "rate_limit_error", "RESOURCE_EXHAUSTED", "Too fast"),
    "quota": (429, "insufficient_quota", "rate_limit_error", "RESOURCE_EXHAUSTED", "No quota left"),
    "server_error": (500, "server_error", "api_error", "INTERNAL", "Internal error"),
    "authentication": (401, "invalid_api_key", "authentication_error", "UNAUTHENTICATED", "Bad key"),
    "invalid_request": (400, "invalid_value", "invalid_request_error", "INVALID_ARGUMENT", "Invalid"),
    "context_overflow": (
        *(400, "context_length_exceeded", "invalid_request_error", "INVALID_ARGUMENT"),
        "The prompt is too long",
    ),
}
_ENDINGS: dict[str, Ending] = {"reset": "reset", "stall": "stall", "pings": "pings"}
_PINGS: dict[str, Json] = {"messages": {"type": "ping"}, "responses": {"type": "keepalive"}}


def render(reply: Reply, dialect: str, *, stream: bool, model: str = "m", serial: int = 1) -> HttpReply:
    """`serial` keeps the ids of one reply apart from another's."""
    calls = [replace(call, id=call.id or f"call_{serial}_{position}") for position, call in enumerate(reply.tool_calls)]
    spelled = SPELLERS[dialect](replace(reply, tool_calls=calls), model, serial)
    fault, headers = reply.fault, {"x-request-id": f"req_{serial}"}
    if fault in _ERRORS and (reply.after is None or not stream):
        status, body = _error(fault, dialect)
        return HttpReply.json(body, status, {**headers, "retry-after": f"{reply.retry_after:f}"})
    ending = _ENDINGS.get(fault or "", "end")
    if not stream:
        whole = HttpReply.json(spelled.whole, headers=headers)
        if fault is None:
            return replace(whole, delay=reply.delay)
        half = whole.chunks[0][: len(whole.chunks[0]) // 2]
        return replace(whole, body=half, then="close" if "cut" in fault else ending, ping=b"\n")

    frames = [_framed(frame, dialect) for frame in spelled.content + spelled.closing]
    if dialect in ("chat", "interactions"):
        frames.append(b"data: [DONE]\n\n")
    if fault:
        kept = len(spelled.content) if reply.after is None else reply.after
        if fault in _ERRORS:
            frames[kept:] = [_framed(_error_frame(fault, dialect), dialect)]
        elif fault == "malformed":
            frames.insert(kept, b'data: {"broken": \n\n')
        else:
            del frames[kept:]
    headers["content-type"] = "text/event-stream"
    streamed = HttpReply(frames, headers=headers, then=ending, delay=reply.delay)
    return replace(streamed, ping=_framed(_PINGS[dialect], dialect)) if dialect in _PINGS else streamed


def _framed(frame: Json, dialect: str) -> bytes:
    name = frame.get("type") or frame.get("event_type")
    end = b"\r\n\r\n" if dialect == "generate_content" else b"\n\n"
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + jsonio.dumps(frame) + end


def _error(name: str, dialect: str) -> tuple[int, Json]:
    status, openai, anthropic, google, message = _ERRORS[name]
    error: Json = {"message": message}
    if dialect == "messages":
        error["type"] = anthropic
        if name == "quota":
            error["details"] = {"error_code": "enforced_spend_limit_reached"}
        return 529 if name == "overload" else status, {"type": "error", "error": error}
    if dialect == "generate_content":
        error |= {"code": status, "status": google}
        if name == "quota":
            error["details"] = [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}]
    elif dialect == "interactions":
        error["code"] = "quota_exceeded" if name == "quota" else google.lower()
    else:
        error |= {"code": openai, "type": openai, "param": None}
    return status, {"error": error}


def _error_frame(name: str, dialect: str) -> Json:
    tag = {"responses": {"type": "error"}, "interactions": {"event_type": "error"}}
    return tag.get(dialect, {}) | _error(name, dialect)[1]
