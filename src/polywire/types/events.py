"""What a stream yields. Tell events apart by `.type`, or by class."""

from __future__ import annotations

from typing import ClassVar, Literal

from msgspec import Struct

from ..errors import PolywireError
from .cost import Usage
from .messages import Json, ToolCall
from .result import GenerateResult, ToolResult


class TextDelta(Struct, gc=False):
    """More of the answer."""

    type: ClassVar[Literal["text_delta"]] = "text_delta"
    text: str


class ReasoningDelta(Struct, gc=False):
    """More of the model's reasoning, or of its summary."""

    type: ClassVar[Literal["reasoning_delta"]] = "reasoning_delta"
    text: str


class ToolCallStart(Struct, gc=False):
    """The model began a call. It may never finish."""

    type: ClassVar[Literal["tool_call_start"]] = "tool_call_start"
    id: str
    name: str


class ToolCallDelta(Struct, gc=False):
    """More of a call's arguments as JSON text, for display only."""

    type: ClassVar[Literal["tool_call_delta"]] = "tool_call_delta"
    id: str
    text: str


class ToolCallDone(Struct):
    """A whole call from a finished turn."""

    type: ClassVar[Literal["tool_call_done"]] = "tool_call_done"
    tool_call: ToolCall


class ToolResultEvent(Struct):
    """The tool loop dealt with a call."""

    type: ClassVar[Literal["tool_result"]] = "tool_result"
    tool_result: ToolResult


class UsageEvent(Struct):
    """What the request that has just ended used."""

    type: ClassVar[Literal["usage"]] = "usage"
    usage: Usage


class Restart(Struct):
    """The current turn starts again. Discard its text, reasoning and begun calls."""

    type: ClassVar[Literal["restart"]] = "restart"
    error: PolywireError
    discarded: str
    """The text to take back, which is the end of what was delivered."""


class RawEvent(Struct):
    """A provider's event that has no portable meaning."""

    type: ClassVar[Literal["raw"]] = "raw"
    data: Json


class Done(Struct):
    """The answer is complete. Always the last event of a stream that succeeded."""

    type: ClassVar[Literal["done"]] = "done"
    result: GenerateResult


class ErrorEvent(Struct):
    """The stream failed. The next step of the iteration raises `error`."""

    type: ClassVar[Literal["error"]] = "error"
    error: PolywireError


StreamEvent = (
    TextDelta
    | ReasoningDelta
    | ToolCallStart
    | ToolCallDelta
    | ToolCallDone
    | ToolResultEvent
    | UsageEvent
    | Restart
    | RawEvent
    | Done
    | ErrorEvent
)
