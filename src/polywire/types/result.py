"""What a caller gets back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from ..errors import PolywireError
from .cost import Charge, Usage, total_cost
from .messages import Json, Message, ToolCall

StopReason = Literal[
    "end", "max_tokens", "tool_use", "stop_sequence", "refusal", "pause", "incomplete", "restricted", "other"
]
LossKind = Literal[
    "dropped_setting",
    "changed_setting",
    "weakened_schema",
    "repaired_history",
    "dropped_reasoning",
    "withheld_call",
    "approximated",
]


class Citation(Struct):
    """A web source. `text[start:end]` is the span that it supports, where the provider says."""

    url: str
    title: str | None = None
    start: int | None = None
    end: int | None = None


class Loss(Struct, frozen=True):
    """Something that did not survive translation as it was."""

    kind: LossKind
    field: str
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


class Attempt(Struct):
    """A request that failed, or a target that was passed over."""

    provider: str
    model: str | None
    error: PolywireError


class ToolResult(Struct):
    """What came of a tool call."""

    call: ToolCall
    message: Message
    """What the model is told."""
    value: Any = None
    """What the function returned."""
    exception: BaseException | None = None


class GenerateResult(Struct, kw_only=True):
    """A model's answer."""

    text: str = ""
    reasoning: str = ""
    tool_calls: list[ToolCall] = []
    stop_reason: StopReason
    usage: Usage
    """Summed over every request that the call made."""
    citations: list[Citation] = []
    warnings: list[Loss] = []
    error: PolywireError | None = None
    """Set when this stands for a failure, such as `error.partial`."""
    provider: str | None = None
    """The vendor that answered."""
    model: str | None = None
    provider_stop_reason: str | None = None
    response_id: str | None = None
    request_id: str | None = None
    headers: Mapping[str, str] = {}
    assistant_content: Json | None = None
    """The native turn and its origin, for `Message.raw_content`."""
    raw: Any = None
    """The provider's response; for a stream, rebuilt from its events."""
    messages: list[Message] = []
    """Every finished turn that the call added, tool results included."""
    tool_results: Sequence[ToolResult] = ()
    parsed: Any = None
    """The validated value, when a schema was given to a structured call."""
    attempts: Sequence[Attempt] = ()
    """What failed on the way to this answer."""
    charges: Sequence[Charge] = ()

    @classmethod
    def of_error(cls, error: PolywireError) -> GenerateResult:
        """What stands for a failed item among many."""
        return error.partial or cls(stop_reason="incomplete", usage=Usage(), error=error)

    @property
    def message(self) -> Message:
        """This turn, ready to append to a history."""
        calls = list(self.tool_calls)
        return Message("assistant", self.text, calls, raw_content=self.assistant_content)

    @property
    def cost(self) -> float | None:
        """US dollars, by the provider's own figure or the `prices` extra. None if unknown."""
        return total_cost(self.charges) if self.charges else None

    @property
    def refusal(self) -> str | None:
        """The model's words, if it refused."""
        return self.text if self.stop_reason == "refusal" else None

    def __repr__(self) -> str:
        # Headers and the raw reply are long, and a server may echo a key in them.
        shown = ("text", "tool_calls", "stop_reason", "usage", "warnings", "error", "model")
        fields = (f"{name}={value!r}" for name in shown if (value := getattr(self, name)))
        return f"GenerateResult({', '.join(fields)})"


class PreparedRequest(Struct):
    """What would be sent, with credentials masked."""

    method: str
    url: str
    headers: dict[str, str]
    body: Json
    warnings: list[Loss]
