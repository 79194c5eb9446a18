"""The contract that every dialect meets."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from ..quirks import Quirks
from ..schema.adapt import Restore
from ..types import Citation, GenerateRequest, Json, Loss, LossKind, Message, StopReason, ToolCall, ToolDef, Usage
from .decoder import StreamDecoder

_NUMBER = (int, float)


class Draft(Struct, kw_only=True):
    """A request fitted to one model, so that a dialect only has to spell it."""

    request: GenerateRequest
    """The settings, less whatever the model would refuse."""
    model: str
    stream: bool
    version: str
    issuer: str
    """Who is asked. Native turns and uploaded files go back only to their issuer."""
    quirks: Quirks
    extensions: Mapping[str, Any]
    system: str = ""
    messages: Sequence[Message] = ()
    """In legal order. `raw_content` is set only on turns that go back verbatim."""
    tools: Sequence[ToolDef] = ()
    output: Json | None = None
    """The answer's `name`, `schema` and `strict`."""
    restore_output: Restore | None = None
    restore_arguments: dict[str, Restore] = {}
    losses: dict[Loss, None] = {}

    def report(self, kind: LossKind, field: str, message: str) -> None:
        self.losses[Loss(kind, field, message)] = None


class WireCall(Struct):
    id: str | None
    name: str
    arguments: Any
    """An object, or JSON text that has not been parsed yet."""
    signature: str | None = None
    cut: bool = False
    """The provider did not finish this call, whether or not its arguments parse."""


class Reading(Struct, kw_only=True):
    """What a native response says, before the rules that all dialects share."""

    text: str
    reasoning: str
    calls: list[WireCall]
    stop: StopReason
    """`end` for any normal ending, with calls or without."""
    native_stop: str | None
    usage: Usage
    id: str | None
    model: str | None
    blocks: list[Json]
    """The turn, as it is to be replayed."""
    citations: list[Citation]
    opaque: bool
    """The blocks hold more than text and calls, which another provider would not get."""
    cost: float | None = None


class Dialect(Struct, frozen=True, kw_only=True):
    name: str
    path: Callable[[Draft], str]
    encode: Callable[[Draft], Json]
    read: Callable[[Json], Reading]
    """Reads a plain response, and also the one that `decoder` rebuilds from a stream."""
    decoder: Callable[[], StreamDecoder]
    call_in: Callable[[Json], Json | None]
    """The client call that a block holds, if any."""
    dangles: Callable[[Json], bool] = lambda block: False
    """Whether the block is reasoning that the provider refuses at the end of a turn."""
    call_id_key: str = "id"
    names_stop_sequence: bool = False
    chain_key: str | None = None
    """The body field that names the previous response, where the server keeps the history."""
    state_keys: tuple[str, ...] = ()
    """Every body field which means that the server holds earlier turns."""
    continuation: Callable[[Json], Json | None] = lambda response: None
    """Body fields that make the same request carry on from a paused response."""

    def uses_server_state(self, extensions: Mapping[str, Any] | None) -> bool:
        return bool(extensions and any(map(extensions.get, self.state_keys)))

    def label_calls(self, blocks: list[Json], calls: Sequence[ToolCall]) -> None:
        """Writes the calls' ids into the native blocks that have a place for one."""
        natives = (native for block in blocks if (native := self.call_in(block)) is not None)
        for native, call in zip(natives, calls, strict=True):
            if self.call_id_key in native:
                native[self.call_id_key] = call.id


def present(**fields: Any) -> Json:
    """The fields that are set."""
    return {name: value for name, value in fields.items() if value is not None}


def count(source: Any, key: str) -> int | None:
    value = source.get(key) if source else None
    return int(value) if isinstance(value, _NUMBER) else None


def added(*counts: int | None) -> int | None:
    """The sum of the counts that are known, if any is."""
    return sum(filter(None, counts)) if counts.count(None) < len(counts) else None


def char_offset(encoded: bytes, byte_offset: int) -> int:
    return len(encoded[:byte_offset].decode(errors="ignore"))
