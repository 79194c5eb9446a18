"""Providers that answer from a script, through the real adapters."""

from __future__ import annotations

from typing import Unpack

from ..provider import AsyncLLMProvider, LLMProvider, ProviderOptions
from .script import Step
from .transport import ScriptedTransport


class ScriptedProvider(LLMProvider):
    """Gives `steps` in order. It does not retry unless told to, so a scripted error is raised."""

    def __init__(self, *steps: Step, name: str = "openai/test", **options: Unpack[ProviderOptions]) -> None:
        script = ScriptedTransport(*steps)
        self.add, self.requests = script.add, script.requests
        super().__init__(name, _offline(script, options))


class AsyncScriptedProvider(AsyncLLMProvider):
    """`ScriptedProvider`, for asyncio."""

    def __init__(self, *steps: Step, name: str = "openai/test", **options: Unpack[ProviderOptions]) -> None:
        script = ScriptedTransport(*steps)
        self.add, self.requests = script.add, script.requests
        super().__init__(name, _offline(script, options))


def _offline(script: ScriptedTransport, options: ProviderOptions) -> ProviderOptions:
    named = options.get("fallback") or ()
    fallback = [LLMProvider(one, _offline(script, {})) if isinstance(one, str) else one for one in named]
    return {"api_key": "test-key-0000", "max_retries": 0, "transport": script, **options, "fallback": fallback}
