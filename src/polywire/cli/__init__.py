"""The `polywire` command. Each subcommand imports what it needs when it runs."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Sequence

import click

from ..errors import ConfigurationError, InvalidRequestError, PolywireError
from . import terminal
from .ask import ask
from .chat import chat
from .map import map_prompts
from .small import models, tokens, upload
from .verify import verify

_COMMANDS = {command.name: command for command in (chat, map_prompts, models, tokens, upload, verify)}
ask.epilog = "\b\nOther commands, each with its own --help:\n" + "\n".join(
    f"  polywire {name:<8}{command.get_short_help_str(60)}" for name, command in _COMMANDS.items()
)


def _first_word(args: list[str]) -> int:
    """Where the first argument that is no option stands. A command may follow options."""
    take_values = {flag for one in ask.params if not getattr(one, "is_flag", True) for flag in one.opts}
    position = 0
    while position < len(args) and args[position].startswith("-") and args[position] != "--":
        position += 2 if args[position] in take_values else 1
    return position


def main(arguments: Sequence[str] | None = None) -> int:
    args = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    position = _first_word(args)
    command, name = ask, "polywire"
    if len(args) > position and args[position] in _COMMANDS:
        command = _COMMANDS[args.pop(position)]
        name = f"polywire {command.name}"
    try:
        with command.make_context(name, args, help_option_names=["-h", "--help"]) as context:
            status = command.invoke(context) or 0
        sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        terminal.complain("error", error.format_message())
        return error.exit_code
    except PolywireError as error:
        terminal.complain("error", str(error))
        return 2 if isinstance(error, ConfigurationError | InvalidRequestError) and not error.status else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Or Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        terminal.complain("error", str(error))
        return 1
    return status
