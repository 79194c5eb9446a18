"""The tool loop: ask, run the calls, and ask again until the model is done."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypedDict

from msgspec.structs import replace

from ..errors import InvalidRequestError, RoundLimitError
from ..translation.incoming import joined
from ..types import Budget, GenerateRequest, GenerateResult, Message, ToolResult, ToolResultEvent
from .call import Call
from .effects import Emit, Flow
from .route import Route
from .toolbox import Approve, Impls, Toolbox
from .turn import take_turn


class LoopOptions(TypedDict, total=False):
    max_rounds: int
    """The most responses to ask for. The default is 10."""
    parallel: bool
    """Run the calls of one turn at the same time. On by default."""
    approve: Approve | None
    """Asked before each call: True allows it; False, or a reason as text, denies it."""
    budget: Budget | None


class Loop:
    runs_calls = True

    def __init__(self, route: Route, request: GenerateRequest, call: Call, impls: Impls, options: LoopOptions) -> None:
        self.route, self.call = route, call
        self.max_rounds = options.get("max_rounds", 10)
        if not (isinstance(self.max_rounds, int) and self.max_rounds > 0):
            raise InvalidRequestError("`max_rounds` must be a whole number above 0.")
        call.budget = options.get("budget")
        parallel = options.get("parallel", True)
        self.toolbox = Toolbox(request.tools, impls, options.get("approve"), parallel, call.hooks)
        self.request = replace(request, tools=self.toolbox.definitions)

    def answer(self) -> Flow[GenerateResult]:
        """Runs rounds until a turn has no calls. That turn is not yet added to the call."""
        paused = None
        for _ in range(self.max_rounds):
            if paused is None:
                result = yield from take_turn(self.route, self.request, self.call)
            else:
                result = yield from self._carry_on(paused)
            paused = result if result.stop_reason == "pause" else None
            if result.stop_reason == "tool_use" and self.runs_calls:
                yield from self._run_calls(result)
            elif paused is None:
                return result
        error = RoundLimitError(
            f"The model was not done after {self.max_rounds} rounds. Raise `max_rounds`, or add "
            "`error.partial.messages` to the history and call again."
        )
        error.partial = replace(result, tool_calls=[], stop_reason="incomplete", error=error)
        raise error

    def add(self, result: GenerateResult, replies: Sequence[Message]) -> None:
        """Makes the next request follow from `result` and our replies to it."""
        self.call.messages += [result.message, *replies]
        request, dialect = self.request, self.route.primary.dialect
        extensions = dict(request.extensions or {})
        history = [*request.messages, result.message]
        if dialect.chain_key and extensions.get(dialect.chain_key):
            # With `store` off the new response cannot be named, so the turns since the old one go.
            if self.route.primary.extensions_for(request).get("store") is not False:
                extensions[dialect.chain_key], history = result.response_id, []
        elif dialect.uses_server_state(extensions):
            history = []
        # A choice that forced every round would never let the model answer.
        choice = request.tool_choice if request.tool_choice in ("auto", "none") else None
        self.request = replace(
            request, messages=[*history, *replies], tool_choice=choice, extensions=extensions or None
        )

    def _run_calls(self, result: GenerateResult) -> Flow[None]:
        known = len(self.call.tool_results)

        def record(results: list[ToolResult]) -> None:
            self.add(result, [one.message for one in results])
            self.call.tool_results += results
            self.call.commit()

        assert self.call.current
        yield from self.toolbox.run(result.tool_calls, self.call.current[1], self.call.deadline, record)
        yield Emit([ToolResultEvent(one) for one in self.call.tool_results[known:]])

    def _carry_on(self, paused: GenerateResult) -> Flow[GenerateResult]:
        """Only the endpoint that paused a turn can finish it."""
        assert self.call.current
        endpoint = self.call.current[0]
        request = self.route.request_for(endpoint, self.request)
        if fields := endpoint.dialect.continuation(paused.raw):
            request = replace(request, extensions={**(request.extensions or {}), **fields})
        else:
            request = replace(request, messages=[*request.messages, paused.message], tool_choice=None)
        with self.call.after(paused):
            rest = yield from take_turn(Route(endpoint), request, self.call)
        return joined(paused, rest, natively=True)
