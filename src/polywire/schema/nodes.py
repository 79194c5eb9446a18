"""Reading the nodes of a JSON Schema."""

from __future__ import annotations

from typing import Any

from ..types import Json

ANNOTATIONS = {"title", "description"}
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


def kinds_of(node: Json) -> list[str]:
    """The types that a node allows, stated or implied."""
    stated = node.get("type")
    if stated:
        kinds = [stated] if isinstance(stated, str) else list(stated)
    elif "properties" in node or "additionalProperties" in node:
        kinds = ["object"]
    elif "items" in node or "prefixItems" in node:
        kinds = ["array"]
    else:
        values = [node["const"]] if "const" in node else node.get("enum", ())
        kinds = [_TYPE_NAMES[type(value)] for value in values if type(value) in _TYPE_NAMES]
    return list(dict.fromkeys([*kinds, "null"] if node.get("nullable") else kinds))


def is_of_kind(value: object, kinds: list[str]) -> bool:
    kind = "object" if isinstance(value, dict) else _TYPE_NAMES.get(type(value), "array")
    return kind in kinds or (kind == "integer" and "number" in kinds)


def split_by_kind(node: Json) -> Json:
    """A node of several types as a union, where its keywords do not apply to them alike."""
    kinds = kinds_of(node)
    real = set(kinds) - {"null"}
    if len(kinds) < 2 or not ("enum" in node or (len(real) > 1 and real & {"object", "array"})):
        return node
    about = {key: value for key, value in node.items() if key in ("default", *ANNOTATIONS)}
    rest = {key: value for key, value in node.items() if key not in about and key != "nullable"}
    branches = []
    for kind in kinds:
        branch: Json = {"type": kind} if kind == "null" else {**rest, "type": kind}
        if "enum" in branch:
            branch["enum"] = [value for value in node["enum"] if is_of_kind(value, [kind])]
        if branch.get("enum", True):
            branches.append(branch)
    return {**about, "anyOf": branches}


class Fit:
    """Whether a value has the form of an adapted schema, to tell a union's branches apart."""

    def __init__(self, definitions: dict[str, Json], *, whole: bool) -> None:
        self._definitions, self._whole = definitions, whole
        self._known: dict[tuple[int, int], bool] = {}

    def __call__(self, schema: Json, value: Any) -> bool:
        # Remembered, or unions within unions would take exponential time.
        key = id(schema), id(value)
        if key not in self._known:
            self._known[key] = False
            self._known[key] = self._fits(schema, value)
        return self._known[key]

    def _fits(self, schema: Json, value: Any) -> bool:
        if "$ref" in schema:
            return self(self._definitions[schema["$ref"].rpartition("/")[2]], value)
        if "anyOf" in schema:
            return any(self(branch, value) for branch in schema["anyOf"])
        if "const" in schema or "enum" in schema:
            return value in schema.get("enum", [schema.get("const")])
        if (kinds := kinds_of(schema)) and not is_of_kind(value, kinds):
            return False
        if isinstance(value, dict) and "properties" in schema:
            known = schema["properties"]
            if self._whole and not value.keys() >= set(schema.get("required", ())):
                return False
            return all(key in known and self(known[key], item) for key, item in value.items())
        if isinstance(value, list) and "items" in schema:
            return all(self(schema["items"], item) for item in value)
        return True
