"""Rewrites a JSON Schema into the subset that a provider takes, and maps answers back.

Each node is rewritten together with the function that undoes the rewrite on a value, so the two
cannot disagree. Undoing tolerates any value: judging the answer is the validator's job.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from ..errors import InvalidRequestError, UnsupportedError
from ..quirks import SchemaRules
from ..types import Json
from ..wire import jsonio

MAX_DEPTH = 64
MAX_NODES = 100_000
Restore = Callable[[Any], Any]

_ANNOTATIONS = {"title", "description"}
_COMPOSITES = {"anyOf", "oneOf", "allOf", "$ref"}
# Rewritten by their own code, or of no use to a model.
_HANDLED = {
    *_COMPOSITES,
    *("properties", "required", "additionalProperties", "items", "prefixItems", "nullable"),
    *("$defs", "definitions", "$schema", "$id", "$anchor", "$comment", "discriminator"),
}
_HINTS = {"default", "examples", "deprecated", "readOnly", "writeOnly", "contentEncoding"}
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


class Adapted(Struct):
    schema: Json
    restore: Restore | None
    """None when answers already have the caller's shape."""
    weakened: list[str]
    """The constraints that the provider will not enforce."""


def adapt(schema: Mapping[str, Any], rules: SchemaRules) -> Adapted:
    try:
        return _Adapter(schema, rules).adapt()
    except jsonio.SHAPE_ERRORS as error:
        raise InvalidRequestError(f"This is not a valid JSON Schema ({error!r:.200}).") from None


class _Adapter:
    def __init__(self, root: Mapping[str, Any], rules: SchemaRules) -> None:
        self.root = root
        self.rules = rules
        self.weakened: dict[str, None] = {}
        self.names: dict[str, str] = {}
        self.definitions: dict[str, Json] = {}
        self.restores: dict[str, Restore | None] = {}
        self.reshaped = False
        self.nodes = 0

    def adapt(self) -> Adapted:
        root = self.flattened(self.root)
        schema, restore = self.node(root, "$", 0)
        if self.rules.object_root and (schema.get("type") != "object" or "anyOf" in schema):
            schema, restore = self.closed({"value": schema}), _unwrapper(restore)
            self.reshaped = True
        if self.definitions:
            schema["$defs"] = self.definitions
        return Adapted(schema, restore if self.reshaped else None, list(self.weakened))

    def node(self, node: Any, path: str, depth: int) -> tuple[Json, Restore | None]:
        self.nodes += 1
        if depth > MAX_DEPTH or self.nodes > MAX_NODES:
            raise InvalidRequestError(
                f"The schema is over {MAX_DEPTH} levels deep or has over {MAX_NODES:,} parts."
            )
        node = {} if node is True else {"not": {}} if node is False else node
        if "$ref" in node and node.keys() <= {"$ref", "default", *_ANNOTATIONS}:
            reference, restore = self.reference(node["$ref"], depth)
            # Providers refuse or ignore a keyword beside `$ref`.
            about = self.keywords(node, path)
            return {**about, "anyOf": [reference]} if about else reference, restore
        node = self.flattened(node)
        if branches := node.get("anyOf") or node.get("oneOf"):
            return self.union(node, branches, path, depth)
        out = self.keywords(node, path)
        kinds = _kinds(node)
        if kinds:
            out["type"] = kinds[0] if len(kinds) == 1 else kinds
        if "object" in kinds:
            return self.object(node, out, path, depth)
        if "array" in kinds:
            return self.array(node, out, path, depth)
        if not kinds and self.rules.closed_objects and "enum" not in out:
            return self.as_json_text(out)
        return out, None

    def keywords(self, node: Mapping[str, Any], path: str) -> Json:
        """The node's plain keywords, with those that the provider lacks put into words."""
        out, moved = {}, []
        for key, value in node.items():
            if key in _HANDLED:
                continue
            if self.takes(key, value):
                out[key] = value
            elif key == "const":
                out["enum"] = [value]
            else:
                moved.append(f"{key}: {jsonio.dumps(value).decode()}")
                if key not in _HINTS and not key.startswith("x-"):
                    self.weakened[f"{key} at {path}"] = None
        return _described(out, f"({', '.join(moved)})") if moved else out

    def takes(self, key: str, value: Any) -> bool:
        rules = self.rules
        if key in _ANNOTATIONS or key in ("type", "enum") or rules.keywords is None:
            return True
        if key == "format" and rules.formats is not None:
            return value in rules.formats
        if key == "minItems" and rules.max_min_items is not None:
            return bool(value <= rules.max_min_items)
        return key in rules.keywords

    def target(self, pointer: str) -> Any:
        if pointer != "#" and not pointer.startswith("#/"):
            raise UnsupportedError(f"The schema refers to {pointer!r}. Only `#/...` is followed.")
        node: Any = self.root
        try:
            for step in unquote(pointer).split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                node = node[int(key)] if isinstance(node, list) else node[key]
        except jsonio.SHAPE_ERRORS:
            raise InvalidRequestError(f"The schema has nothing at {pointer!r}.") from None
        return node

    def flattened(self, node: Any, depth: int = 0) -> Json:
        """The node with its own `$ref` and `allOf` merged in."""
        if not isinstance(node, Mapping) or not ("$ref" in node or "allOf" in node):
            return {} if node is True else dict(node)
        self.nodes += 1
        if depth > MAX_DEPTH or self.nodes > MAX_NODES:
            raise InvalidRequestError("The schema's `$ref` or `allOf` never reaches a type.")
        own = {key: value for key, value in node.items() if key not in ("$ref", "allOf")}
        bases = [self.target(node["$ref"])] if "$ref" in node else []
        parts = (self.flattened(part, depth + 1) for part in [*bases, *node.get("allOf", ())])
        return _merged(*parts, own)

    def reference(self, pointer: str, depth: int) -> tuple[Json, Restore]:
        if pointer not in self.names:
            name = re.sub(r"\W", "_", pointer.rpartition("/")[2].strip("#")) or "root"
            if name in self.definitions:
                name = f"{name}_{len(self.names)}"
            self.names[pointer] = name
            self.definitions[name] = {}
            target = self.flattened(self.target(pointer))
            self.definitions[name], self.restores[pointer] = self.node(target, name, depth + 1)
        elif pointer not in self.restores and not self.rules.recursion:
            raise UnsupportedError(
                f"The schema is recursive through {pointer!r}, which this provider cannot enforce. "
                "Spell out the levels that you need, or use another provider."
            )
        restores = self.restores
        return (
            {"$ref": f"#/$defs/{self.names[pointer]}"},
            lambda value: _apply(restores[pointer], value),
        )

    def union(self, node: Json, branches: Any, path: str, depth: int) -> tuple[Json, Restore]:
        about = {key: node[key] for key in node.keys() & {"default", *_ANNOTATIONS}}
        shared = {k: v for k, v in node.items() if k not in about and k not in _COMPOSITES}
        if shared.keys() & {"type", "properties", "required", "items"}:
            branches = [_merged(shared, self.flattened(branch)) for branch in branches]
        else:
            about = {**shared, **about}
        adapted = [self.node(branch, path, depth + 1) for branch in branches]
        definitions = self.definitions

        def restore(value: Any) -> Any:
            fitting = (undo for schema, undo in adapted if _fits(schema, value, definitions))
            return _apply(next(fitting, None), value)

        out = self.keywords(dict(sorted(about.items())), path)
        return {**out, "anyOf": [schema for schema, _ in adapted]}, restore

    def object(self, node: Json, out: Json, path: str, depth: int) -> tuple[Json, Restore | None]:
        declared = node.get("properties")
        extra = node.get("additionalProperties")
        is_open = extra not in (None, False) or "patternProperties" in node
        if self.rules.closed_objects and not declared:
            if is_open or (declared is None and extra is None):
                return self.as_entries(extra or True, out, path, depth)
        elif self.rules.closed_objects and is_open:
            self.weakened[f"additionalProperties at {path}"] = None
        required = list(node.get("required") or ())
        properties, restores, nulled = {}, {}, set()
        for name, child in (declared or {}).items():
            if child is False:
                continue
            properties[name], restores[name] = self.node(child, f"{path}.{name}", depth + 1)
            if self.rules.all_required and name not in required and not self.nullable(child):
                properties[name] = {"anyOf": [properties[name], {"type": "null"}]}
                nulled.add(name)
                self.reshaped = True
        restore_extra = None
        if self.rules.closed_objects:
            out = {**self.closed(properties, [n for n in required if n in properties]), **out}
        else:
            out |= {"properties": properties} if declared is not None else {}
            out |= {"required": required} if required else {}
            if isinstance(extra, Mapping):
                extra, restore_extra = self.node(extra, f"{path}.*", depth + 1)
            out |= {"additionalProperties": extra} if extra is not None else {}

        def restore(value: Any) -> Any:
            if not isinstance(value, dict):
                return value
            return {
                name: _apply(restores.get(name, restore_extra), item)
                for name, item in value.items()
                if item is not None or name not in nulled
            }

        return out, restore

    def closed(self, properties: Json, required: list[str] | None = None) -> Json:
        if required is None or self.rules.all_required:
            required = list(properties)
        return {
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": False,
        }

    def nullable(self, node: Any) -> bool:
        node = self.flattened(node)
        branches = node.get("anyOf") or node.get("oneOf") or [node]
        return any("null" in _kinds(self.flattened(branch)) for branch in branches if branch)

    def array(self, node: Json, out: Json, path: str, depth: int) -> tuple[Json, Restore | None]:
        items, prefix = node.get("items", True), node.get("prefixItems")
        if isinstance(items, list):
            items, prefix = True, items
        firsts: list[Restore | None] = []
        if prefix and self.takes("prefixItems", prefix):
            pairs = [self.node(item, f"{path}[]", depth + 1) for item in prefix]
            out["prefixItems"], firsts = [p[0] for p in pairs], [p[1] for p in pairs]
        elif prefix:
            self.weakened[f"prefixItems at {path}"] = None
            out = _described(out, f"(in this order: {jsonio.dumps(prefix).decode()})")
            items = {"anyOf": [*prefix, items] if isinstance(items, Mapping) else prefix}
        rest = None
        if isinstance(items, Mapping) or not prefix:
            out["items"], rest = self.node(items, f"{path}[]", depth + 1)

        def restore(value: Any) -> Any:
            if not isinstance(value, list):
                return value
            return [_apply(firsts[i] if i < len(firsts) else rest, v) for i, v in enumerate(value)]

        return out, restore

    def as_entries(self, values: Any, out: Json, path: str, depth: int) -> tuple[Json, Restore]:
        """A map becomes a list of pairs: closing it would allow only `{}`."""
        self.reshaped = True
        schema, restore_item = self.node(values, f"{path}.*", depth + 1)
        kinds = ["array", "null"] if "null" in _kinds(out) else "array"

        def restore(value: Any) -> Any:
            if not isinstance(value, list) or not all(isinstance(e, dict) for e in value):
                return value
            pairs = (entry for entry in value if "key" in entry and "value" in entry)
            return {str(pair["key"]): _apply(restore_item, pair["value"]) for pair in pairs}

        entry = self.closed({"key": {"type": "string"}, "value": schema})
        return {**out, "type": kinds, "items": entry}, restore

    def as_json_text(self, out: Json) -> tuple[Json, Restore]:
        """Strict decoding needs a type, so "anything" travels as a string of JSON."""
        self.reshaped = True

        def restore(value: Any) -> Any:
            try:
                return jsonio.loads(value) if isinstance(value, str) else value
            except ValueError:
                return value

        return _described({**out, "type": "string"}, "(any value, written as JSON)"), restore


def _apply(restore: Restore | None, value: Any) -> Any:
    return restore(value) if restore else value


def _unwrapper(restore: Restore | None) -> Restore:
    def unwrap(value: Any) -> Any:
        wrapped = isinstance(value, dict) and value.keys() == {"value"}
        return _apply(restore, value["value"] if wrapped else value)

    return unwrap


def _described(node: Json, note: str) -> Json:
    return {**node, "description": f"{node.get('description', '')} {note}".strip()}


def _merged(*parts: Json) -> Json:
    merged: Json = {}
    for part in parts:
        for key, value in part.items():
            if key == "properties" and key in merged:
                old = merged[key]
                value = old | {
                    n: {"allOf": [old[n], s]} if n in old else s for n, s in value.items()
                }
            elif key == "required":
                value = list(dict.fromkeys([*merged.get(key, ()), *value]))
            merged[key] = value
    return merged


def _kinds(node: Json) -> list[str]:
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


def _fits(schema: Json, value: Any, definitions: dict[str, Json]) -> bool:
    """Whether `value`, which may be unfinished, has the form of an adapted schema."""
    if "$ref" in schema:
        return _fits(definitions[schema["$ref"].rpartition("/")[2]], value, definitions)
    if "anyOf" in schema:
        return any(_fits(branch, value, definitions) for branch in schema["anyOf"])
    kinds = _kinds(schema)
    if isinstance(value, dict):
        known = schema.get("properties", {})
        return "object" in kinds and all(
            # Tags and keys tell branches apart; looking deeper would repeat work at every level.
            key in known and (isinstance(item, dict | list) or _fits(known[key], item, definitions))
            for key, item in value.items()
        )
    if isinstance(value, list):
        items = schema.get("items")
        return "array" in kinds and not (
            items and value and not _fits(items, value[0], definitions)
        )
    allowed = [schema["const"]] if "const" in schema else schema.get("enum")
    if allowed is not None:
        return value in allowed
    kind = _TYPE_NAMES.get(type(value))
    return kind in kinds or (kind == "integer" and "number" in kinds)
