"""The functions behind a request's tools, and the running of one turn's calls."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..dialects.base import Draft
from ..errors import CallbackError, DeadlineError, InvalidRequestError
from ..hooks import Hooks, observed
from ..translation.content import fitted_content
from ..types import AnyTool, FileRef, Json, Media, Message, Part, Tool, ToolCall, ToolDef, ToolResult
from ..wire import jsonio
from .effects import Flow, Job, invoke, run_jobs

Impls = Mapping[str, Callable[..., Any]] | Sequence[Callable[..., Any] | Tool]
Approve = Callable[[ToolCall], bool | str | Awaitable[bool | str]]
_MAX_ERROR_TEXT = 2000


class _Entry(Struct):
    function: Callable[..., Any]
    load: Callable[[Json], Json]


class Toolbox:
    def __init__(
        self,
        declared: Sequence[AnyTool],
        impls: Impls,
        approve: Approve | None = None,
        parallel: bool = True,
        hooks: Sequence[Hooks] = (),
    ) -> None:
        self.definitions = [tool for tool in declared if isinstance(tool, ToolDef)]
        self._approve, self._parallel, self._hooks = approve, parallel, hooks
        self._entries: dict[str, _Entry] = {}
        self._given = {tool.name: tool for tool in self.definitions}
        if not isinstance(impls, Mapping | list | tuple):
            raise InvalidRequestError("`impls` must be a list of functions, or {name: function}.")
        for tool in declared:
            if not isinstance(tool, ToolDef):
                self._add(None, tool)
        for name, tool in impls.items() if isinstance(impls, Mapping) else ((None, t) for t in impls):
            self._add(name, tool)

    @property
    def has_functions(self) -> bool:
        return bool(self._entries)

    def _add(self, name: str | None, tool: Tool | Callable[..., Any]) -> None:
        function = tool.function if isinstance(tool, Tool) else tool
        if not callable(function):
            raise InvalidRequestError(f"A tool needs a function, not {function!r:.80}.")
        if isinstance(tool, Tool):
            definition = replace(tool.definition, name=name or tool.definition.name)
            self.definitions.append(definition)
            entry = _Entry(function, partial(_checked_against, definition, function))
        elif declared := self._given.get(name or getattr(function, "__name__", "")):
            definition, entry = declared, _Entry(function, partial(_checked_against, declared, function))
        else:
            from ..schema.functions import signature_of

            signature = signature_of(function)
            definition = replace(signature.definition, name=name or signature.definition.name)
            self.definitions.append(definition)
            entry = _Entry(function, signature.load)
        if definition.name in self._entries:
            raise InvalidRequestError(f"Two tools are named {definition.name!r}. Rename one.")
        self._entries[definition.name] = entry

    def run(
        self, calls: Sequence[ToolCall], draft: Draft, deadline: float, record: Callable[[list[ToolResult]], None]
    ) -> Flow[None]:
        """Once the calls are approved, `record` is called even if the run is interrupted."""
        plans: list[Job | ToolResult] = []
        for call in calls:
            plans.append((yield from self._plan(call, deadline)))
        jobs = [plan for plan in plans if isinstance(plan, Job)]
        try:
            for batch in [jobs] if self._parallel and jobs else [[job] for job in jobs]:
                yield from run_jobs(batch, deadline)
        finally:
            record([_outcome(call, plan, draft) for call, plan in zip(calls, plans, strict=True)])

    def _plan(self, call: ToolCall, deadline: float) -> Flow[Job | ToolResult]:
        entry = self._entries.get(call.name)
        if entry is None:
            known = ", ".join(self._entries) or "none"
            problem = LookupError(f"There is no tool named {call.name!r}. The tools are: {known}.")
            return _failed(call, str(problem), problem)
        try:
            arguments = entry.load(call.arguments)
        except InvalidRequestError:
            raise
        except Exception as error:  # A type's own validators can raise anything.
            return _failed(call, f"Invalid arguments: {error}", error)
        if self._approve:
            try:
                verdict = yield from invoke(partial(self._approve, call), deadline)
            except DeadlineError:
                raise
            except Exception as error:
                raise CallbackError(f"`approve` raised {error!r}. No call was run.") from error
            if not verdict or isinstance(verdict, str):
                return _failed(call, f"The user denied this call. {verdict or ''}".strip())
        function = partial(entry.function, **arguments)
        return Job(observed(self._hooks, call, function) if self._hooks else function)


def _checked_against(definition: ToolDef, function: Callable[..., Any], arguments: Json) -> Json:
    """The definition decides what is valid. The function still gets the types that it names."""
    from ..schema.functions import signature_of
    from ..schema.shapes import shape_of

    shape_of(definition.parameters or {}).load(arguments)
    # A function that changes its arguments must not change the history.
    loaded = deepcopy(arguments)
    with suppress(InvalidRequestError):
        for name, shape in signature_of(function).shapes.items():
            with suppress(KeyError, ValueError):
                loaded[name] = shape.load(arguments[name])
    return loaded


def _outcome(call: ToolCall, plan: Job | ToolResult, draft: Draft) -> ToolResult:
    if isinstance(plan, ToolResult):
        return plan
    if not plan.finished:
        state = "It may have taken effect." if plan.started else "It was not run."
        return _failed(call, f"The call was interrupted. {state}")
    if plan.error is not None:
        return _failed(call, f"{type(plan.error).__name__}: {plan.error}", plan.error)
    try:
        message = Message("tool", _content(plan.value), tool_call_id=call.id, tool_name=call.name)
        fitted_content(message, draft)
    except Exception as error:  # Recorded, such a result would block every later request.
        return replace(_failed(call, f"The call ran, but its result cannot be sent: {error}", error), value=plan.value)
    return ToolResult(call, message, plan.value)


def _failed(call: ToolCall, why: str, exception: BaseException | None = None) -> ToolResult:
    # An error from another process can carry that process's stack in its text.
    text = why.partition("Traceback (most recent call last)")[0].strip()[:_MAX_ERROR_TEXT]
    message = Message("tool", text, tool_call_id=call.id, tool_name=call.name, is_error=True)
    return ToolResult(call, message, exception=exception)


def _content(value: Any) -> str | list[Part]:
    items = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(item, Media | FileRef) for item in items):
        return [item if isinstance(item, Part) else _text(item) for item in items]
    return _text(value)


def _text(value: Any) -> str:
    try:
        return value if isinstance(value, str) else jsonio.dumps(value).decode()
    except InvalidRequestError:
        return str(value)
