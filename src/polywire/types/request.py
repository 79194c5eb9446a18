"""What a caller asks for."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from msgspec import Struct, field

from .messages import Json, Message

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
ToolChoice = Literal["auto", "none", "required"] | Mapping[str, str]


class ToolDef(Struct):
    """A tool that the model may call."""

    name: str
    description: str = ""
    parameters: Json = field(default_factory=lambda: {"type": "object", "properties": {}})
    """A JSON Schema for the arguments."""
    strict: bool = False
    """Have the provider constrain the arguments to the schema, where it can."""

    def __post_init__(self) -> None:
        self.description, self.strict = self.description or "", bool(self.strict)


class Tool(Struct):
    """A definition with the function that runs it, which is called with keyword arguments."""

    definition: ToolDef
    function: Callable[..., Any]


AnyTool = ToolDef | Tool | Callable[..., Any]


class WebSearch(Struct, kw_only=True, omit_defaults=True):
    """Settings for the provider's own web search."""

    allowed_domains: Sequence[str] | None = None
    blocked_domains: Sequence[str] | None = None
    max_uses: int | None = None
    location: Mapping[str, str] | None = None
    """Any of `city`, `region`, `country` and `timezone`."""


class GenerateRequest(Struct, kw_only=True):
    """One request, in terms that every provider shares. What is unset is not sent."""

    model: str | None = None
    """Defaults to the model in the provider's name."""
    messages: Sequence[Message] = ()
    system: str | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    stop: str | Sequence[str] | None = None
    tools: Sequence[AnyTool] = ()
    tool_choice: ToolChoice | None = None
    """`"auto"`, `"none"`, `"required"` or `{"name": ...}`."""
    json_schema: Mapping[str, Any] | None = None
    """A JSON Schema for the answer, bare or as `{"name": ..., "schema": ..., "strict": ...}`."""
    reasoning: Effort | None = None
    cache: bool | Literal["5m", "1h"] | None = None
    """Ask the provider to cache the prompt, and for how long."""
    web_search: WebSearch | None = None
    extensions: Mapping[str, Any] | None = None
    """Provider-specific body fields, never translated."""
    extra_headers: Mapping[str, str] | None = None


class RequestFields(TypedDict, total=False):
    """The fields of `GenerateRequest` that methods also take by keyword."""

    model: str | None
    system: str | None
    max_tokens: int | None
    temperature: float | None
    top_p: float | None
    stop: str | Sequence[str] | None
    tools: Sequence[AnyTool]
    tool_choice: ToolChoice | None
    json_schema: Mapping[str, Any] | None
    reasoning: Effort | None
    cache: bool | Literal["5m", "1h"] | None
    web_search: WebSearch | None
    extensions: Mapping[str, Any] | None
    extra_headers: Mapping[str, str] | None


Prompt = GenerateRequest | str | Message | Sequence[Message | Mapping[str, Any]]
