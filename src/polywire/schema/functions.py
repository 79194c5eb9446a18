"""A tool's definition, and the check on its arguments, from a function's signature."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, get_args, get_origin
from weakref import WeakKeyDictionary

from msgspec import Struct, to_builtins

from ..errors import InvalidRequestError
from ..types import Json, ToolDef
from .shapes import Shape, hoisted, shape_of


class Signature(Struct, frozen=True):
    definition: ToolDef
    shapes: dict[str, Shape]

    def load(self, arguments: Json) -> Json:
        """The arguments as the function's own types. Raises ValueError with the reason."""
        required = self.definition.parameters["required"]
        problems = [f"`{name}` is missing" for name in required if name not in arguments]
        loaded = {}
        for name, value in arguments.items():
            try:
                if name not in self.shapes:
                    raise ValueError("there is no such argument")
                loaded[name] = self.shapes[name].load(value)
            except ValueError as error:
                # Models write null for an argument that they mean to leave out.
                if value is not None or name in required:
                    problems.append(f"`{name}`: {error}")
        if problems:
            raise ValueError("; ".join(problems))
        return loaded


_known: WeakKeyDictionary[object, Signature] = WeakKeyDictionary()


def signature_of(function: Callable[..., Any]) -> Signature:
    if not inspect.isfunction(function):
        return _read(function)
    if function not in _known:
        _known[function] = _read(function)
    return _known[function]


def _read(function: Callable[..., Any]) -> Signature:
    from docstring_parser import parse

    source, fixed = function, {}
    if isinstance(function, partial):
        source, fixed = function.func, function.keywords
    name = getattr(source, "__name__", type(source).__name__)
    try:
        parameters = inspect.signature(function, eval_str=True).parameters
    except (NameError, ValueError) as error:
        raise InvalidRequestError(f"Cannot read the signature of {name}: {error}.") from None
    doc = parse(inspect.getdoc(source) or "")
    about = {parameter.arg_name: parameter.description for parameter in doc.params}

    shapes, properties, required = {}, {}, []
    definitions: Json = {}
    for key, parameter in parameters.items():
        if key in fixed or parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            continue
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise InvalidRequestError(f"{name} must take `{key}` by keyword to be a tool.")
        if type(parameter.default).__name__ == "FieldInfo":
            raise InvalidRequestError(f"Write `{key}: Annotated[..., Field(...)]` in {name}, not `= Field(...)`.")
        annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
        shapes[key] = shape_of(annotation)
        schema = properties[key] = hoisted(shapes[key].schema, definitions)
        notes = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
        if description := about.get(key) or next((n for n in notes if isinstance(n, str)), None):
            schema["description"] = description
        if parameter.default is parameter.empty:
            required.append(key)
        elif parameter.default is not None:
            with suppress(TypeError):
                schema["default"] = to_builtins(parameter.default)
    schema = {"type": "object", "properties": properties, "required": required}
    if definitions:
        schema["$defs"] = definitions
    return Signature(ToolDef(name, (doc.description or "").strip(), schema), shapes)
