"""From a dialect's reading to a portable result, by the rules that all dialects share."""

from __future__ import annotations

from msgspec import convert, to_builtins
from msgspec.structs import replace

from ..dialects.base import Dialect, Draft, Reading, WireCall
from ..dialects.decoder import made_up_id
from ..types import Citation, GenerateResult, Json, Loss, ToolCall
from ..wire import jsonio
from . import envelope

_STOP_UNKNOWN = Loss("approximated", "stop", "This API reports reaching a stop sequence as a normal end.")


def to_result(reading: Reading, raw: Json, draft: Draft, dialect: Dialect) -> GenerateResult:
    stop = "end" if reading.native_stop in draft.quirks.normal_stops else reading.stop
    cap = draft.request.max_tokens
    if draft.quirks.hides_truncation and stop == "end" and cap and (reading.usage.output or 0) >= cap:
        stop = "max_tokens"
    warnings, blocks = list(draft.losses), reading.blocks
    calls: list[ToolCall] = []
    if reading.calls:
        parsed = [_parsed(call, n, reading, draft) for n, call in enumerate(reading.calls)]
        whole = [call for call in parsed if call is not None]
        if stop in ("end", "pause") and len(whole) == len(parsed):
            calls, stop = whole, "tool_use" if stop == "end" else stop
            dialect.label_calls(blocks, calls)
        else:
            # The turn must stay fit to replay, and a call without a result is not.
            blocks = [block for block in blocks if dialect.call_in(block) is None]
            stop = "incomplete" if stop in ("end", "pause") else stop
            names = ", ".join(call.name for call in reading.calls)
            why = f"The turn did not finish with whole calls, so none is handed over: {names}."
            warnings.append(Loss("withheld_call", "tool_calls", why))
    if stop == "end" and draft.request.stop and not dialect.names_stop_sequence:
        warnings.append(_STOP_UNKNOWN)
    native = envelope.wrap(
        blocks,
        reading.text,
        calls,
        issuer=draft.issuer,
        api=dialect.name,
        model=draft.model,
        opaque=reading.opaque,
        paused=stop == "pause",
    )
    return GenerateResult(
        text=reading.text,
        reasoning=reading.reasoning,
        tool_calls=calls,
        stop_reason=stop,
        usage=reading.usage,
        citations=reading.citations and convert(to_builtins(reading.citations), list[Citation]),  # Checks their types.
        warnings=warnings,
        model=reading.model if reading.model and isinstance(reading.model, str) else draft.model,
        provider_stop_reason=reading.native_stop,
        response_id=reading.id or None,
        assistant_content=native,
        raw=raw,
    )


def _parsed(call: WireCall, position: int, reading: Reading, draft: Draft) -> ToolCall | None:
    if not (call.name and isinstance(call.name, str) and isinstance(call.id or "", str)):
        raise ValueError("a tool call has no name")
    arguments = call.arguments
    if isinstance(arguments, str):
        arguments = {} if arguments.strip() in ("", "null") else jsonio.object_in(arguments)
    elif arguments is None:
        arguments = {}
    if call.cut or not isinstance(arguments, dict) or jsonio.is_too_deep(arguments):
        return None
    if restore := draft.restore_arguments.get(call.name):
        restored = restore(arguments)
        arguments = restored if isinstance(restored, dict) else arguments
    call_id = call.id or made_up_id(reading.id, position, call.name)
    return ToolCall(call_id, call.name, arguments, call.signature)


def joined(first: GenerateResult, rest: GenerateResult, *, natively: bool) -> GenerateResult:
    """One turn out of two responses, of which the second carried on from the first."""
    text, calls, shift = first.text + rest.text, first.tool_calls + rest.tool_calls, len(first.text)
    native = None
    if natively and first.assistant_content and rest.assistant_content:
        origin = {**rest.assistant_content, "opaque": True}
        blocks = first.assistant_content["blocks"] + origin.pop("blocks")
        native = envelope.wrap(blocks, text, calls, **origin)
    moved = [
        c if c.start is None or c.end is None else replace(c, start=c.start + shift, end=c.end + shift)
        for c in rest.citations
    ]
    stop = rest.stop_reason
    return replace(
        rest,
        text=text,
        reasoning=first.reasoning + rest.reasoning,
        tool_calls=calls if stop in ("end", "tool_use", "pause") else [],
        stop_reason="tool_use" if calls and stop == "end" else stop,
        citations=first.citations + moved,
        warnings=list(dict.fromkeys(first.warnings + rest.warnings)),
        assistant_content=native,
    )
