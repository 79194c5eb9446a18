from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from ...types import Json, RawEvent, ReasoningDelta, TextDelta, ToolCallDelta
from ...wire import failures
from ...wire.http import path_segment
from ...wire.sse import KEEP_ALIVE_NAMES
from ..decoder import Pieces, StreamDecoder, parsed_arguments


class _Step(Struct):
    native: Json
    content: list[tuple[Json, Pieces]] = []
    arguments: list[str] = []
    call_id: str = ""
    stopped: bool = False

    def open_text(self) -> tuple[Json, Pieces]:
        if not self.content or self.content[-1][0].get("type") != "text":
            self.content.append(({"type": "text"}, Pieces()))
        return self.content[-1]

    def rebuilt(self) -> Json:
        step = dict(self.native)
        if self.content:
            step["content"] = [pieces.applied_to(content) for content, pieces in self.content]
        if self.arguments:
            step["arguments"] = parsed_arguments("".join(self.arguments))
        if self.call_id and not self.stopped:
            step["unfinished"] = True
        return step


class Decoder(StreamDecoder):
    def __init__(self) -> None:
        super().__init__()
        self._interaction: Json = {"status": "in_progress"}
        self._steps: dict[int, _Step] = {}
        self._last_event: str | None = None
        self._seen: set[str] = set()
        self._resumed = False

    def feed(self, data: bytes) -> bool:
        return self.feed_slowly(data)

    def handle(self, frame: Json) -> bool:
        kind = frame.get("event_type") or frame["type"]
        if kind in KEEP_ALIVE_NAMES:
            return False
        event_id = frame.get("event_id")
        if self._resumed and event_id in self._seen:
            return False
        if event_id:
            self._seen.add(event_id)
        if event_id or kind.startswith("step."):
            self._last_event = event_id
        if kind == "step.delta":
            return self._add_delta(self._steps[frame["index"]], frame)
        if kind == "step.start":
            self._open(frame)
        elif kind == "step.stop":
            self._steps[frame["index"]].stopped = True
        elif kind == "interaction.created":
            self._interaction |= frame["interaction"]
        elif kind == "interaction.completed":
            self._interaction |= {"status": "completed", **frame["interaction"]}
            self.complete = True
        elif kind == "interaction.status_update":
            return False
        elif kind == "error":
            raise failures.from_payload(frame)
        else:
            self.events.append(RawEvent(frame))
        return True

    def response(self) -> Json:
        steps = [step.rebuilt() for step in self._steps.values()]
        return {**self._interaction, "steps": steps or self._interaction.get("steps")}

    def resume_path(self, extensions: Mapping[str, Any]) -> str | None:
        interaction_id = self._interaction.get("id")
        if not (interaction_id and self._last_event) or extensions.get("store") is False:
            return None
        self._resumed = True
        after = quote(str(self._last_event), safe="", errors="replace")
        return f"/interactions/{path_segment(interaction_id)}?stream=true&last_event_id={after}"

    def _open(self, frame: Json) -> None:
        native = frame["step"]
        if frame["index"] in self._steps:
            raise ValueError(f"step {frame['index']} was started twice")
        step = self._steps[frame["index"]] = _Step(dict(native))
        if native["type"] == "function_call":
            step.call_id = self.start_call(native.get("id"), native["name"], self._interaction.get("id"))
        elif native["type"] == "model_output":
            for content in native.get("content") or ():
                self._add_delta(step, {**frame, "delta": content})
        elif native["type"] == "thought":
            for content in step.native.pop("summary", None) or ():
                self._add_delta(step, {"delta": {"type": "thought_summary", "content": content}})
        else:
            self.events.append(RawEvent(frame))

    def _add_delta(self, step: _Step, frame: Json) -> bool:
        delta = frame["delta"]
        kind = delta["type"]
        if kind in ("text", "text_annotation_delta"):
            content, pieces = step.open_text()
            if delta.get("annotations"):
                content.setdefault("annotations", []).extend(delta["annotations"])
            elif not delta.get("text"):
                return False
            if piece := delta.get("text"):
                pieces["text"].append(piece)
                self.events.append(TextDelta(piece))
        elif kind == "arguments_delta":
            if not (piece := delta["arguments"]):
                return False
            step.arguments.append(piece)
            self.events.append(ToolCallDelta(step.call_id, piece))
        elif kind == "thought_summary":
            step.native.setdefault("summary", []).append(delta["content"])
            if piece := delta["content"].get("text"):
                self.events.append(ReasoningDelta(piece))
        elif kind == "thought_signature":
            step.native["signature"] = delta["signature"]
        else:
            if kind == step.native["type"]:
                step.native |= delta
            elif kind in ("image", "audio", "video", "document"):
                step.content.append((delta, Pieces()))
            self.events.append(RawEvent(frame))
        return True
