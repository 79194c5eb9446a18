"""Fits a request's settings, tools and schema to what the model accepts."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ..dialects.base import Draft
from ..errors import InvalidRequestError, UnsupportedError
from ..quirks import EFFORTS, SchemaRules
from ..schema.adapt import Adapted, adapt
from ..types import AnyTool, Json, Tool, ToolDef
from ..wire import jsonio

_LOOSE = SchemaRules(object_root=True)
_NOT_AT_ROOT = ("anyOf", "oneOf", "allOf", "$ref")
_WRAPPER_KEYS = {"name", "schema", "strict", "description"}


def fit_settings(draft: Draft) -> None:
    request, quirks = draft.request, draft.quirks
    if request.max_tokens is None:
        request.max_tokens = quirks.default_max_tokens
    elif request.max_tokens < quirks.min_max_tokens:
        request.max_tokens = least = quirks.min_max_tokens
        draft.report("changed_setting", "max_tokens", f"The least that this API takes is {least}.")
    if request.reasoning:
        _fit_effort(draft, request.reasoning)
    if request.temperature is not None or request.top_p is not None:
        _fit_sampling(draft)
    if request.stop is not None:
        stops = [request.stop] if isinstance(request.stop, str) else list(request.stop)
        request.stop = stops[: quirks.max_stops] or None
        if lost := stops[len(request.stop or ()) :]:
            why = f"This model takes {quirks.max_stops or 'no'} stop sequences; {lost} not sent."
            draft.report("dropped_setting", "stop", why)
    if request.web_search and not quirks.search:
        raise UnsupportedError(
            "This API and model have no web search. On OpenAI and xAI, use api='responses'. "
            "For a gateway that passes it on, name the real vendor and set `base_url`."
        )


def _fit_effort(draft: Draft, wanted: str) -> None:
    offered = draft.quirks.efforts
    if not offered:
        draft.request.reasoning = None
        if wanted != "none":
            draft.report("dropped_setting", "reasoning", "This model has no reasoning setting.")
    elif wanted not in offered:
        rank = EFFORTS.index(wanted)
        # "none" is never the nearest thing to some reasoning.
        nearest = min(offered, key=lambda e: (e == "none", abs(EFFORTS.index(e) - rank)))
        draft.request.reasoning = nearest
        draft.report("changed_setting", "reasoning", f"This model's nearest level is {nearest!r}.")


def _reasons(draft: Draft) -> bool:
    effort, thinking = draft.request.reasoning, draft.extensions.get("thinking")
    if effort is None and isinstance(thinking, Mapping):
        return thinking.get("type") != "disabled"
    return draft.quirks.reasons_by_default if effort is None else effort != "none"


def _fit_sampling(draft: Draft) -> None:
    request, quirks = draft.request, draft.quirks
    if quirks.sampling == "never" or (quirks.sampling == "without_reasoning" and _reasons(draft)):
        for name in ("temperature", "top_p"):
            if getattr(request, name) is not None:
                setattr(request, name, None)
                why = "This model refuses it. To send it anyway, put it in `extensions`."
                draft.report("dropped_setting", name, why)
    if request.temperature is None:
        return
    if request.temperature > quirks.max_temperature:
        request.temperature = most = quirks.max_temperature
        draft.report("changed_setting", "temperature", f"The most that this API takes is {most:g}.")
    if quirks.one_sampler and request.top_p is not None:
        request.top_p = None
        draft.report("dropped_setting", "top_p", "This model takes it only without `temperature`.")


def fit_tools(draft: Draft) -> None:
    request, quirks = draft.request, draft.quirks
    tools: dict[str, ToolDef] = {}
    is_legal = re.compile(quirks.tool_name).fullmatch
    definitions = [tool if type(tool) is ToolDef else definition_of(tool) for tool in request.tools]
    must_check_refs = not quirks.loose_tool_refs and _has_refs([tool.parameters for tool in definitions])
    for tool in definitions:
        if not (isinstance(tool.name, str) and is_legal(tool.name)):
            raise InvalidRequestError(f"The tool name {tool.name!r} must match {quirks.tool_name}.")
        if tool.name in tools:
            raise InvalidRequestError(f"Two tools are named {tool.name!r}. Rename one.")
        tools[tool.name] = _fitted_tool(tool, draft, must_check_refs)
    draft.tools = list(tools.values())

    choice = request.tool_choice
    if choice is None:
        return
    has_others = bool(draft.extensions.get("tools") or request.web_search)
    if not isinstance(choice, str):
        request.tool_choice = dict(choice)
        if choice["name"] not in tools and not has_others:
            raise InvalidRequestError(f"`tool_choice` names {choice['name']!r}, which is no tool.")
    if choice in ("auto", "none"):
        request.tool_choice = choice if tools or has_others else None
    elif not (tools or has_others):
        raise InvalidRequestError("`tool_choice` is 'required', but there are no `tools`.")
    elif not quirks.forced_tools or (quirks.forced_tools == "without_reasoning" and _reasons(draft)):
        request.tool_choice = "auto"
        draft.report("changed_setting", "tool_choice", "This model cannot be forced to call a tool.")


def definition_of(tool: AnyTool) -> ToolDef:
    if isinstance(tool, ToolDef):
        return tool
    from ..schema.functions import signature_of

    return (tool if isinstance(tool, Tool) else signature_of(tool)).definition


def _has_refs(schemas: object) -> bool:
    return b'"$ref"' in jsonio.dumps(schemas)


def _fitted_tool(tool: ToolDef, draft: Draft, must_check_refs: bool) -> ToolDef:
    schema = tool.parameters or {"type": "object", "properties": {}}
    if not isinstance(schema, dict) or not isinstance(tool.description, str):
        raise InvalidRequestError(f"Tool {tool.name!r} needs a text description and a JSON Schema.")
    if not tool.strict and (
        schema is tool.parameters
        and schema.get("type") == "object"
        and schema.keys().isdisjoint(_NOT_AT_ROOT)
        and not (must_check_refs and _has_refs(schema))
    ):
        return tool
    adapted = adapt(schema, draft.quirks.schema if tool.strict else _LOOSE)
    _report_weakened(draft, f"tools.{tool.name}", adapted)
    if adapted.restore:
        draft.restore_arguments[tool.name] = adapted.restore
    return ToolDef(tool.name, tool.description, adapted.schema, tool.strict)


def fit_output(draft: Draft, given: Mapping[str, Any], *, may_reshape: bool) -> None:
    """`may_reshape` says that the caller will map the answer back with `draft.restore_output`."""
    is_wrapped = isinstance(given.get("schema"), Mapping) and given.keys() <= _WRAPPER_KEYS
    output: Json = {"name": "answer", "strict": True, **(given if is_wrapped else {"schema": given})}
    output["name"] = re.sub(r"[^\w-]", "_", str(output["name"]), flags=re.ASCII)[:64]
    if not draft.quirks.json_schema:
        schema = jsonio.dumps(output["schema"]).decode()
        rule = f"Answer with only JSON that matches this schema: {schema}"
        draft.request.system = "\n\n".join(filter(None, [draft.request.system, rule]))
        draft.report("weakened_schema", "json_schema", "This API cannot enforce it; it is in the prompt.")
        return
    draft.output = output
    if not output["strict"] and draft.quirks.loose_output:
        return
    adapted = adapt(output["schema"], draft.quirks.schema)
    if adapted.restore is None or may_reshape:
        output["schema"], draft.restore_output = adapted.schema, adapted.restore
        _report_weakened(draft, "json_schema", adapted)
    elif draft.quirks.loose_output and output["schema"].get("type") == "object":
        output["strict"] = False
        why = "As written it cannot be strict here. structured_output() can enforce it."
        draft.report("weakened_schema", "json_schema", why)
    else:
        raise UnsupportedError(
            "This provider takes the schema only in another shape. Use structured_output(), which maps the answer back."
        )


def _report_weakened(draft: Draft, field: str, adapted: Adapted) -> None:
    if adapted.weakened:
        more = f" and {len(adapted.weakened) - 8} more" if len(adapted.weakened) > 8 else ""
        why = f"The provider does not enforce {', '.join(adapted.weakened[:8])}{more}."
        draft.report("weakened_schema", field, why)
