from __future__ import annotations

from typing import Any

import click

from ..errors import ConfigurationError, OutputError
from . import terminal
from .options import (
    connect,
    no_model,
    prompt_options,
    provider_options,
    read_schema,
    request_fields,
    request_options,
    schema_option,
    user_message,
)


@click.command()
@provider_options
@request_options
@prompt_options
@schema_option
@click.option("--search", is_flag=True, help="Search the web, and list the sources.")
@click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
@click.option("--dry-run", is_flag=True, help="Print the request, key masked, and send nothing.")
@click.version_option(package_name="polywire")
def ask(as_json: bool, dry_run: bool, **options: Any) -> int:
    """Stream a model's answer to PROMPT. Piped input goes in front of the prompt.

    Only the answer goes to stdout. The exit status is 3 if it is incomplete.
    """
    from ..types import WebSearch

    if not options["model"]:
        raise no_model()
    fields = request_fields(options) | ({"web_search": WebSearch()} if options["search"] else {})
    schema = read_schema(options["schema"]) if options["schema"] else None
    message = user_message(options["prompt"], options["attach"])
    if dry_run:
        try:
            llm = connect(options)
        except ConfigurationError:
            llm = connect(options, api_key="unset", fallback=None)
        prepared = llm.prepare(message, stream=schema is None, schema=schema, **fields)
        print(terminal.json_text(prepared, indent=2))
        return 0
    with connect(options) as llm:
        if schema is not None:
            try:
                result = llm.structured_result(message, schema, **fields).result
            except OutputError as error:
                assert error.partial
                result = error.partial
        elif as_json:
            result = terminal.result_of(llm.stream_tools(message, **fields), lambda text: None)
        else:
            result = terminal.show_stream(llm.stream_tools(message, **fields))
    if as_json:
        print(terminal.json_text(terminal.result_fields(result), indent=2))
    elif schema is not None and not result.error:
        print(terminal.json_text(result.parsed, indent=2))
    return terminal.report(result)
