from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct
from msgspec.json import Decoder as JsonDecoder

from ...types import Json, RawEvent, ReasoningDelta, TextDelta, ToolCallDelta
from ...wire import jsonio
from ...wire.sse import KEEP_ALIVE_NAMES
from ..decoder import Pieces, StreamDecoder
from .reply import check_choice, split_content

_TEXT_FIELDS = ("reasoning_content", "reasoning", "content", "refusal")
_READ_FIELDS = {*_TEXT_FIELDS, "role", "tool_calls", "annotations", "reasoning_details"}


class _Delta(Struct, gc=False, forbid_unknown_fields=True):
    content: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[Json] | None = None
    role: str | None = None
    refusal: None = None


class _Choice(Struct, gc=False):
    delta: _Delta
    index: Literal[0] = 0
    finish_reason: None = None
    logprobs: None = None
    error: None = None


class _Chunk(Struct, gc=False):
    """A chunk that holds a plain delta and nothing else of interest."""

    choices: tuple[_Choice]
    usage: None = None
    error: None = None
    x_groq: None = None
    citations: None = None


_decode_chunk = JsonDecoder(_Chunk).decode


class _Call(Struct):
    native: Json
    index: int | None
    pieces: list[str] = []
    name: str = ""
    event_id: str = ""


class Decoder(StreamDecoder):
    def __init__(self) -> None:
        super().__init__()
        self._response: Json = {}
        self._choice: Json = {}
        self._message: Json = {"role": "assistant"}
        self._pieces = Pieces()
        self._thoughts: list[str] = []
        self._details: list[tuple[Json, Pieces]] = []
        self._calls: list[_Call] = []
        self._by_index: dict[int | None, _Call] = {}
        self._by_id: dict[str | None, _Call] = {}
        self._identified = self._saw_end_turn = False

    def feed(self, data: bytes) -> bool:
        if self._identified:
            try:
                delta = _decode_chunk(data).choices[0].delta
            except ValueError:
                return self.feed_slowly(data)
            if thought := delta.reasoning_content:
                self._append("reasoning_content", thought)
            if text := delta.content:
                self._append("content", text)
            if delta.tool_calls:
                return self._add_calls(delta.tool_calls)
            return bool(text or thought)
        return self.feed_slowly(data)

    def handle(self, frame: Json) -> bool:
        if frame.get("type") in KEEP_ALIVE_NAMES:
            return False
        first, known = not self._response, len(self.events)
        if "choices" not in frame and "usage" not in frame:
            self.events.append(RawEvent(frame))
            return True
        for key, value in frame.items():
            if value and key != "choices" and not (key == "id" and key in self._response):
                self._response[key] = value
        progress = False
        for choice in frame.get("choices") or ():
            if not choice.get("index"):
                self._identified = True
                progress |= self._add_choice(choice)
        return progress or len(self.events) > known or (first and bool(self._response))

    def handle_done(self) -> bool:
        self.complete = self._identified
        if self._saw_end_turn:
            self._choice.setdefault("finish_reason", "end_turn")
        return self.complete

    def may_end(self, *, cleanly: bool) -> bool:
        return self.complete or "finish_reason" in self._choice

    def response(self) -> Json:
        message = self._pieces.applied_to(self._message)
        if self._thoughts:
            thinking = [{"type": "text", "text": "".join(self._thoughts)}]
            text = [{"type": "text", "text": message["content"]}] if "content" in message else []
            message["content"] = [{"type": "thinking", "thinking": thinking}, *text]
        if self._details:
            message["reasoning_details"] = [p.applied_to(detail) for detail, p in self._details]
        if self._calls:
            message["tool_calls"] = [
                {**call.native, "function": {"name": call.name, "arguments": "".join(call.pieces)}}
                for call in self._calls
            ]
        return {**self._response, "choices": [{"index": 0, **self._choice, "message": message}]}

    def _add_choice(self, choice: Json) -> bool:
        # A server that ignores `stream` sends a whole message.
        delta = choice.get("delta", choice.get("message")) or {}
        for field in _TEXT_FIELDS:
            if not (piece := delta.get(field)):
                continue
            if field == "content":
                piece, thought = split_content(piece)
                if thought:
                    self._thoughts.append(thought)
                    self.events.append(ReasoningDelta(thought))
            if field == "reasoning" and delta.get("reasoning_content"):
                self._pieces[field].append(piece)  # The same words under both names.
            elif piece:
                self._append(field, piece)
        progress = self._add_calls(delta.get("tool_calls") or [])
        for detail in delta.get("reasoning_details") or ():
            self._add_detail(detail)
            progress = True
        if delta.get("annotations"):
            self._message.setdefault("annotations", []).extend(delta["annotations"])
        if unread := {key: value for key, value in delta.items() if value and key not in _READ_FIELDS}:
            self._message |= unread
            if any(not isinstance(value, str) for value in unread.values()):
                self.events.append(RawEvent(choice))
        if logprobs := (choice.get("logprobs") or {}).get("content"):
            self._choice.setdefault("logprobs", {"content": []})["content"].extend(logprobs)
        check_choice(choice)
        # xAI puts `end_turn` on chunks that are not the last.
        if (reason := choice.get("finish_reason")) == "end_turn":
            self._saw_end_turn = True
        elif reason:
            progress |= "finish_reason" not in self._choice
            self._choice["finish_reason"] = reason
        return progress

    def _append(self, field: str, piece: str) -> None:
        self._pieces[field].append(piece)
        is_text = field == "content" or field == "refusal"
        self.events.append(TextDelta(piece) if is_text else ReasoningDelta(piece))

    def _add_detail(self, detail: Json) -> None:
        """OpenRouter streams each signed reasoning block as a run of same-typed pieces."""
        last = self._details[-1][0] if self._details else {}
        same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if not (last and same) or "data" in detail or last.get("signature"):
            self._details.append(({}, Pieces()))
        block, pieces = self._details[-1]
        for key, value in detail.items():
            if key in ("text", "summary"):
                pieces[key].append(value or "")
            elif value is not None:
                block[key] = value

    def _add_calls(self, fragments: list[Json]) -> bool:
        known = len(self.events)
        for fragment in fragments:
            function = fragment.get("function") or {}
            name, piece = function.get("name"), function.get("arguments")
            if piece and not isinstance(piece, str):
                piece = jsonio.dumps(piece).decode()
            call = self._call_for(fragment, name, piece)
            if piece:
                call.pieces.append(piece)
            if name and not call.name:
                call.name, call.event_id = name, self.start_call(call.native["id"], name, self._response.get("id"))
                piece = "".join(call.pieces)
            if piece and call.name:
                self.events.append(ToolCallDelta(call.event_id, piece))
            if "extra_content" in fragment:
                call.native["extra_content"] = fragment["extra_content"]
        return len(self.events) > known

    def _call_for(self, fragment: Json, name: str | None, piece: Any) -> _Call:
        """Servers reuse or omit the index, and repeat or change the id. A name opens a call."""
        index, call_id = fragment.get("index"), fragment.get("id")
        call = self._by_index.get(index)
        if call_id and (named := self._by_id.get(call_id)) and (named.index == index or not name):
            call = call if call and call.native["id"] == call_id else named
        elif call and name and call.name and _opens_another(call, call_id, name, piece):
            call = None
        if call is None:
            call = _Call({"id": call_id, "type": "function"}, index)
            self._calls.append(call)
        if call_id and not call.name:
            call.native["id"] = call.native["id"] or call_id
            self._by_id[call_id] = call
        self._by_index[index] = self._by_index[None] = call
        return call


def _opens_another(call: _Call, call_id: str | None, name: str, piece: str | None) -> bool:
    if call_id or name != call.name:
        return True
    starts_anew = bool(piece and piece[0] == "{" and call.pieces and call.pieces[-1][-1] == "}")
    return starts_anew and jsonio.object_in("".join(call.pieces)) is not None
