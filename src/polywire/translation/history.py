"""Prepares a history for one target. It reports each change, and mutates nothing it was given."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cache
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from ..dialects.base import Dialect, Draft
from ..dialects.decoder import MADE_UP_PREFIX
from ..errors import InvalidRequestError
from ..quirks import Quirks
from ..types import Json, Message, Part, ToolCall
from ..wire import jsonio
from . import envelope
from .content import fitted_content

_NO_RESULT = "No result was recorded for this call."
_SPEAKERS = ("user", "assistant")


def prepare_history(messages: Sequence[Message], draft: Draft, dialect: Dialect) -> None:
    """Sets `draft.messages` and `draft.system`."""
    quirks = draft.quirks
    _Preparation(draft, dialect, quirks, _matcher(quirks.call_id), _matcher(quirks.tool_name)).run(messages)


class _Preparation(Struct):
    draft: Draft
    dialect: Dialect
    quirks: Quirks
    is_legal_id: Callable[[str], object]
    is_legal_name: Callable[[str], object]
    system: list[str] = []
    turns: list[Message | ToolCall] = []
    """Each call reserves the place of its result, straight after its turn."""
    waiting: dict[str | None, list[int]] = {}
    unanswered: int = 0
    ids: set[str] = set()
    has_result_media: bool = False

    @property
    def server_has_history(self) -> bool:
        return self.dialect.uses_server_state(self.draft.extensions)

    def run(self, messages: Sequence[Message]) -> None:
        turns = self.turns
        if system := self.draft.request.system:
            self.system.append(system)
        for position, message in enumerate(messages, 1):
            content, role = message.content, message.role
            if type(content) is not str or message.file_ids:
                message = replace(message, content=fitted_content(message, self.draft), file_ids=())
            elif (
                role in _SPEAKERS
                and content
                and not content.isspace()
                and not (message.tool_calls or message.raw_content)
            ):
                turns.append(message)  # Most turns are plain text, and need nothing.
                continue
            if role == "assistant":
                if message.raw_content is not None:
                    is_carried_on = position == len(messages) or messages[position].role == role
                    message = self.native_or_portable(message, is_carried_on)
                self.add_assistant(message)
            elif role == "tool":
                self.add_result(message)
            elif role not in ("user", "system"):
                raise InvalidRequestError(f"{role!r} is not a role. Use 'system', 'user', 'assistant' or 'tool'.")
            elif message.tool_calls or message.raw_content:
                raise InvalidRequestError("Only an assistant message has calls or `raw_content`.")
            elif _is_blank(message.content):
                self.repaired("A blank message was left out.")
            elif role == "user":
                turns.append(message)
            else:
                self.add_system(message)
        self.draft.system = "\n\n".join(self.system)
        self.draft.messages = self.finished()

    def repaired(self, message: str) -> None:
        self.draft.report("repaired_history", "messages", message)

    def add_system(self, message: Message) -> None:
        if self.turns and self.quirks.inline_system:
            self.turns.append(message)
            return
        if self.turns:
            self.repaired("A later system message was moved into the system prompt.")
        self.system.append(message.text)

    def add_assistant(self, message: Message) -> None:
        content, calls = message.content, message.tool_calls
        if not message.raw_content and _is_blank(content):
            if not calls:
                self.repaired("A blank message was left out.")
                return
            if content:
                message = replace(message, content="")
        if not calls:
            self.turns.append(message)
            return
        native, changed, turns = message.raw_content, False, self.turns
        turns.append(message)
        first = len(turns)
        fitted = []
        for call in calls:
            fit = self.fitted_call(call, is_native=native is not None)
            changed |= fit is not call
            fitted.append(fit)
            places = self.waiting.get(call.id)
            # A result belongs to the latest turn that used its id.
            if places and places[0] >= first:
                places.append(len(turns))
            else:
                self.waiting[call.id] = [len(turns)]
            turns.append(fit)
        self.unanswered += len(calls)
        if changed:
            native = native and self.relabelled(native, fitted)
            turns[first - 1] = replace(message, tool_calls=fitted, raw_content=native)

    def native_or_portable(self, message: Message, is_carried_on: bool) -> Message:
        native, calls = message.raw_content or {}, message.tool_calls
        if not envelope.is_from(native, self.draft.issuer, self.dialect.name):
            calls = [replace(c, thought_signature=None) if c.thought_signature else c for c in calls]
            if not isinstance(native, dict) or native.get("opaque", True):
                why = "Reasoning and other native parts go back only to the API that made them."
                self.draft.report("dropped_reasoning", "messages", why)
        elif not envelope.is_unedited(message, native):
            if native.get("opaque"):
                why = "An edited turn is sent without its reasoning and other native parts."
                self.draft.report("dropped_reasoning", "messages", why)
        elif native.get("paused") and not is_carried_on:
            self.repaired("A paused turn that was never finished is sent as text.")
        elif native.get("opaque") or calls or not _is_blank(message.content):
            blocks = native["blocks"]
            while blocks and not native.get("paused") and self.dialect.dangles(blocks[-1]):
                blocks = blocks[:-1]
                self.draft.report("dropped_reasoning", "messages", "Reasoning that led to nothing was left out.")
            if blocks:
                return (
                    message
                    if blocks is native["blocks"]
                    else replace(message, raw_content={**native, "blocks": blocks})
                )
        return replace(message, tool_calls=calls, raw_content=None)

    def fitted_call(self, call: ToolCall, *, is_native: bool) -> ToolCall:
        if call.id in self.ids or not (is_native or self.is_legal_id(call.id or "")):
            call = replace(call, id=self.fresh_id(call.id or ""))
            self.repaired("Call ids that were illegal here, or used twice, were rewritten.")
        self.ids.add(call.id)
        if is_native:
            return call
        if not self.is_legal_name(call.name):
            self.repaired(f"The name of an earlier call to {call.name!r} is illegal here.")
            call = replace(call, name=re.sub(r"[^\w-]", "_", call.name, flags=re.A)[:64] or "_")
        if type(call.arguments) is not dict or call.raw_arguments is not None:
            call = replace(call, arguments=self.argument_object(call), raw_arguments=None)
        return call

    def argument_object(self, call: ToolCall) -> Json:
        given: object = call.raw_arguments or call.arguments or {}
        found = jsonio.object_in(given) if isinstance(given, str) else given
        if isinstance(found, dict):
            return found
        self.repaired(f"Call {call.id!r} had arguments that are not an object; {{}} was sent.")
        return {}

    def fresh_id(self, old: str) -> str:
        """Nine letters and digits suit every provider. A made-up id stays recognisable."""
        salt = len(self.ids)
        while True:
            new = f"c{crc32(f'{salt}/{old}'.encode(errors='replace')):08x}"
            if old.startswith(MADE_UP_PREFIX) and self.is_legal_id(MADE_UP_PREFIX + new):
                new = MADE_UP_PREFIX + new
            if new not in self.ids:
                return new
            salt += 1

    def relabelled(self, native: Json, calls: list[ToolCall]) -> Json:
        blocks = deepcopy(native["blocks"])
        self.dialect.label_calls(blocks, calls)
        return {**native, "blocks": blocks}

    def add_result(self, message: Message) -> None:
        if message.tool_call_id is None and None not in self.waiting:
            raise InvalidRequestError("A tool message needs `tool_call_id`: the call it answers.")
        if type(message.content) is not str:
            self.has_result_media = True
        places = self.waiting.get(message.tool_call_id)
        if not places:
            self.add_orphan_result(message)
            return
        place = places.pop(0)
        call = self.turns[place]
        assert isinstance(call, ToolCall)
        last = self.turns[-1]
        if last is not call and isinstance(last, Message) and last.role != "tool":
            self.repaired("A tool result was moved up to follow its call.")
        if message.tool_name != call.name or message.tool_call_id != call.id:
            message = replace(message, tool_name=call.name, tool_call_id=call.id)
        self.turns[place] = message
        self.unanswered -= 1

    def add_orphan_result(self, message: Message) -> None:
        if self.server_has_history:
            self.turns.append(message)
            return
        self.repaired(f"The result for {message.tool_call_id!r} has no call, and is sent as text.")
        lead = f"[Result of an earlier call to {message.tool_name or 'a tool'}]"
        content = message.content
        text: str | list[Part] = f"{lead}\n{content}" if isinstance(content, str) else [lead, *content]
        self.turns.append(Message("user", text))

    def finished(self) -> list[Message]:
        turns: list[Message] = self.turns  # type: ignore[assignment]
        if self.unanswered:
            turns = [self.stand_in(t) if isinstance(t, ToolCall) else t for t in self.turns]
        if self.has_result_media and not self.quirks.media_in_results:
            turns = self.with_media_moved(turns)
        if not self.quirks.user_after_results:
            turns = self.with_results_acknowledged(turns)
        if not turns:
            if self.server_has_history or "prompt" in self.draft.extensions:
                return turns
            raise InvalidRequestError("There is nothing to send. Give a prompt or a user message.")
        if self.quirks.user_first and turns[0].role == "assistant" and not self.server_has_history:
            self.repaired("The conversation must start with a user turn, so one was added.")
            turns.insert(0, Message("user", "(The conversation so far.)"))
        last = turns[-1]
        is_paused = last.raw_content and last.raw_content.get("paused")
        if last.role == "assistant" and not self.quirks.prefill and not is_paused:
            self.repaired("This model cannot continue an assistant turn, so it was asked to go on.")
            turns.append(Message("user", "Continue."))
        return turns

    def stand_in(self, call: ToolCall) -> Message:
        self.repaired(f"Call {call.id!r} has no result; the model is told so.")
        return Message("tool", _NO_RESULT, tool_call_id=call.id, tool_name=call.name)

    def with_media_moved(self, turns: list[Message]) -> list[Message]:
        why = "Tool results are text only here, so their media follow in a user message."
        self.draft.report("approximated", "messages", why)
        out: list[Message] = []
        moved: list[Part] = []
        for turn in [*turns, None]:
            if moved and (turn is None or turn.role != "tool"):
                out.append(Message("user", moved))
                moved = []
            if turn and turn.role == "tool" and not isinstance(turn.content, str):
                moved.append(f"[From the result of call {turn.tool_call_id}]")
                moved += [part for part in turn.content if not isinstance(part, str)]
                turn = replace(turn, content=turn.text or "See the attachment that follows.")
            if turn:
                out.append(turn)
        return out

    def with_results_acknowledged(self, turns: list[Message]) -> list[Message]:
        out: list[Message] = []
        for turn in turns:
            if out and out[-1].role == "tool" and turn.role in ("user", "system"):
                self.repaired("An assistant turn must follow tool results here, so one was added.")
                out.append(Message("assistant", "OK."))
            out.append(turn)
        return out


@cache
def _matcher(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern).fullmatch


def _is_blank(content: str | Sequence[Part]) -> bool:
    return not content or (type(content) is str and content.isspace())
