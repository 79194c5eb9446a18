"""Accepts the forms in which callers give a request, and refuses a wrong one before it is sent."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import inf
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from ..errors import InvalidRequestError
from ..quirks import EFFORTS
from ..types import GenerateRequest, Message, Prompt, Tool, ToolDef, WebSearch

_ONLY_MESSAGES = frozenset({Message})
_LOCATION_KEYS = {"city", "region", "country", "timezone"}


def _number(low: float, high: float, kind: type[float]) -> Callable[[Any], bool]:
    return lambda v: isinstance(v, (kind, int)) and not isinstance(v, bool) and low <= v <= high


def _list_of(is_item: Callable[[Any], object]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, (list, tuple)) and all(map(is_item, value))


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and value != ""


def _is_mapping(value: Any) -> bool:
    return isinstance(value, dict | Mapping)


def _is_choice(value: Any) -> bool:
    if _is_mapping(value):
        return value.keys() == {"name"} and _is_text(value["name"])
    return value in ("auto", "none", "required")


_are_texts = _list_of(_is_text)
_Rule = tuple[Callable[[Any], object], str]
_COUNT: _Rule = (_number(1, inf, int), "a whole number above 0")
_DOMAINS: _Rule = (lambda v: v and _are_texts(v), "a list of one or more domains")
_RULES: dict[str, _Rule] = {
    "model": (_is_text, "a model's name"),
    "system": (lambda v: isinstance(v, str), "text"),
    "max_tokens": _COUNT,
    "temperature": (_number(0, 2, float), "a number from 0 to 2"),
    "top_p": (_number(0, 1, float), "a number from 0 to 1"),
    "stop": (lambda v: _is_text(v) or _are_texts(v), "text or a list of texts"),
    "tools": (
        _list_of(lambda tool: isinstance(tool, (ToolDef, Tool)) or callable(tool)),
        "a list of ToolDef or functions (a provider's own tools go in `extensions`)",
    ),
    "tool_choice": (_is_choice, "'auto', 'none', 'required' or {'name': ...}"),
    "json_schema": (_is_mapping, "a JSON Schema (for a type, use structured_output)"),
    "reasoning": (lambda v: v in EFFORTS, f"one of {', '.join(EFFORTS)}"),
    "cache": (lambda v: v in (True, False, "5m", "1h"), "True, False, '5m' or '1h'"),
    "web_search": (lambda v: isinstance(v, WebSearch), "a WebSearch"),
    "extensions": (lambda v: _is_mapping(v) and "stream" not in v, "a dict without `stream`"),
    "extra_headers": (_is_mapping, "a dict"),
}
_SEARCH_RULES: dict[str, _Rule] = {
    "allowed_domains": _DOMAINS,
    "blocked_domains": _DOMAINS,
    "max_uses": _COUNT,
    "location": (
        lambda v: _is_mapping(v) and v and v.keys() <= _LOCATION_KEYS,
        "a dict of city, region, country or timezone",
    ),
}


def as_request(prompt: Prompt, fields: Mapping[str, Any]) -> GenerateRequest:
    if fields and (unknown := fields.keys() - _RULES.keys()):
        raise InvalidRequestError(
            f"`{min(unknown)}` is not a request field. Put a provider's own fields in "
            f"`extensions`, or use one of: {', '.join(_RULES)}."
        )
    if isinstance(prompt, GenerateRequest):
        request = replace(prompt, **fields, messages=as_messages(prompt.messages))
    else:
        request = GenerateRequest(**fields, messages=as_messages(prompt))
    _check(request, _RULES)
    request.tools = request.tools or ()
    if search := request.web_search:
        _check(search, _SEARCH_RULES)
        if search.allowed_domains and search.blocked_domains:
            raise InvalidRequestError("Give `allowed_domains` or `blocked_domains`, not both.")
    return request


def as_messages(given: object) -> list[Message]:
    if isinstance(given, str):
        return [Message("user", given)]
    if isinstance(given, Message):
        return [given]
    if isinstance(given, (list, tuple)):
        if _ONLY_MESSAGES.issuperset(map(type, given)):
            return list(given)
        from .openai_format import from_openai

        return from_openai(given)
    raise InvalidRequestError(f"Expected text, a list of Message or a GenerateRequest, not {given!r:.80}.")


def _check(subject: Struct, rules: dict[str, _Rule]) -> None:
    for name, value in asdict(subject).items():
        if value is not None and name in rules and not rules[name][0](value):
            shown = type(value).__name__ if name == "extra_headers" else f"{value!r:.80}"
            raise InvalidRequestError(f"`{name}` must be {rules[name][1]}, not {shown}.")
