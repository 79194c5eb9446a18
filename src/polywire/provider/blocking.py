from __future__ import annotations

import os
from collections.abc import Generator, Iterable
from typing import Self, Unpack

from ..drivers.blocking import run
from ..flows.toolbox import Impls
from ..services import batches, embeddings, files, models
from ..services.file_body import Progress
from ..streams import Stream
from ..types import Batch, Embeddings, FileRef, GenerateResult, Json, ModelInfo, Prompt, RequestFields
from ..values import Parsed, StructuredStream
from .base import BaseProvider, MapFields, ProviderOptions, Schema, SearchFields, StructuredFields, T, ToolFields


class LLMProvider(BaseProvider):
    """A model behind one interface. It is safe to share between threads, and across a fork."""

    def generate(self, req: Prompt, **fields: Unpack[RequestFields]) -> GenerateResult:
        """One turn of the model. Tool calls are returned, not run."""
        return run(self._generate(self._call(), req, fields))

    def stream(self, req: Prompt, **fields: Unpack[RequestFields]) -> Stream:
        """`generate`, as events."""
        return Stream(self._generate(self._call(stream=True), req, fields))

    def use_tools(self, req: Prompt, impls: Impls = (), **fields: Unpack[ToolFields]) -> GenerateResult:
        """Runs the model's calls and sends the results back, until it answers."""
        return run(self._use_tools(self._call(), req, impls, fields))

    def stream_tools(self, req: Prompt, impls: Impls = (), **fields: Unpack[ToolFields]) -> Stream:
        """`use_tools`, as events."""
        return Stream(self._use_tools(self._call(stream=True), req, impls, fields))

    def structured_output(self, req: Prompt, schema: type[T] | Schema, **fields: Unpack[StructuredFields]) -> T:
        """A validated instance of a type, or a value that matches a JSON Schema."""
        return self.structured_result(req, schema, **fields).value

    def structured_result(self, req: Prompt, schema: type[T] | Schema, **fields: Unpack[StructuredFields]) -> Parsed[T]:
        """`structured_output`, with the result behind the value."""
        result = run(self._structured(self._call(), req, schema, fields))
        return Parsed(result.parsed, result)

    def stream_structured(
        self, req: Prompt, schema: type[T] | Schema, **fields: Unpack[StructuredFields]
    ) -> StructuredStream[T]:
        """`structured_output`, with partial values on the way."""
        call = self._call(stream=True)
        return StructuredStream(Stream(self._structured(call, req, schema, fields)), call)

    def web_search(self, req: Prompt, **fields: Unpack[SearchFields]) -> GenerateResult:
        """An answer from the provider's own web search, with `citations`."""
        return run(self._search(self._call(), req, fields))

    def stream_web_search(self, req: Prompt, **fields: Unpack[SearchFields]) -> Stream:
        """`web_search`, as events."""
        return Stream(self._search(self._call(stream=True), req, fields))

    def count_tokens(self, req: Prompt, **fields: Unpack[RequestFields]) -> int | None:
        """The provider's count of the input, or None if this API has no such call."""
        return run(self._count_tokens(req, fields))

    def upload_file(
        self,
        path: str | os.PathLike[str],
        *,
        media_type: str | None = None,
        purpose: str | None = None,
        progress: Progress | None = None,
    ) -> FileRef:
        """Streams a file from disk, and waits until it can be used."""
        return run(files.upload(self._endpoint, self._call(), path, media_type, purpose, progress))

    def delete_file(self, file: FileRef | str) -> None:
        """Deletes an uploaded file."""
        run(files.delete(self._endpoint, self._call(), file))

    def list_models(self) -> list[ModelInfo]:
        """Every model that the key can use."""
        return run(models.list_models(self._endpoint, self._call()))

    def embed(
        self,
        texts: str | Iterable[str],
        *,
        model: str | None = None,
        dimensions: int | None = None,
        extensions: Json | None = None,
    ) -> Embeddings:
        """One vector for each text, in order. A long list takes several requests."""
        return run(embeddings.embed(self._endpoint, self._call(), texts, model, dimensions, extensions))

    def map(self, requests: Iterable[Prompt], **fields: Unpack[MapFields]) -> Generator[GenerateResult, None, None]:
        """Answers many requests at once, in input order. A failed item has `error` set."""
        from ..bulk.blocking import results

        return results(self._bulk(requests, fields))

    def submit_batch(self, requests: Iterable[Prompt], **fields: Unpack[RequestFields]) -> Batch:
        """Hands requests to the provider's batch service, which answers within a day."""
        return run(batches.submit(self._endpoint, self._call(), requests, fields))

    def get_batch(self, batch_id: str) -> Batch:
        """A batch's state. The id is all that another process needs."""
        return run(batches.get(self._endpoint, self._call(), batch_id))

    def cancel_batch(self, batch_id: str) -> Batch:
        """Asks for a batch to stop. What is already answered can still be read."""
        return run(batches.cancel(self._endpoint, self._call(), batch_id))

    def batch_results(self, batch_id: str, *, poll_seconds: float = 30) -> list[GenerateResult]:
        """Waits for a batch to end, and gives one result for each request, in input order."""
        return run(batches.results(self._endpoint, self._call(), batch_id, poll_seconds))

    def close(self) -> None:
        """Closes idle connections. The provider stays usable."""
        for endpoint in self._route.endpoints:
            endpoint.network.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def get_provider(name: str, **options: Unpack[ProviderOptions]) -> LLMProvider:
    """`name` is `"vendor"` or `"vendor/model"`."""
    return LLMProvider(name, options)
