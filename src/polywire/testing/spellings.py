"""A `Reply` in each dialect: the whole response, and the frames of its stream."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct

from ..types import Json, ToolCall, Usage
from ..wire import jsonio
from .replies import Reply


class Spelled(Struct):
    whole: Json
    content: list[Json]
    """The frames up to the last piece of content."""
    closing: list[Json]


def _pieces(text: str, reply: Reply) -> list[str]:
    return [text[i : i + reply.piece_size] for i in range(0, len(text), reply.piece_size)]


def _arguments(call: ToolCall, reply: Reply) -> str:
    text = jsonio.dumps(call.arguments).decode()
    return text[: len(text) // 2] if reply.fault == "cut_tool_call" else text


def _counts(usage: Usage | None, *names: str) -> Json:
    counts = (usage.input, usage.output, usage.total) if usage else ()
    return dict(zip(names, counts, strict=False))


def _signature(serial: int) -> str:
    return f"c2ln{serial:08d}"


def _responses(reply: Reply, model: str, serial: int) -> Spelled:
    base = {"id": f"resp_{serial}", "object": "response", "created_at": 1, "model": model}
    base |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    frames: list[Json] = [{"type": "response.created", "response": {**base, "status": "in_progress", "output": []}}]
    items: list[Json] = []

    def add(item: Json, opened: Json, kind: str, text: str, part: Json | None = None) -> None:
        at: Json = {"output_index": len(items)}
        frames.append({"type": "response.output_item.added", **at, "item": item | opened})
        inner = {**at, "item_id": item["id"]}
        if part is not None:
            inner |= {"content_index": 0, "logprobs": []}
            frames.append({"type": "response.content_part.added", **inner, "part": part})
        elif "summary" in item:
            inner["summary_index"] = 0
        frames.extend({"type": f"response.{kind}.delta", **inner, "delta": p} for p in _pieces(text, reply))
        frames.append({"type": "response.output_item.done", **at, "item": item})
        items.append(item)

    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        item = {"type": "reasoning", "id": f"rs_{serial}", "summary": summary}
        item["encrypted_content"] = _signature(serial)
        add(item, {"summary": []}, "reasoning_summary_text", reply.reasoning)
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        item = {"type": "message", "id": f"msg_{serial}", "role": "assistant", "content": [part]}
        item["status"] = "completed"
        add(item, {"content": []}, "output_text", reply.text, part | {"text": ""})
    for call in reply.tool_calls:
        arguments = _arguments(call, reply)
        item = {"type": "function_call", "id": f"fc_{call.id}", "call_id": call.id}
        item |= {"name": call.name, "arguments": arguments}
        add(item, {"arguments": ""}, "function_call_arguments", arguments)

    whole: Json = {**base, "status": "completed", "output": items}
    if usage := _counts(reply.usage, "input_tokens", "output_tokens", "total_tokens"):
        whole["usage"] = usage
    if reply.stop != "end":
        reason = "max_output_tokens" if reply.stop == "max_tokens" else "content_filter"
        whole |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    frames.append({"type": f"response.{whole['status']}", "response": whole})
    frames = [frame | {"sequence_number": number} for number, frame in enumerate(frames)]
    return Spelled(whole, frames[:-1], frames[-1:])


def _chat(reply: Reply, model: str, serial: int) -> Spelled:
    base = {"id": f"chatcmpl-{serial}", "created": 1, "model": model}
    message: Json = {"role": "assistant", "content": reply.text or None}
    deltas: list[Json] = [{"role": "assistant", "content": ""}]
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    deltas += [{"reasoning_content": piece} for piece in _pieces(reply.reasoning, reply)]
    deltas += [{"content": piece} for piece in _pieces(reply.text, reply)]
    for index, call in enumerate(reply.tool_calls):
        function = {"name": call.name, "arguments": _arguments(call, reply)}
        native = {"id": call.id, "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(native)
        fragments = [native | {"function": function | {"arguments": ""}}]
        fragments += [{"function": {"arguments": p}} for p in _pieces(function["arguments"], reply)]
        deltas += [{"tool_calls": [{"index": index, **fragment}]} for fragment in fragments]

    def chunk(delta: Json, finish: str | None = None) -> Json:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return {**base, "object": "chat.completion.chunk", "choices": choices}

    normal = "tool_calls" if reply.tool_calls else "stop"
    finish = {"end": normal, "max_tokens": "length", "refusal": "content_filter"}[reply.stop]
    choice = {"index": 0, "message": message, "finish_reason": finish}
    whole = {**base, "object": "chat.completion", "choices": [choice]}
    closing = [chunk({}, finish)]
    if usage := _counts(reply.usage, "prompt_tokens", "completion_tokens", "total_tokens"):
        whole["usage"] = usage
        closing.append(chunk({}) | {"choices": [], "usage": usage})
    return Spelled(whole, [chunk(delta) for delta in deltas], closing)


def _messages(reply: Reply, model: str, serial: int) -> Spelled:
    usage = _counts(reply.usage, "input_tokens", "output_tokens")
    base = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": model}
    opening = {**base, "content": [], "usage": usage and usage | {"output_tokens": 1}}
    frames: list[Json] = [{"type": "message_start", "message": opening}]
    blocks: list[Json] = []

    def add(block: Json, opened: Json, kind: str, field: str, text: str) -> None:
        at = {"index": len(blocks)}
        deltas = [{"type": kind, field: piece} for piece in _pieces(text, reply)]
        if "signature" in block:
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        frames.append({"type": "content_block_start", **at, "content_block": block | opened})
        frames.extend({"type": "content_block_delta", **at, "delta": delta} for delta in deltas)
        frames.append({"type": "content_block_stop", **at})
        blocks.append(block)

    if reply.reasoning:
        block: Json = {"type": "thinking", "thinking": reply.reasoning}
        block["signature"] = _signature(serial)
        add(block, {"thinking": "", "signature": ""}, "thinking_delta", "thinking", reply.reasoning)
    if reply.text:
        add({"type": "text", "text": reply.text}, {"text": ""}, "text_delta", "text", reply.text)
    for call in reply.tool_calls:
        block = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        add(block, {"input": {}}, "input_json_delta", "partial_json", _arguments(call, reply))

    normal = "tool_use" if reply.tool_calls else "end_turn"
    stop = {"stop_reason": normal if reply.stop == "end" else reply.stop, "stop_sequence": None}
    closing: list[Json] = [{"type": "message_delta", "delta": stop, "usage": usage}]
    whole = {**base, "content": blocks, **stop, "usage": usage}
    return Spelled(whole, frames, [*closing, {"type": "message_stop"}])


def _generate_content(reply: Reply, model: str, serial: int) -> Spelled:
    usage = _counts(reply.usage, "promptTokenCount", "candidatesTokenCount", "totalTokenCount")

    def response(parts: list[Json], **candidate: str) -> Json:
        candidates = [{"content": {"role": "model", "parts": parts}, "index": 0, **candidate}]
        ids = {"modelVersion": model, "responseId": f"r{serial}"}
        return {"candidates": candidates, "usageMetadata": usage, **ids}

    calls: list[Json] = [
        {"functionCall": {"id": call.id, "name": call.name, "args": call.arguments}} for call in reply.tool_calls
    ]
    if calls:
        calls[0]["thoughtSignature"] = _signature(serial)
    texts = [(reply.reasoning, {"thought": True}), (reply.text, {})]
    parts = [{"text": text, **flags} for text, flags in texts if text]
    pieces = [{"text": piece, **flags} for text, flags in texts for piece in _pieces(text, reply)]
    finish = {"end": "STOP", "max_tokens": "MAX_TOKENS", "refusal": "SAFETY"}[reply.stop]
    return Spelled(
        response(parts + calls, finishReason=finish),
        [response([part]) for part in pieces + calls],
        [response([{"text": ""}], finishReason=finish)],
    )


def _interactions(reply: Reply, model: str, serial: int) -> Spelled:
    base = {"id": f"v1_{serial}", "object": "interaction", "model": model}
    frames: list[Json] = [{"event_type": "interaction.created", "interaction": {**base, "status": "in_progress"}}]
    steps: list[Json] = []

    def add(opened: Json, rest: Json, deltas: list[Json]) -> None:
        at = {"index": len(steps)}
        frames.append({"event_type": "step.start", **at, "step": opened})
        frames.extend({"event_type": "step.delta", **at, "delta": delta} for delta in deltas)
        frames.append({"event_type": "step.stop", **at})
        steps.append(opened | rest)

    if reply.reasoning:
        summary = {"type": "text", "text": reply.reasoning}
        signed = {"signature": _signature(serial)}
        deltas: list[Json] = [{"type": "thought_summary", "content": summary}]
        deltas.append({"type": "thought_signature", **signed})
        add({"type": "thought"}, {"summary": [summary], **signed}, deltas)
    if reply.text:
        deltas = [{"type": "text", "text": piece} for piece in _pieces(reply.text, reply)]
        add({"type": "model_output"}, {"content": [{"type": "text", "text": reply.text}]}, deltas)
    for call in reply.tool_calls:
        pieces = _pieces(_arguments(call, reply), reply)
        add(
            {"type": "function_call", "id": call.id, "name": call.name, "arguments": {}},
            {"arguments": call.arguments},
            [{"type": "arguments_delta", "arguments": piece} for piece in pieces],
        )

    normal = "requires_action" if reply.tool_calls else "completed"
    usage = _counts(reply.usage, "total_input_tokens", "total_output_tokens", "total_tokens")
    ended = {**base, "status": normal if reply.stop == "end" else "incomplete", "usage": usage}
    closing = [{"event_type": "interaction.completed", "interaction": ended}]
    return Spelled({**ended, "steps": steps}, frames, closing)


SPELLERS: dict[str, Callable[[Reply, str, int], Spelled]] = {
    "responses": _responses,
    "chat": _chat,
    "messages": _messages,
    "generate_content": _generate_content,
    "interactions": _interactions,
}
