"""Embedding texts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

from ..dialects.base import count, present
from ..dialects.generate_content.request import model_name
from ..endpoint import Endpoint
from ..errors import InvalidRequestError
from ..flows.call import Call
from ..flows.effects import Flow
from ..flows.retry import fetch
from ..types import Charge, Embeddings, Json, Usage

# OpenAI takes 300,000 tokens in a request, and a token is at least a byte.
_MAX_BYTES = 300_000


def embed(
    endpoint: Endpoint,
    call: Call,
    texts: str | Iterable[str],
    chosen_model: str | None,
    dimensions: int | None,
    extensions: Json | None,
) -> Flow[Embeddings]:
    endpoint.require("embeddings")
    model = endpoint.model_for(chosen_model)
    texts = [texts] if isinstance(texts, str) else list(texts)
    for position, text in enumerate(texts):
        if not (isinstance(text, str) and text):
            raise InvalidRequestError(f"Text {position} is empty, or is not text.")
    result = Embeddings([], [])
    for group in _groups(texts, endpoint.quirks_for(model).max_embed_texts):
        if endpoint.api.platform == "gemini":
            name = model_name(model)
            shared = present(model=name, outputDimensionality=dimensions) | (extensions or {})
            requests = [{**shared, "content": {"parts": [{"text": text}]}} for text in group]
            request = endpoint.request("POST", f"/{name}:batchEmbedContents", {"requests": requests})
        else:
            body = present(model=model, input=group, dimensions=dimensions) | (extensions or {})
            request = endpoint.request("POST", "/embeddings", body)
        vectors, tokens = yield from fetch(endpoint, request, call, partial(_read, len(group)))
        result.vectors += vectors
        result.charges.append(Charge(endpoint.name, model, Usage(tokens, 0)))
    return result


def _groups(texts: list[str], most: int) -> Iterator[list[str]]:
    group: list[str] = []
    total = 0
    for text in texts:
        size = len(text.encode(errors="replace"))
        if group and (len(group) == most or total + size > _MAX_BYTES):
            yield group
            group, total = [], 0
        group.append(text)
        total += size
    if group:
        yield group


def _read(expected: int, reply: Json) -> tuple[list[list[float]], int | None]:
    if "embeddings" in reply:
        by_index = dict(enumerate(item["values"] for item in reply["embeddings"]))
        tokens = count(reply.get("usageMetadata"), "promptTokenCount")
    else:
        by_index = {item.get("index", n): item["embedding"] for n, item in enumerate(reply["data"])}
        tokens = count(reply.get("usage"), "prompt_tokens")
    if len(by_index) != expected or not all(v and isinstance(v, list) for v in by_index.values()):
        raise ValueError(f"it does not hold {expected} vectors")
    return [by_index[position] for position in range(expected)], tokens
