from __future__ import annotations

import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from functools import cache
from typing import Any, Self, Unpack

from ..flows.effects import Flow
from ..flows.toolbox import Impls
from ..services import batches, embeddings, files, models
from ..services.file_body import Progress
from ..streams import AsyncStream
from ..types import Batch, Embeddings, FileRef, GenerateResult, Json, ModelInfo, Prompt, RequestFields
from ..values import AsyncStructuredStream, Parsed
from .base import BaseProvider, MapFields, ProviderOptions, Schema, SearchFields, StructuredFields, T, ToolFields


def run(flow: Flow[T]) -> Awaitable[T]:
    return _driver()(flow)


@cache
def _driver() -> Callable[[Flow[Any]], Awaitable[Any]]:
    from ..drivers import awaiting  # asyncio is slow to import, and sync programs do without it.

    return awaiting.run


class AsyncLLMProvider(BaseProvider):
    """`LLMProvider`, for asyncio. One instance can serve several event loops."""

    def __init__(self, name: str, options: ProviderOptions) -> None:
        super().__init__(name, options)
        for endpoint in self._route.endpoints:
            endpoint.network.prepare_async(endpoint.base_url)

    async def generate(self, req: Prompt, **fields: Unpack[RequestFields]) -> GenerateResult:
        return await run(self._generate(self._call(), req, fields))

    def stream(self, req: Prompt, **fields: Unpack[RequestFields]) -> AsyncStream:
        return AsyncStream(self._generate(self._call(stream=True), req, fields))

    async def use_tools(self, req: Prompt, impls: Impls = (), **fields: Unpack[ToolFields]) -> GenerateResult:
        return await run(self._use_tools(self._call(), req, impls, fields))

    def stream_tools(self, req: Prompt, impls: Impls = (), **fields: Unpack[ToolFields]) -> AsyncStream:
        return AsyncStream(self._use_tools(self._call(stream=True), req, impls, fields))

    async def structured_output(self, req: Prompt, schema: type[T] | Schema, **fields: Unpack[StructuredFields]) -> T:
        return (await self.structured_result(req, schema, **fields)).value

    async def structured_result(
        self, req: Prompt, schema: type[T] | Schema, **fields: Unpack[StructuredFields]
    ) -> Parsed[T]:
        result = await run(self._structured(self._call(), req, schema, fields))
        return Parsed(result.parsed, result)

    def stream_structured(
        self, req: Prompt, schema: type[T] | Schema, **fields: Unpack[StructuredFields]
    ) -> AsyncStructuredStream[T]:
        call = self._call(stream=True)
        return AsyncStructuredStream(AsyncStream(self._structured(call, req, schema, fields)), call)

    async def web_search(self, req: Prompt, **fields: Unpack[SearchFields]) -> GenerateResult:
        return await run(self._search(self._call(), req, fields))

    def stream_web_search(self, req: Prompt, **fields: Unpack[SearchFields]) -> AsyncStream:
        return AsyncStream(self._search(self._call(stream=True), req, fields))

    async def count_tokens(self, req: Prompt, **fields: Unpack[RequestFields]) -> int | None:
        return await run(self._count_tokens(req, fields))

    async def upload_file(
        self,
        path: str | os.PathLike[str],
        *,
        media_type: str | None = None,
        purpose: str | None = None,
        progress: Progress | None = None,
    ) -> FileRef:
        return await run(files.upload(self._endpoint, self._call(), path, media_type, purpose, progress))

    async def delete_file(self, file: FileRef | str) -> None:
        await run(files.delete(self._endpoint, self._call(), file))

    async def list_models(self) -> list[ModelInfo]:
        return await run(models.list_models(self._endpoint, self._call()))

    async def embed(
        self,
        texts: str | Iterable[str],
        *,
        model: str | None = None,
        dimensions: int | None = None,
        extensions: Json | None = None,
    ) -> Embeddings:
        return await run(embeddings.embed(self._endpoint, self._call(), texts, model, dimensions, extensions))

    def map(self, requests: Iterable[Prompt], **fields: Unpack[MapFields]) -> AsyncGenerator[GenerateResult, None]:
        from ..bulk.awaiting import results

        return results(self._bulk(requests, fields))

    async def submit_batch(self, requests: Iterable[Prompt], **fields: Unpack[RequestFields]) -> Batch:
        return await run(batches.submit(self._endpoint, self._call(), requests, fields))

    async def get_batch(self, batch_id: str) -> Batch:
        return await run(batches.get(self._endpoint, self._call(), batch_id))

    async def cancel_batch(self, batch_id: str) -> Batch:
        return await run(batches.cancel(self._endpoint, self._call(), batch_id))

    async def batch_results(self, batch_id: str, *, poll_seconds: float = 30) -> list[GenerateResult]:
        return await run(batches.results(self._endpoint, self._call(), batch_id, poll_seconds))

    async def aclose(self) -> None:
        for endpoint in self._route.endpoints:
            await endpoint.network.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def get_async_provider(name: str, **options: Unpack[ProviderOptions]) -> AsyncLLMProvider:
    """`name` is `"vendor"` or `"vendor/model"`."""
    return AsyncLLMProvider(name, options)
