"""JSON through msgspec, which refuses the lone surrogates that real text sometimes holds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import msgspec

from ..errors import InvalidRequestError

# What reading JSON of an unexpected shape, or depth, can raise.
SHAPE_ERRORS = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, RecursionError)

MAX_NESTING = 200

decode = msgspec.json.Decoder().decode


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return str.__str__(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    raise TypeError(f"{type(value).__name__} has no JSON form")


encode = msgspec.json.Encoder(enc_hook=_plain).encode


def mend(value: Any) -> Any:
    """A copy with surrogate pairs joined, and lone halves replaced by U+FFFD."""
    if isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, dict):
        return {mend(key): mend(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mend(item) for item in value]
    return value


def dumps(value: object) -> bytes:
    try:
        try:
            return encode(value)
        except UnicodeEncodeError:
            return encode(mend(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidRequestError(f"A value cannot be written as JSON: {error}.") from None


def loads_keeping_surrogates(data: bytes | str) -> Any:
    import json

    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not JSON")

    return json.loads(data, parse_constant=refuse)


def loads(data: bytes | str) -> Any:
    """Raises ValueError for what is not JSON, or is nested too deeply to read."""
    try:
        try:
            return decode(data)
        except ValueError:
            return mend(loads_keeping_surrogates(data))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def is_too_deep(value: object) -> bool:
    """Whether a model's value is nested past what later steps can be sure to handle."""
    level = [value]
    for _ in range(MAX_NESTING + 1):
        level = [
            child
            for item in level
            if isinstance(item, (dict, list))
            for child in ((*item.values(), None) if isinstance(item, dict) else (*item, None))
        ]
        if not level:
            return False
    return True


def object_in(text: bytes | str) -> dict[str, Any] | None:
    """The JSON object that `text` is, if it is one."""
    try:
        value = loads(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
