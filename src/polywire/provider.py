"""The sync and async faces. Each method hands a flow to its driver."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self, Unpack

from .drivers import blocking
from .endpoint import Endpoint
from .flows import turn
from .flows.call import Call
from .flows.effects import Flow
from .options import EndpointOptions, check_options
from .streams import AsyncStream, Stream
from .translation.validation import as_request
from .types import GenerateResult, PreparedRequest, Prompt, RequestFields
from .wire import jsonio
from .wire.http import masked


class ProviderOptions(EndpointOptions, total=False):
    deadline: float | None


class _Provider:
    def __init__(self, name: str, options: ProviderOptions) -> None:
        check_options(options, ProviderOptions.__optional_keys__)
        self._endpoint = Endpoint(name, options)
        self._deadline = options.get("deadline")

    def prepare(
        self, req: Prompt, *, stream: bool = False, **fields: Unpack[RequestFields]
    ) -> PreparedRequest:
        """The HTTP request that `generate` or `stream` would send, and its warnings."""
        draft, body = self._endpoint.translate(as_request(req, fields), stream=stream)
        http = self._endpoint.generation(draft, body)
        assert isinstance(http.body, bytes)
        body = jsonio.loads(http.body)
        return PreparedRequest(http.method, http.url, masked(http.headers), body, [*draft.losses])

    def _generate(
        self, req: Prompt, fields: Mapping[str, Any], *, stream: bool
    ) -> Flow[GenerateResult]:
        call = Call(stream=stream, deadline=self._deadline)
        return turn.generate(self._endpoint, as_request(req, fields), call)


class LLMProvider(_Provider):
    def generate(self, req: Prompt, **fields: Unpack[RequestFields]) -> GenerateResult:
        return blocking.run(self._generate(req, fields, stream=False))

    def stream(self, req: Prompt, **fields: Unpack[RequestFields]) -> Stream:
        return Stream(self._generate(req, fields, stream=True))

    def close(self) -> None:
        self._endpoint.network.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncLLMProvider(_Provider):
    async def generate(self, req: Prompt, **fields: Unpack[RequestFields]) -> GenerateResult:
        from .drivers import awaiting

        return await awaiting.run(self._generate(req, fields, stream=False))

    def stream(self, req: Prompt, **fields: Unpack[RequestFields]) -> AsyncStream:
        return AsyncStream(self._generate(req, fields, stream=True))

    async def aclose(self) -> None:
        await self._endpoint.network.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def get_provider(name: str, **options: Unpack[ProviderOptions]) -> LLMProvider:
    return LLMProvider(name, options)


def get_async_provider(name: str, **options: Unpack[ProviderOptions]) -> AsyncLLMProvider:
    return AsyncLLMProvider(name, options)
