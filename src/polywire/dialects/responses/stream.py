from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct
from msgspec.json import Decoder as JsonDecoder

from ...types import Json, RawEvent, ReasoningDelta, TextDelta, ToolCallDelta
from ...wire import failures
from ...wire.http import path_segment
from ...wire.sse import KEEP_ALIVE_NAMES
from ..decoder import Pieces, StreamDecoder

_FIELD_OF = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "refusal",
    "response.reasoning_summary_text.delta": "summary",
    "response.reasoning_text.delta": "summary",
    "response.function_call_arguments.delta": "arguments",
}
_ENDINGS = {"response.completed", "response.incomplete", "response.failed"}
_WAITING = {"response.queued", "response.in_progress"}
_RESTATED = {
    "response.content_part.added",
    "response.content_part.done",
    "response.reasoning_summary_part.added",
    "response.reasoning_summary_part.done",
    *(kind.replace(".delta", ".done") for kind in _FIELD_OF),
}


class _Delta(Struct, gc=False):
    type: Literal[
        "response.output_text.delta", "response.reasoning_summary_text.delta", "response.function_call_arguments.delta"
    ]
    delta: str
    output_index: int
    sequence_number: int | None = None


_decode_delta = JsonDecoder(_Delta).decode


class _Item(Struct):
    native: Json
    pieces: Pieces
    call_id: str = ""
    done: bool = False

    def rebuilt(self) -> Json:
        """The item as `output_item.done` gave it, or else as its deltas did."""
        if self.done:
            return self.native
        joined = self.pieces.applied_to({})
        if "arguments" in joined:
            return self.native | joined
        if "summary" in joined:
            summary = [{"type": "summary_text", "text": joined["summary"]}]
            return {"type": "reasoning", **self.native, "summary": summary}
        if not joined:
            return self.native | {"status": "incomplete"} if self.call_id else self.native
        content = [{"type": "output_text" if field == "text" else field, field: text} for field, text in joined.items()]
        return {"type": "message", "role": "assistant", **self.native, "content": content}


class Decoder(StreamDecoder):
    def __init__(self) -> None:
        super().__init__()
        self._response: Json = {}
        self._items: dict[int | str | None, _Item] = {}
        self._sequence: int | None = None
        self._resumed_after = -1

    def feed(self, data: bytes) -> bool:
        try:
            frame = _decode_delta(data)
        except ValueError:
            return self.feed_slowly(data)
        if self._resumed_after >= 0:
            return self.feed_slowly(data)
        self._sequence = frame.sequence_number
        return self._append(frame.output_index, _FIELD_OF[frame.type], frame.delta)

    def handle(self, frame: Json) -> bool:
        kind = frame["type"]
        if isinstance(sequence := frame.get("sequence_number"), int):
            if sequence <= self._resumed_after:
                return False
            self._sequence = sequence
        if kind in _FIELD_OF:
            return self._append(self._key(frame), _FIELD_OF[kind], frame["delta"])
        if kind == "response.function_call_arguments.done":
            item = self._items.get(self._key(frame))
            if item and not item.pieces:
                self._append(self._key(frame), "arguments", frame["arguments"])
        elif kind in ("response.output_item.added", "response.output_item.done"):
            self._note_item(self._key(frame), frame["item"], done=kind.endswith("done"))
        elif kind in _ENDINGS:
            self._response = {"status": kind.removeprefix("response."), **frame["response"]}
            self.complete = True
        elif kind == "response.created":
            self._response = frame["response"]
        elif kind == "error":
            raise failures.from_payload(frame)
        elif kind in _WAITING or kind in KEEP_ALIVE_NAMES:
            return False
        elif kind not in _RESTATED:
            self.events.append(RawEvent(frame))
        return True

    def response(self) -> Json:
        # Some servers leave the items out of the last frame.
        output = self._response.get("output") if self.complete else None
        finished = [item.native for item in self._items.values() if item.done]
        if not output:
            output = [item.rebuilt() for item in self._items.values()]
        elif len(finished) == len(output):
            output = finished
        return {**self._response, "output": output}

    def resume_path(self, extensions: Mapping[str, Any]) -> str | None:
        if not (extensions.get("background") and self._response.get("id")) or self._sequence is None:
            return None
        self._resumed_after = self._sequence
        response_id = path_segment(self._response["id"])
        return f"/responses/{response_id}?stream=true&starting_after={self._sequence}"

    def _key(self, frame: Json) -> int | str | None:
        """llama.cpp numbers no items, and knows a call's deltas by its `call_id`."""
        item = frame.get("item") or {}
        key: int | str | None = frame.get("output_index")
        return key if key is not None else frame.get("item_id") or item.get("id") or item.get("call_id")

    def _note_item(self, key: int | str | None, native: Json, *, done: bool) -> None:
        item = self._items.get(key) or self._items.get(native.get("call_id") or key)
        if item is None:
            item = self._items[key] = _Item(native, Pieces())
        item.native, item.done = native, done
        if native.get("type") == "function_call":
            if not item.call_id:
                item.call_id = self.start_call(native.get("call_id"), native["name"], self._response.get("id"))
        elif native.get("type") not in ("message", "reasoning"):
            stage = "done" if done else "added"
            self.events.append(RawEvent({"type": f"response.output_item.{stage}", "item": native}))

    def _append(self, key: int | str | None, field: str, piece: str) -> bool:
        if piece == "":
            return False
        item = self._items.get(key)
        if item is None:
            item = self._items[key] = _Item({}, Pieces())
        item.pieces[field].append(piece)
        if field == "arguments":
            self.events.append(ToolCallDelta(item.call_id, piece))
        elif field == "summary":
            self.events.append(ReasoningDelta(piece))
        else:
            self.events.append(TextDelta(piece))
        return True
