from __future__ import annotations

from typing import Literal

from msgspec import Struct
from msgspec.json import Decoder as JsonDecoder

from ...types import Json, RawEvent, ReasoningDelta, TextDelta, ToolCallDelta
from ...wire import failures
from ...wire.sse import KEEP_ALIVE_NAMES
from ..decoder import Pieces, StreamDecoder, parsed_arguments

_FIELD_OF = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "input_json_delta": "partial_json",
    "signature_delta": "signature",
    "compaction_delta": "content",
}


class _Piece(Struct, gc=False):
    type: Literal["text_delta", "thinking_delta", "input_json_delta"]
    text: str = ""
    thinking: str = ""
    partial_json: str = ""


class _Delta(Struct, gc=False):
    type: Literal["content_block_delta"]
    index: int
    delta: _Piece


_decode_delta = JsonDecoder(_Delta).decode


class _Block(Struct):
    native: Json
    pieces: Pieces
    call_id: str = ""
    stopped: bool = False

    def rebuilt(self) -> Json:
        block = self.pieces.applied_to(self.native)
        if "partial_json" in block:
            block["input"] = parsed_arguments(block.pop("partial_json"))
        if self.call_id:
            block.setdefault("input", {})
            if not self.stopped:
                block["unfinished"] = True
        return block


class Decoder(StreamDecoder):
    def __init__(self) -> None:
        super().__init__()
        self._message: Json = {}
        self._blocks: dict[int, _Block] = {}

    def feed(self, data: bytes) -> bool:
        try:
            frame = _decode_delta(data)
        except ValueError:
            return self.feed_slowly(data)
        delta = frame.delta
        if piece := delta.text or delta.partial_json or delta.thinking:
            return self._append(self._blocks[frame.index], _FIELD_OF[delta.type], piece)
        return self.feed_slowly(data)

    def handle(self, frame: Json) -> bool:
        kind = frame["type"]
        if kind == "content_block_delta":
            return self._add_delta(frame)
        if kind == "content_block_start":
            self._open(frame["index"], frame["content_block"])
        elif kind == "content_block_stop":
            self._blocks[frame["index"]].stopped = True
        elif kind == "message_start":
            self._message = frame["message"]
            for index, native in enumerate(self._message.get("content") or ()):
                self._open(index, native).stopped = True
        elif kind == "message_delta":
            # Counts are running totals, and may restate the input.
            counts = {k: v for k, v in (frame.get("usage") or {}).items() if v is not None}
            rest = {k: v for k, v in frame.items() if k not in ("type", "delta", "usage")}
            usage = (self._message.get("usage") or {}) | counts
            self._message |= frame["delta"] | rest | {"usage": usage}
        elif kind == "message_stop":
            self.complete = True
        elif kind == "error":
            raise failures.from_payload(frame)
        elif kind in KEEP_ALIVE_NAMES:
            return False
        else:
            self.events.append(RawEvent(frame))
        return True

    def response(self) -> Json:
        return {**self._message, "content": [block.rebuilt() for block in self._blocks.values()]}

    def _open(self, index: int, native: Json) -> _Block:
        if index in self._blocks:
            raise ValueError(f"block {index} was started twice")
        block = self._blocks[index] = _Block(native, Pieces())
        kind = native["type"]
        if kind == "tool_use":
            block.call_id = self.start_call(native.get("id"), native["name"], self._message.get("id"))
        elif kind in ("text", "thinking"):
            block.native = {**native, kind: ""}
            self._append(block, kind, native.get(kind) or "")
        else:
            start = {"type": "content_block_start", "index": index, "content_block": native}
            self.events.append(RawEvent(start))
        return block

    def _add_delta(self, frame: Json) -> bool:
        block, delta = self._blocks[frame["index"]], frame["delta"]
        if field := _FIELD_OF.get(delta["type"]):
            if delta.get("encrypted_content"):
                block.native["encrypted_content"] = delta["encrypted_content"]
            return self._append(block, field, delta[field] or "")
        if delta["type"] == "citations_delta":
            block.native["citations"] = block.native.get("citations") or []
            block.native["citations"].append(delta["citation"])
        self.events.append(RawEvent(frame))
        return True

    def _append(self, block: _Block, field: str, piece: str) -> bool:
        if piece == "":
            return False
        block.pieces[field].append(piece)
        if field == "text":
            self.events.append(TextDelta(piece))
        elif field == "thinking":
            self.events.append(ReasoningDelta(piece))
        elif block.call_id:
            self.events.append(ToolCallDelta(block.call_id, piece))
        return True
