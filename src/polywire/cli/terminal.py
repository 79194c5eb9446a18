"""Reading from and writing to the user. Text from elsewhere stays text."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import click

from ..errors import PolywireError

if TYPE_CHECKING:
    from ..streams import Stream
    from ..types import GenerateResult

INCOMPLETE = 3
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLOURS = {"error": "red", "incomplete": "red", "warning": "yellow"}


def harmless(text: str) -> str:
    """Control characters made visible. A carriage return could hide a line, so it goes."""
    return _CONTROL.sub(lambda found: "" if found[0] == "\r" else f"\\x{ord(found[0]):02x}", text)


def complain(label: str, message: str) -> None:
    if sys.stderr.isatty() and not os.environ.get("NO_COLOR"):
        label = click.style(label, fg=_COLOURS.get(label, "cyan"))
    print(f"{label}: {harmless(message)}", file=sys.stderr, flush=True)


def json_text(value: object, *, indent: int = -1) -> str:
    import msgspec

    from ..wire import jsonio

    text = msgspec.json.format(jsonio.dumps(value), indent=indent).decode()
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def result_fields(result: GenerateResult) -> dict[str, object]:
    names = ("text", "stop_reason", "provider", "model", "usage", "cost", "citations", "warnings")
    fields = {name: getattr(result, name) for name in names}
    return fields | {"value": result.parsed, "error": result.error and str(result.error)}


def print_table(rows: Iterable[Sequence[object]], headers: Sequence[str]) -> None:
    from tabulate import tabulate

    cells = [["" if cell is None else harmless(str(cell)) for cell in row] for row in rows]
    print(tabulate(cells, headers, disable_numparse=True))


def result_of(stream: Stream, show: Callable[[str], None]) -> GenerateResult:
    """An answer that breaks off comes back with `error` set."""
    try:
        with stream:
            for text in stream.text:
                show(text)
        return stream.result
    except PolywireError as error:
        if error.partial and error.partial.text:
            return error.partial
        raise


def show_stream(stream: Stream) -> GenerateResult:
    line_is_open = False

    def show(text: str) -> None:
        nonlocal line_is_open
        print(harmless(text), end="", flush=True)
        line_is_open = not text.endswith("\n")

    try:
        return result_of(stream, show)
    finally:
        if line_is_open:
            print(flush=True)


def is_whole(result: GenerateResult) -> bool:
    return result.error is None and result.stop_reason in ("end", "stop_sequence")


def report(result: GenerateResult) -> int:
    """Tells on stderr what the answer itself does not show, and gives the exit status."""
    for url, title in {citation.url: citation.title for citation in result.citations}.items():
        complain("source", f"{title} {url}" if title else url)
    for warning in result.warnings:
        complain("warning", str(warning))
    if any(attempt.provider != result.provider for attempt in result.attempts):
        complain("fallback", f"{result.provider}/{result.model} answered.")
    if not is_whole(result):
        reason = f"The answer stopped with {result.stop_reason} ({result.provider_stop_reason})."
        complain("incomplete", str(result.error or reason))
        return INCOMPLETE
    return 0


def piped_text() -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    from ..types.media import MAX_INLINE_BYTES

    data = sys.stdin.buffer.read(MAX_INLINE_BYTES + 1)
    if len(data) > MAX_INLINE_BYTES:
        raise click.UsageError("The piped input is over 100 MiB.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise click.UsageError(
            "The piped input is not UTF-8 text. Save it as UTF-8, or attach media with -a."
        ) from None
