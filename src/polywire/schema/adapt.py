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
from .nodes import ANNOTATIONS, Fit, kinds_of, split_by_kind

MAX_DEPTH = 64
MAX_NODES = 100_000
Restore = Callable[[Any], Any]

_COMPOSITES = {"anyOf", "oneOf", "allOf", "$ref"}
# Rewritten by their own code, or of no use to a model.
_HANDLED = {
    *_COMPOSITES,
    *("properties", "required", "additionalProperties", "items", "prefixItems", "nullable"),
    *("$defs", "definitions", "$schema", "$id", "$anchor", "$comment", "discriminator"),
}
_HINTS = {"default", "examples", "deprecated", "readOnly", "writeOnly", "contentEncoding"}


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
        self.count(depth)
        node = self.as_node(node)
        if len(node.get("allOf", ())) == 1 and node.keys() <= {"allOf", "default", *ANNOTATIONS}:
            # The older way to put a description beside a reference.
            own = {key: value for key, value in node.items() if key != "allOf"}
            return self.node({**self.as_node(node["allOf"][0]), **own}, path, depth + 1)
        if "$ref" in node and node.keys() <= {"$ref", "default", *ANNOTATIONS}:
            reference, restore = self.reference(node["$ref"], depth)
            # Providers refuse or ignore a keyword beside `$ref`.
            about = self.keywords(node, path)
            return {**about, "anyOf": [reference]} if about else reference, restore
        node = self.flattened(node)
        if self.rules.keywords is not None and not node.keys() & _COMPOSITES:
            node = split_by_kind(node)
        if branches := node.get("anyOf") or node.get("oneOf"):
            return self.union(node, branches, path, depth)
        out = self.keywords(node, path)
        kinds = kinds_of(node)
        if kinds:
            out["type"] = kinds[0] if len(kinds) == 1 else kinds
        if "object" in kinds:
            return self.object(node, out, path, depth)
        if "array" in kinds:
            return self.array(node, out, path, depth)
        if not kinds and self.rules.closed_objects and "enum" not in out:
            return self.as_json_text(out)
        return out, None

    @staticmethod
    def as_node(node: Any) -> Any:
        return {} if node is True else {"not": {}} if node is False else node

    def count(self, depth: int) -> None:
        self.nodes += 1
        if depth > MAX_DEPTH or self.nodes > MAX_NODES:
            raise InvalidRequestError(
                f"The schema is over {MAX_DEPTH} levels deep or has over {MAX_NODES:,} parts, "
                "or a `$ref` in it never reaches a type."
            )

    def inlined(self, value: Any, within: tuple[str, ...] = ()) -> Any:
        """A keyword's value with no `$ref`, whose target would not be sent. A cycle allows anything."""
        if isinstance(value, list):
            return [self.inlined(item, within) for item in value]
        if not isinstance(value, Mapping):
            return value
        self.count(len(within))
        own = {key: self.inlined(item, within) for key, item in value.items()}
        if isinstance(pointer := own.get("$ref"), str):
            del own["$ref"]
            if pointer not in within:
                own = self.inlined(self.as_node(self.target(pointer)), (*within, pointer)) | own
        return own

    def merged(self, *parts: Json) -> Json:
        merged: Json = {}
        for part in parts:
            for key, value in part.items():
                old: Any = merged.get(key, value)
                if key == "properties" and key in merged:
                    value = old | {n: {"allOf": [old[n], s]} if n in old else s for n, s in value.items()}
                elif key == "required":
                    value = list(dict.fromkeys([*old, *value]))
                elif old != value and key not in {*ANNOTATIONS, *_HINTS, "$defs", "$id"}:
                    self.weakened[f"every `{key}` where parts of the schema combine"] = None
                merged[key] = value
        return merged

    def keywords(self, node: Mapping[str, Any], path: str) -> Json:
        """The node's plain keywords, with those that the provider lacks put into words."""
        out, moved = {}, []
        for key, value in node.items():
            if key in _HANDLED:
                continue
            if key not in ("enum", "const", *_HINTS):
                value = self.inlined(value)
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
        if key in ANNOTATIONS or key in ("type", "enum") or rules.keywords is None:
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
        self.count(depth)
        own = {key: value for key, value in node.items() if key not in ("$ref", "allOf")}
        bases = [self.target(node["$ref"])] if "$ref" in node else []
        parts = (self.flattened(part, depth + 1) for part in [*bases, *node.get("allOf", ())])
        return self.merged(*parts, own)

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
        return ({"$ref": f"#/$defs/{self.names[pointer]}"}, lambda value: _apply(restores[pointer], value))

    def union(self, node: Json, branches: Any, path: str, depth: int) -> tuple[Json, Restore]:
        about = {key: node[key] for key in node.keys() & {"default", *ANNOTATIONS}}
        shared = {k: v for k, v in node.items() if k not in about and k not in _COMPOSITES}
        if shared.keys() & {"type", "properties", "required", "items"}:
            branches = [self.merged(shared, self.flattened(branch)) for branch in branches]
        else:
            about = {**shared, **about}
        branches = [*branches, {"type": "null"}] if node.get("nullable") else branches
        adapted = [self.node(branch, path, depth + 1) for branch in branches]
        out = self.keywords(dict(sorted(about.items())), path)
        return {**out, "anyOf": [schema for schema, _ in adapted]}, self.by_branch(adapted)

    def by_branch(self, adapted: list[tuple[Json, Restore | None]]) -> Restore:
        definitions = self.definitions

        def restore(value: Any) -> Any:
            # A value that is still arriving lacks required fields.
            fits = (Fit(definitions, whole=True), Fit(definitions, whole=False))
            fitting = (undo for fit in fits for schema, undo in adapted if fit(schema, value))
            return _apply(next(fitting, None), value)

        return restore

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
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}

    def nullable(self, node: Any) -> bool:
        node = self.flattened(node)
        branches = node.get("anyOf") or node.get("oneOf") or []
        return any("null" in kinds_of(self.flattened(one)) for one in [node, *branches] if one)

    def array(self, node: Json, out: Json, path: str, depth: int) -> tuple[Json, Restore | None]:
        items, prefix = node.get("items", True), node.get("prefixItems")
        if isinstance(items, list):
            items, prefix = True, items
        rest = None
        if isinstance(items, Mapping) or not prefix:
            out["items"], rest = self.node(items, f"{path}[]", depth + 1)
        pairs = [self.node(item, f"{path}[]", depth + 1) for item in prefix or ()]
        schemas, firsts = [schema for schema, _ in pairs], [undo for _, undo in pairs]
        if prefix and self.takes("prefixItems", prefix):
            out["prefixItems"] = schemas
        elif prefix:
            self.weakened[f"prefixItems at {path}"] = None
            out = _described(out, f"(in this order: {jsonio.dumps(schemas).decode()})")
            out["items"] = {"anyOf": [*schemas, out["items"]] if "items" in out else schemas}

        def restore(value: Any) -> Any:
            if not isinstance(value, list):
                return value
            return [_apply(firsts[i] if i < len(firsts) else rest, v) for i, v in enumerate(value)]

        return out, restore

    def as_entries(self, values: Any, out: Json, path: str, depth: int) -> tuple[Json, Restore]:
        """A map becomes a list of pairs: closing it would allow only `{}`."""
        self.reshaped = True
        schema, restore_item = self.node(values, f"{path}.*", depth + 1)
        kinds = ["array", "null"] if "null" in kinds_of(out) else "array"

        def restore(value: Any) -> Any:
            if not (isinstance(value, list) and set(map(type, value)) <= {dict}):
                return value
            found = {str(pair["key"]): pair["value"] for pair in value if "key" in pair and "value" in pair}
            return {key: restore_item(item) for key, item in found.items()} if restore_item else found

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
