from __future__ import annotations

from typing import Literal

from msgspec import Raw, Struct
from msgspec.json import Decoder as JsonDecoder

from ...types import Json, RawEvent, ReasoningDelta, TextDelta, ToolCallDelta
from ...wire import jsonio
from ...wire.sse import KEEP_ALIVE_NAMES
from ..decoder import Pieces, StreamDecoder
from .partial_args import PartialArgs
from .reply import block_reason


class _Part(Struct, gc=False, forbid_unknown_fields=True):
    text: str
    thought: bool = False


class _Content(Struct, gc=False):
    parts: tuple[_Part]


class _Candidate(Struct, gc=False, forbid_unknown_fields=True):
    content: _Content
    index: Literal[0] = 0


class _Chunk(Struct, gc=False, rename="camel"):
    """A chunk that holds one piece of unsigned text and nothing else of interest."""

    candidates: tuple[_Candidate]
    usage_metadata: Raw = Raw()
    prompt_feedback: None = None
    error: None = None


_decode_chunk = JsonDecoder(_Chunk).decode


class Decoder(StreamDecoder):
    """There is no last frame: the answer is whole if the stream closes after a finish reason."""

    def __init__(self) -> None:
        super().__init__()
        self._response: Json = {}
        self._candidate: Json = {}
        self._parts: list[tuple[Json, Pieces]] = []
        self._run: list[str] | None = None
        """The pieces of the last part, while more text of its kind may join them."""
        self._run_is_thought = False
        self._unread_usage: Raw | None = None
        self._finished = False
        self._open_call: Json | None = None
        self._call_id = ""
        self._partial_args = PartialArgs()

    def feed(self, data: bytes) -> bool:
        if not self._response:
            return self.feed_slowly(data)
        try:
            chunk = _decode_chunk(data)
        except ValueError:
            return self.feed_slowly(data)
        self._unread_usage = chunk.usage_metadata or self._unread_usage
        part = chunk.candidates[0].content.parts[0]
        return self._append(part.text, part.thought)

    def handle(self, frame: Json) -> bool:
        if frame.get("type") in KEEP_ALIVE_NAMES:
            return False
        if frame and not frame.keys() & {"candidates", "usageMetadata", "promptFeedback"}:
            self.events.append(RawEvent(frame))
            return True
        progress = not self._response and bool(frame)
        first_id = self._response.get("responseId")
        self._response |= frame | ({"responseId": first_id} if first_id else {})
        if "usageMetadata" in frame:
            self._unread_usage = None
        for candidate in frame.get("candidates") or ():
            if not candidate.get("index"):
                progress |= self._add_candidate(candidate)
        self.complete = bool(block_reason(frame))
        return progress

    def may_end(self, *, cleanly: bool) -> bool:
        # STOP can come in mid-stream, so a reset after it proves nothing.
        return self.complete or (cleanly and self._finished)

    def response(self) -> Json:
        parts = [pieces.applied_to(part) for part, pieces in self._parts]
        candidate = {**self._candidate, "content": {"role": "model", "parts": parts}}
        response = {**self._response, "candidates": [candidate]}
        if self._unread_usage:
            response["usageMetadata"] = jsonio.loads(bytes(self._unread_usage))
        return response

    def _add_candidate(self, candidate: Json) -> bool:
        progress = False
        for position, part in enumerate((candidate.get("content") or {}).get("parts") or ()):
            if position:
                self._run = None  # Citations count parts, so parts sent apart stay apart.
            progress |= self._add_part(part)
        if candidate.get("finishReason") not in (None, "", "FINISH_REASON_UNSPECIFIED"):
            progress |= not self._finished
            self._finished = True
        grounding = self._candidate.get("groundingMetadata") or {}
        self._candidate |= {key: value for key, value in candidate.items() if value}
        if update := candidate.get("groundingMetadata"):
            # Each chunk lists only new sources, and indices count across all of them.
            self._candidate["groundingMetadata"] = grounding | {
                key: grounding.get(key, []) + value if isinstance(value, list) else value
                for key, value in update.items()
            }
        return progress

    def _add_part(self, part: Json) -> bool:
        if part.keys() <= {"text", "thought"}:
            return self._append(part.get("text", ""), bool(part.get("thought")))
        self._run = None
        if "functionCall" in part:
            self._add_call(part)
        else:
            self._parts.append((part, Pieces()))
            if part.get("text"):
                self._emit(part["text"], bool(part.get("thought")))
            elif not part.keys() <= {"text", "thought", "thoughtSignature"}:
                self._finished = False
                self.events.append(RawEvent(part))
        return True

    def _append(self, piece: str, thought: bool) -> bool:
        if piece == "":
            return False
        if self._run is None or self._run_is_thought is not thought:
            pieces = Pieces()
            self._parts.append(({"thought": True} if thought else {}, pieces))
            self._run, self._run_is_thought = pieces["text"], thought
        self._run.append(piece)
        self._emit(piece, thought)
        return True

    def _emit(self, piece: str, thought: bool) -> None:
        self._finished = False
        self.events.append(ReasoningDelta(piece) if thought else TextDelta(piece))

    def _add_call(self, part: Json) -> None:
        """Vertex can spread a call over parts, up to one without `willContinue`."""
        piece = part["functionCall"]
        self._finished = False
        if self._open_call is None or "name" in piece:
            call = self._open_call = {k: v for k, v in piece.items() if k != "partialArgs"}
            self._parts.append(({**part, "functionCall": call}, Pieces()))
            self._call_id = self.start_call(call.get("id"), call["name"], self._response.get("responseId"))
            self._partial_args = PartialArgs()
        call = self._open_call
        text = "".join(map(self._partial_args.add, piece.get("partialArgs") or ()))
        if not piece.get("willContinue"):
            call.pop("willContinue", None)
            if self._partial_args.has_begun:
                call["args"] = self._partial_args.value()
                text += self._partial_args.closing_text()
            else:
                text = jsonio.dumps(call.get("args") or {}).decode()
            self._open_call = None
        if text:
            self.events.append(ToolCallDelta(self._call_id, text))
