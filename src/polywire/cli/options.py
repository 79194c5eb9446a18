"""The options that commands share, and what they make."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from . import terminal

if TYPE_CHECKING:
    from ..provider import LLMProvider
    from ..types import Message, Part

Command = TypeVar("Command", bound=Callable[..., Any])
SMALL_MODELS = {
    "openai": "gpt-5.4-nano",
    "anthropic": "claude-haiku-4-5",
    "xai": "grok-4.3",
    "gemini": "gemini-3.5-flash-lite",
}


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


address_options = _together(
    click.option("--base-url", metavar="URL", help="Another address, as for compatible/MODEL."),
    click.option("--api", help="responses, chat, messages, generate_content or interactions."),
    click.option("--key-env", metavar="NAME", help="Read the key from this variable."),
    click.option("--timeout", type=float, metavar="SECONDS", help="The longest wait for progress."),
)
provider_options = _together(
    click.option("-m", "--model", envvar="POLYWIRE_MODEL", show_envvar=True, metavar="VENDOR/MODEL"), address_options
)
request_options = _together(
    click.option("-s", "--system", help="The system prompt."),
    click.option("--max-tokens", type=int),
    click.option("--temperature", type=float),
    click.option("--reasoning", metavar="EFFORT", help="none, low, medium, high and so on."),
    click.option("--fallback", multiple=True, metavar="VENDOR/MODEL", help="Used in an outage."),
)
prompt_options = _together(
    click.argument("prompt", nargs=-1),
    click.option("-a", "--attach", multiple=True, metavar="PATH|URL", help="An image or document."),
)
schema_option = click.option("--schema", metavar="PATH|JSON", help="Answer in this JSON Schema.")


def request_fields(options: dict[str, Any]) -> Any:
    names = ("system", "max_tokens", "temperature", "reasoning")
    return {name: options[name] for name in names if options.get(name) is not None}


def models_with_keys() -> dict[str, str]:
    """A small model for each main vendor whose key is set, by the key's variable."""
    from ..vendors import VENDORS

    found = {}
    for vendor in (vendor for vendor in VENDORS if vendor.name in SMALL_MODELS):
        if names := [n for n in (*vendor.key_env, vendor.token_env) if n and os.environ.get(n)]:
            found[names[0]] = f"{vendor.name}/{SMALL_MODELS[vendor.name]}"
    return found


def no_model() -> click.UsageError:
    if found := models_with_keys():
        tries = " or ".join(f"-m {model}" for model in found.values())
        return click.UsageError(f"Found {', '.join(found)}. Add {tries}, or set POLYWIRE_MODEL.")
    return click.UsageError(
        "Found no key. Set OPENAI_API_KEY, ANTHROPIC_API_KEY, XAI_API_KEY or GEMINI_API_KEY and "
        "add -m vendor/model, or use -m compatible/MODEL --base-url URL."
    )


def connect(options: dict[str, Any], **extra: Any) -> LLMProvider:
    from ..provider import get_provider

    if not options["model"]:
        raise no_model()
    given = {n: options[n] for n in ("base_url", "api", "timeout", "fallback") if options.get(n) is not None}
    if variable := options.get("key_env"):
        if not os.environ.get(variable):
            raise click.UsageError("The variable that --key-env names is not set.")
        given["api_key"] = os.environ[variable]
    return get_provider(options["model"], **(given | extra))


def user_message(prompt: Sequence[str], attachments: Sequence[str]) -> Message:
    from ..types import Message

    text = "\n\n".join(filter(None, [terminal.piped_text().strip("\n"), " ".join(prompt)]))
    if not (text.strip() or attachments):
        raise click.UsageError('Give a prompt, as in: polywire -m vendor/model "Hello". See --help.')
    return Message("user", [*map(_attachment, attachments), text])


def _attachment(source: str) -> Part:
    from ..types import Document, Image
    from ..types.media import kind_of

    return Image(source) if kind_of(source).startswith("image/") else Document(source)


def read_schema(given: str) -> Any:
    from ..disk import read_json
    from ..wire import jsonio

    is_inline = given.lstrip().startswith("{")
    schema = jsonio.object_in(given) if is_inline else read_json(given)
    if not isinstance(schema, dict):
        raise click.UsageError("--schema must be a JSON object, or a file that holds one.")
    if not schema.keys() & {"type", "properties", "items", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"}:
        raise click.UsageError('That --schema allows anything. Write it like {"type": "object", "properties": ...}.')
    return schema
