"""Builds a call's arguments from the values that Vertex streams by JSON path."""

from __future__ import annotations

import re
from typing import Any

from ...types import Json

_STEP = r"""\.([^.\[]+)|\[(\d+)\]|\['([^']*)'\]|\["([^"]*)"\]"""


def assemble(entries: list[Json]) -> Json:
    strings: dict[str, list[str]] = {}
    values: Json = {}
    for entry in entries:
        path = entry["jsonPath"]
        if "stringValue" in entry:
            values[path] = strings.setdefault(path, [])
            values[path].append(entry["stringValue"])
        elif entry.keys() & {"numberValue", "boolValue", "nullValue"}:
            values[path] = entry.get("numberValue", entry.get("boolValue"))
    arguments: Json = {}
    for path, value in values.items():
        _place(arguments, path, "".join(value) if isinstance(value, list) else value)
    return arguments


def _place(container: Any, path: str, value: Any) -> None:
    if not re.fullmatch(rf"\$(?:{_STEP})+", path):
        raise ValueError(f"{path!r} is not a JSON path")
    steps = [int(i) if i else name or a or b for name, i, a, b in re.findall(_STEP, path)]
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        fresh = value if following is None else [] if isinstance(following, int) else {}
        if isinstance(step, str):
            container.setdefault(step, fresh)
        elif step == len(container):
            container.append(fresh)
        container = container[step]
