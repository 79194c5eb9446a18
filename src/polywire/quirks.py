"""The ways in which APIs and models differ, as data. `vendors.py` holds the values."""

from __future__ import annotations

from typing import Literal, get_args

from msgspec import Struct

from .types import Effort

EFFORTS: tuple[Effort, ...] = get_args(Effort)


class SchemaRules(Struct, frozen=True, kw_only=True):
    """The part of JSON Schema that a provider's constrained decoding takes."""

    keywords: frozenset[str] | None = None
    """The constraints that it enforces; the rest move into descriptions. None means all."""
    formats: frozenset[str] | None = None
    object_root: bool = False
    closed_objects: bool = False
    all_required: bool = False
    recursion: bool = True
    max_min_items: int | None = None


class Quirks(Struct, frozen=True, kw_only=True):
    """What one model takes on one API. The defaults suit a plain compatible server."""

    sampling: Literal["always", "without_reasoning", "never"] = "always"
    """When `temperature` and `top_p` are accepted."""
    reasons_by_default: bool = False
    max_temperature: float = 2.0
    one_sampler: bool = False
    """`temperature` and `top_p` cannot be set together."""
    max_stops: int | None = None
    min_max_tokens: int = 1
    default_max_tokens: int | None = None
    max_tokens_field: str = "max_tokens"
    efforts: tuple[Effort, ...] = EFFORTS
    thinking_budget: bool = False
    """Reasoning is set as a number of tokens, not a level."""
    forced_tools: Literal[True, False, "without_reasoning"] = True
    tool_name: str = r"[a-zA-Z0-9_-]{1,64}"
    schema: SchemaRules = SchemaRules()
    loose_tool_refs: bool = True
    """A tool that is not strict may use `$ref` in any way."""
    json_schema: bool = True
    """It can hold an answer to a schema. If not, the schema goes in the system prompt."""
    loose_output: bool = True
    """An answer's schema may be sent as it is, with `strict` off."""
    json_with_tools: bool = False
    """The model can still call tools while its answer is held to a schema."""

    inline_system: bool = True
    """System messages may stand anywhere in the conversation."""
    user_first: bool = False
    prefill: bool = True
    """The conversation may end with an assistant turn."""
    user_after_results: bool = True
    """A user turn may follow tool results directly."""
    call_id: str = r"[a-zA-Z0-9_-]{1,40}"
    signed_calls: bool = False
    """Gemini: the first call of a turn needs a thought signature."""
    reasoning_on_calls: bool = False
    """Chat: a turn with calls needs `reasoning_content`."""
    encrypted_reasoning: bool = False
    """Responses: reasoning can be replayed only if its encrypted form is asked for."""
    system_with_state: bool = True
    background: bool = True

    media: str = ".*"
    """The media types that it reads. Text documents that it does not read are sent as text."""
    document_urls: bool = True
    file_refs: bool = True
    image_refs: bool = True
    """An uploaded image goes in an image block."""
    media_in_results: bool = True

    search: Literal["openai", "xai", "native"] | None = None
    """Which web search it has; `native` is the dialect's own."""
    max_embed_texts: int = 64
    hides_truncation: bool = False
    """It may report a normal end on reaching `max_tokens`."""
    model_in_path: bool = False
    """Messages: the model is named in the path and the version in the body, as on Vertex."""
    partial_args: bool = False
    """Gemini: a call's arguments can be streamed."""
    reasoning_object: bool = False
    """Chat: the effort is spelled `reasoning.effort`."""
    stream_usage: bool = True
    """Chat: usage in a stream must be asked for."""
    normal_stops: tuple[str, ...] = ()
    """More stop reasons that mean a normal end."""
