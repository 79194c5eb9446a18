"""A type or a JSON Schema, as a schema to send and a check on what comes back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from itertools import islice
from types import UnionType
from typing import Any, Union, get_args, get_origin

import msgspec

from ..errors import InvalidRequestError
from ..types import Json
from ..wire import jsonio

_MAX_PROBLEMS = 5


class Shape(msgspec.Struct, frozen=True):
    schema: Json
    load: Callable[[Any], Any]
    """From parsed JSON to a checked value of its own. Raises ValueError with the reason."""


def shape_of(target: Any) -> Shape:
    if isinstance(target, Mapping):
        return _from_schema(dict(target))
    try:
        hash(target)
    except TypeError:
        return _from_type.__wrapped__(target)
    # Equal types can still differ in order, as `Literal["a", "b"]` does from `Literal["b", "a"]`.
    return _from_type(target, repr(target))


def _from_schema(schema: Json) -> Shape:
    validator = _validator(jsonio.dumps(schema))

    def load(value: Any) -> Any:
        if validator.is_valid(value):
            return value
        problems = [
            f"{error.message:.300} - at `${''.join(f'[{step!r}]' for step in error.instance_path)}`"
            for error in islice(validator.iter_errors(value), _MAX_PROBLEMS)
        ]
        raise ValueError("; ".join(problems))

    return Shape(schema, load)


@lru_cache(maxsize=128)
def _validator(schema: bytes) -> Any:
    import jsonschema_rs

    def refuse(uri: str) -> Any:
        raise ValueError("a `$ref` may point only inside the schema")

    try:
        return jsonschema_rs.validator_for(jsonio.loads(schema), retriever=refuse)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        reason = getattr(error, "message", error)
        raise InvalidRequestError(f"This is not a valid JSON Schema: {reason!s:.300}") from None


@lru_cache(maxsize=256)
def _from_type(target: Any, spelling: str = "") -> Shape:
    if not _mentions_pydantic(target):
        try:
            return Shape(msgspec.json.schema(target), partial(_convert, target))
        except NameError as error:
            raise InvalidRequestError(f"An annotation in {target!r} is undefined: {error}") from None
        except TypeError as error:
            if get_origin(target) in (Union, UnionType):
                return _union([shape_of(member) for member in get_args(target)])
            problem = str(error)
    try:
        from pydantic import PydanticUserError, TypeAdapter
    except ImportError:
        raise InvalidRequestError(
            f"{target!r} has no schema ({problem}). With pydantic installed, more types do."
        ) from None
    try:
        adapter = TypeAdapter(target)
        return Shape(adapter.json_schema(), partial(_validate_with_pydantic, adapter))
    except (PydanticUserError, NameError) as error:
        raise InvalidRequestError(f"{target!r} has no schema: {error!s:.200}") from None


def _mentions_pydantic(target: Any) -> bool:
    return (
        hasattr(target, "__pydantic_core_schema__")
        or type(target).__module__.startswith(("pydantic", "annotated_types"))
        or any(map(_mentions_pydantic, get_args(target)))
    )


def _convert(target: Any, value: Any) -> Any:
    return msgspec.json.decode(jsonio.dumps(value), type=target)


def _validate_with_pydantic(adapter: Any, value: Any) -> Any:
    from pydantic import ValidationError

    try:
        return adapter.validate_json(jsonio.dumps(value))
    except ValidationError as error:
        problems = (f"{e['msg']} - at {list(e['loc'])}" for e in error.errors()[:_MAX_PROBLEMS])
        raise ValueError("; ".join(problems)) from None


def _union(members: list[Shape]) -> Shape:
    """msgspec takes a union of classes only if they are tagged. This picks by their fields."""
    definitions: Json = {}
    branches = [hoisted(member.schema, definitions) for member in members]
    fields = [
        definitions.get(branch.get("$ref", "").rpartition("/")[2], {}).get("properties", {}).keys()
        for branch in branches
    ]

    def load(value: Any) -> Any:
        keys = value.keys() if isinstance(value, dict) else set()
        ranks = sorted(range(len(members)), key=lambda n: (len(keys - fields[n]), len(fields[n])))
        problems = []
        for n in ranks:
            try:
                return members[n].load(value)
            except ValueError as error:
                problems.append(str(error))
        raise ValueError(f"It matches no member of the union: {'; '.join(problems)}")

    return Shape({"anyOf": branches, "$defs": definitions}, load)


def hoisted(schema: Json, definitions: Json) -> Json:
    """`schema` without its `$defs`, which join `definitions` under names that are free."""
    own = schema.get("$defs", {})
    if any(definitions.get(name, body) != body for name, body in own.items()):
        prefix = f"T{len(definitions)}_"
        renamed = jsonio.dumps(schema).replace(b'"#/$defs/', f'"#/$defs/{prefix}'.encode())
        schema = jsonio.loads(renamed)
        own = {prefix + name: body for name, body in schema["$defs"].items()}
    definitions |= own
    return {key: value for key, value in schema.items() if key != "$defs"}
