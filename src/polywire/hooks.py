"""Watching calls as they happen."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any

from msgspec import Struct

from .errors import PolywireError
from .types import GenerateRequest, GenerateResult, ToolCall


class RequestInfo(Struct, eq=False):
    """One request to one provider. The same object comes with its retries and its outcome."""

    provider: str
    api: str
    model: str
    base_url: str
    stream: bool
    request: GenerateRequest


class Hooks:
    """Override what you need, and pass `hooks=[...]` to a provider.

    Hooks run in line, so keep them quick. If an `on_` method raises, the error is logged and the
    call goes on.
    """

    def on_request(self, info: RequestInfo) -> None:
        """Exactly one of `on_result` and `on_error` follows."""

    def on_retry(self, info: RequestInfo, error: PolywireError, delay: float) -> None:
        """The request goes again after `delay` seconds."""

    def on_result(self, info: RequestInfo, result: GenerateResult) -> None:
        """`result` is this response alone, not the sum over a tool loop."""

    def on_error(self, info: RequestInfo, error: BaseException) -> None:
        """The retries are over. A stream that was closed or cancelled gives `GeneratorExit`."""

    def on_fallback(self, error: PolywireError, target: str) -> None:
        """`target`, as `vendor/model`, is asked next."""

    def around_tool(self, call: ToolCall) -> AbstractContextManager[object]:
        """Entered around a tool's function, in its thread or task."""
        return nullcontext()


def notify(hooks: Sequence[Hooks], method: str, *arguments: object) -> None:
    for hook in hooks:
        try:
            getattr(hook, method)(*arguments)
        except Exception:
            import logging

            logging.getLogger("polywire").exception("A hook raised.")


def observed(hooks: Sequence[Hooks], call: ToolCall, function: Callable[[], Any]) -> Callable[[], Any]:
    from inspect import iscoroutinefunction

    def entered(stack: ExitStack) -> Any:
        for hook in hooks:
            stack.enter_context(hook.around_tool(call))
        return function()

    def blocking() -> Any:
        with ExitStack() as stack:
            return entered(stack)

    async def awaiting() -> Any:
        with ExitStack() as stack:
            return await entered(stack)

    return awaiting if iscoroutinefunction(function) else blocking
