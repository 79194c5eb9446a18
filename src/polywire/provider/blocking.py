from __future__ import annotations

import os
from typing import Self, Unpack

from ..drivers.blocking import run
from ..flows.toolbox import Impls
from ..services import files
from ..services.file_body import Progress
from ..streams import Stream
from ..types import FileRef, GenerateResult, Prompt, RequestFields
from ..values import Parsed, StructuredStream
from .base import (
    BaseProvider,
    ProviderOptions,
    Schema,
    SearchFields,
    StructuredFields,
    T,
    ToolFields,
)


class LLMProvider(BaseProvider):
    """A model behind one interface. It is safe to share between threads, and across a fork."""

    def generate(self, req: Prompt, **fields: Unpack[RequestFields]) -> GenerateResult:
        """One turn of the model. Tool calls are returned, not run."""
        return run(self._generate(self._call(), req, fields))

    def stream(self, req: Prompt, **fields: Unpack[RequestFields]) -> Stream:
        """`generate`, as events."""
        return Stream(self._generate(self._call(stream=True), req, fields))

    def use_tools(
        self, req: Prompt, impls: Impls = (), **fields: Unpack[ToolFields]
    ) -> GenerateResult:
        """Runs the model's calls and sends the results back, until it answers."""
        return run(self._use_tools(self._call(), req, impls, fields))

    def stream_tools(self, req: Prompt, impls: Impls = (), **fields: Unpack[ToolFields]) -> Stream:
        """`use_tools`, as events."""
        return Stream(self._use_tools(self._call(stream=True), req, impls, fields))

    def structured_output(
        self, req: Prompt, schema: type[T] | Schema, **fields: Unpack[StructuredFields]
    ) -> T:
        """A validated instance of a type, or a value that matches a JSON Schema."""
        return self.structured_result(req, schema, **fields).value

    def structured_result(
        self, req: Prompt, schema: type[T] | Schema, **fields: Unpack[StructuredFields]
    ) -> Parsed[T]:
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
