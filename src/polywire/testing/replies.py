"""What a simulated provider is told to answer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

from msgspec import Struct, field

from ..types import ToolCall, Usage
from ..wire import jsonio

ErrorName = Literal[
    "overload", "rate_limit", "quota", "server_error", "authentication", "invalid_request", "context_overflow"
]
Fault = ErrorName | Literal["cut", "reset", "stall", "pings", "cut_tool_call", "malformed"]
Ending = Literal["end", "close", "reset", "stall", "pings"]


class Reply(Struct):
    """A model's turn, which is spelled in whichever dialect asks for it."""

    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    reasoning: str = ""
    stop: Literal["end", "max_tokens", "refusal"] = "end"
    usage: Usage | None = field(default_factory=lambda: Usage(input=10, output=5))
    fault: Fault | None = None
    after: int | None = None
    """The number of stream frames before the fault.

    By default an error is an HTTP status, and any other fault comes after the content.
    """
    retry_after: float = 0.0
    """The wait that an error asks for."""
    piece_size: int = 8
    """Characters in each delta."""
    delay: float = 0.0
    """Seconds before each frame."""

    def __post_init__(self) -> None:
        known = [name for kind in get_args(Fault) for name in get_args(kind)]
        if self.fault is not None and self.fault not in known:
            raise ValueError(f"{self.fault!r} is not a fault. Use one of: {', '.join(known)}.")

    @classmethod
    def call(cls, name: str, /, **arguments: Any) -> Reply:
        """A turn that calls one tool."""
        return cls(tool_calls=[ToolCall("", name, arguments)])

    @classmethod
    def value(cls, value: object) -> Reply:
        """An answer that is `value` as JSON."""
        return cls(jsonio.dumps(value).decode())


class HttpReply(Struct):
    """An HTTP response exactly as given, in one write or several."""

    body: bytes | Sequence[bytes] = b""
    status: int = 200
    headers: Mapping[str, str] = {}
    then: Ending = "end"
    """`close` hangs up without ending the body; `pings` repeats `ping` for ever."""
    delay: float = 0.0
    ping: bytes = b": ping\n\n"

    @classmethod
    def json(cls, body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> HttpReply:
        headers = {"content-type": "application/json", **(headers or {})}
        return cls(jsonio.dumps(body), status, headers)

    @property
    def chunks(self) -> Sequence[bytes]:
        return [self.body] if isinstance(self.body, bytes) else self.body
