from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from json import JSONDecodeError
from typing import TYPE_CHECKING, Any

import click

from ..errors import InvalidRequestError, PolywireError
from . import terminal
from .options import connect, provider_options, read_schema, request_fields, request_options, schema_option

if TYPE_CHECKING:
    from ..types import GenerateRequest

_MAX_LINE_BYTES = 100 * 2**20


@click.command("map")
@provider_options
@request_options
@schema_option
@click.argument("source", metavar="PROMPTS", type=click.Path(exists=True, dir_okay=False))
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False), help="JSON Lines.")
@click.option("--concurrency", type=click.IntRange(1), default=8, show_default=True)
@click.option("--rpm", type=click.FloatRange(0, min_open=True), help="Requests a minute.")
@click.option("--tpm", type=click.FloatRange(0, min_open=True), help="Tokens a minute.")
def map_prompts(source: str, output: str, **options: Any) -> int:
    """Answer every prompt in a file.

    PROMPTS has one prompt a line, or is JSON Lines of {"prompt": ...} or {"messages": [...]}, with
    an optional "id" and request fields. Run the same command again to resume, or to retry failures.
    """
    checkpoint, draft = f"{output}.checkpoint", f"{output}.partial"
    if not os.path.isfile(source):
        raise click.UsageError("PROMPTS is read more than once, so it must be a regular file.")
    if os.path.exists(output) and (os.path.samefile(source, output) or not os.path.exists(checkpoint)):
        raise click.UsageError(f"{output!r} exists. Remove it, or choose another name.")
    schema = read_schema(options["schema"]) if options["schema"] else None
    prompts = _Prompts(source, request_fields(options))
    unfinished = 0
    with connect(options) as llm:
        prompts.check(lambda request: llm.prepare(request, schema=schema))
        results = llm.map(
            prompts,
            schema=schema,
            concurrency=options["concurrency"],
            requests_per_minute=options["rpm"],
            tokens_per_minute=options["tpm"],
            checkpoint=checkpoint,
            progress=sys.stderr.isatty(),
        )
        # The first result shows that we hold the checkpoint, so no other run is writing the draft.
        answers = chain([next(results)], results)
        with closing(results), open(draft, "w", encoding="utf-8") as file:
            for result, (labels, _) in zip(answers, prompts.lines(), strict=True):
                unfinished += not terminal.is_whole(result)
                print(terminal.json_text(labels | terminal.result_fields(result)), file=file)
    os.replace(draft, output)
    if unfinished:
        terminal.complain("incomplete", f"{unfinished} of {len(prompts)} answers; see {output}.")
    return terminal.INCOMPLETE if unfinished else 0


class _Prompts:
    def __init__(self, path: str, defaults: dict[str, Any]) -> None:
        self._path, self._defaults = path, defaults
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[GenerateRequest]:
        return (request for _, request in self.lines())

    def check(self, prepare: Callable[[GenerateRequest], object]) -> None:
        """Finds a bad line before any money is spent."""
        self._count = sum(1 for _ in self.lines(prepare))
        if not self._count:
            raise click.UsageError(f"{self._path!r} holds no prompts.")

    def lines(
        self, prepare: Callable[[GenerateRequest], object] = bool
    ) -> Iterator[tuple[dict[str, object], GenerateRequest]]:
        from ..wire import jsonio

        is_json: bool | None = self._path.lower().endswith((".jsonl", ".ndjson", ".json")) or None
        with open(self._path, encoding="utf-8", errors="surrogateescape") as file:
            for number, data in enumerate(iter(lambda: file.readline(_MAX_LINE_BYTES), ""), 1):
                try:
                    if len(data) >= _MAX_LINE_BYTES:
                        raise ValueError("it is over 100 MiB")
                    # Encoding shows up the bytes that are not UTF-8, on the line that holds them.
                    if not (line := data.encode().decode("utf-8-sig").strip()):
                        continue
                    is_json = line.startswith('{"') if is_json is None else is_json
                    labels, request = self._read(jsonio.loads(line) if is_json else line)
                    prepare(request)
                except (ValueError, PolywireError) as error:
                    why = "it is not UTF-8" if isinstance(error, UnicodeError) else error
                    why = f"it is not one whole JSON value ({error})" if isinstance(error, JSONDecodeError) else why
                    raise InvalidRequestError(f"{self._path}, line {number}: {why}") from None
                yield {"line": number, **labels}, request

    def _read(self, item: object) -> tuple[dict[str, object], GenerateRequest]:
        from ..translation.validation import as_request

        fields: Any = {"prompt": item} if isinstance(item, str) else item
        if not isinstance(fields, dict) or len(fields.keys() & {"prompt", "messages"}) != 1:
            raise ValueError('expected a string, or an object with "prompt" or "messages"')
        labels = {"id": fields.pop("id")} if "id" in fields else {}
        prompt = fields.pop("prompt" if "prompt" in fields else "messages")
        return labels, as_request(prompt, self._defaults | fields)
