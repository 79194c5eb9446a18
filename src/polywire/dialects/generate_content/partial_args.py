"""A call's arguments, from the values that Vertex streams by JSON path."""

from __future__ import annotations

import re
from typing import Any

from ...types import Json
from ...wire import jsonio

_STEP = r"""\.([^.\[]+)|\[(\d+)\]|\['([^']*)'\]|\["([^"]*)"\]"""
_Path = tuple[str | int, ...]


class PartialArgs:
    """Keeps the values, and writes them as JSON text on the way, like other dialects' deltas."""

    def __init__(self) -> None:
        self._values: dict[_Path, Any] = {}
        self._last: _Path = ()

    @property
    def has_begun(self) -> bool:
        return bool(self._last)

    def add(self, entry: Json) -> str:
        if not entry.keys() & {"stringValue", "numberValue", "boolValue", "nullValue"}:
            return ""
        path, is_string = _parsed(entry["jsonPath"]), "stringValue" in entry
        text = "" if path == self._last else self._move_to(path) + '"' * is_string
        if is_string:
            self._values.setdefault(path, []).append(entry["stringValue"])
            return text + _json(entry["stringValue"])[1:-1]
        value = self._values[path] = entry.get("numberValue", entry.get("boolValue"))
        return text + _json(value)

    def closing_text(self, kept: int = 0) -> str:
        """Ends the last value, and its containers beyond the first `kept`."""
        quote = '"' * isinstance(self._values.get(self._last), list)
        return quote + "".join("]" if isinstance(s, int) else "}" for s in self._last[kept:][::-1])

    def value(self) -> Json:
        arguments: Json = {}
        for path, value in self._values.items():
            _place(arguments, path, "".join(value) if isinstance(value, list) else value)
        return arguments

    def _move_to(self, path: _Path) -> str:
        pairs = enumerate(zip(path, self._last, strict=False))
        fork = next((depth for depth, (new, old) in pairs if new != old), 0)
        text = self.closing_text(fork + 1) + "," if self._last else "{"
        for depth, step in enumerate(path[fork:]):
            if depth:
                text += "[" if isinstance(step, int) else "{"
            if isinstance(step, str):
                text += _json(step) + ":"
        self._last = path
        return text


def _json(value: object) -> str:
    return jsonio.dumps(value).decode()


def _parsed(path: str) -> _Path:
    if not re.fullmatch(rf"\$(?:{_STEP})+", path):
        raise ValueError(f"{path!r} is not a JSON path")
    return tuple(int(i) if i else name or a or b for name, i, a, b in re.findall(_STEP, path))


def _place(container: Any, path: _Path, value: Any) -> None:
    for step, following in zip(path, [*path[1:], None], strict=True):
        fresh = value if following is None else [] if isinstance(following, int) else {}
        if isinstance(step, str):
            container.setdefault(step, fresh)
        elif step == len(container):
            container.append(fresh)
        container = container[step]
