"""Asking for a value that matches a schema, and repairing an answer that does not."""

from __future__ import annotations

import re
from typing import Any

from msgspec.structs import replace

from ..errors import InvalidOutputError, OutputError, RefusalError, TruncatedOutputError
from ..schema.shapes import Shape
from ..types import GenerateResult, Message, Restart
from ..wire import jsonio
from .effects import Emit, Flow
from .loop import Loop

_ASK_FOR_JSON = "Now give the final answer as JSON."


def structured(loop: Loop, shape: Shape, max_repairs: int) -> Flow[GenerateResult]:
    call, request = loop.call, loop.request
    call.may_reshape = True
    if (request.tools or request.web_search) and not loop.route.all_take_json_with_tools(request):
        # Under a schema this model could not call anything, so it does its work first.
        work = yield from loop.answer()
        _require_finished(work)
        loop.add(work, [Message("user", _ASK_FOR_JSON)])
        loop.request = replace(loop.request, tools=(), tool_choice=None, web_search=None)
    loop.request = replace(loop.request, json_schema={"schema": shape.schema})
    while True:
        result = yield from loop.answer()
        _require_finished(result)
        try:
            call.json_answer = call.restored(_json_in(result.text))
            result.parsed = shape.load(call.json_answer)
            return result
        except (ValueError, RecursionError) as problem:
            error = _holding(result, InvalidOutputError(f"The answer is invalid: {problem!s:.1500}"))
        if max_repairs <= 0:
            raise error
        max_repairs -= 1
        loop.add(result, [Message("user", f"{error}\nAnswer again, with only the corrected JSON.")])
        yield Emit([Restart(error, result.text)])


def _json_in(text: str) -> Any:
    # A server that does not enforce the schema leaves the model free to add a code fence.
    fenced = re.fullmatch(r"```(?:json)?\n(.*)```", text.strip(), re.DOTALL)
    try:
        value = jsonio.loads(fenced[1] if fenced else text)
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error})") from None
    if jsonio.is_too_deep(value):
        raise ValueError(f"it is nested over {jsonio.MAX_NESTING} levels deep")
    return value


def _require_finished(result: GenerateResult) -> None:
    """Asking again would not help with any of these."""
    stop, reason = result.stop_reason, result.provider_stop_reason
    if result.error:
        raise result.error
    if stop == "refusal":
        raise _holding(result, RefusalError(f"The model refused: {result.text or reason!r:.300}"))
    if stop in ("max_tokens", "incomplete", "stop_sequence"):
        why = f"The answer was cut off ({reason}). Raise `max_tokens`, or ask for less."
        raise _holding(result, TruncatedOutputError(why))
    if stop == "other" and reason:
        raise _holding(result, InvalidOutputError(f"The model stopped with {reason!r}."))


def _holding(result: GenerateResult, error: OutputError) -> OutputError:
    error.partial = replace(result, error=error)
    error.provider, error.request_id = result.provider, result.request_id
    return error
