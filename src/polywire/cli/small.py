"""The small commands."""

from __future__ import annotations

from typing import Any

import click

from ..errors import UnsupportedError
from . import terminal
from .options import connect, prompt_options, provider_options, request_fields, user_message


@click.command()
@provider_options
@prompt_options
@click.option("-s", "--system", help="The system prompt.")
def tokens(**options: Any) -> None:
    """Count the input tokens of a prompt."""
    with connect(options) as llm:
        message = user_message(options["prompt"], options["attach"])
        count = llm.count_tokens(message, **request_fields(options))
    if count is None:
        raise UnsupportedError("This API cannot count tokens. Try another with --api.")
    print(count)


@click.command()
@provider_options
@click.argument("path")
@click.option("--media-type", help="Where the name and content do not tell.")
def upload(path: str, media_type: str | None, **options: Any) -> None:
    """Upload a file, and print its id."""
    from tqdm import tqdm

    with connect(options) as llm, tqdm(unit="B", unit_scale=True, disable=None, leave=False) as bar:

        def show(sent: int, total: int) -> None:
            bar.total = total
            bar.update(sent - bar.n)

        ref = llm.upload_file(path, media_type=media_type, progress=show)
    print(terminal.harmless(ref.id))


@click.command()
@provider_options
def models(**options: Any) -> None:
    """List a vendor's models."""
    with connect(options) as llm:
        for model in llm.list_models():
            print(terminal.harmless(model.id))
