"""The `polywire` command. Each subcommand imports what it needs when it runs."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Sequence

import click

from ..errors import PolywireError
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


def main(arguments: Sequence[str] | None = None) -> int:
    args = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    # `polywire -m vendor/model chat` names a command too, and is not a prompt.
    position = 2 if args[:1] in (["-m"], ["--model"]) else 0
    command, name = ask, "polywire"
    if len(args) > position and args[position] in _COMMANDS:
        command = _COMMANDS[args.pop(position)]
        name = f"polywire {command.name}"
    try:
        with command.make_context(name, args) as context:
            status = command.invoke(context) or 0
        sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        terminal.complain("error", error.format_message())
        return error.exit_code
    except PolywireError as error:
        terminal.complain("error", str(error))
        return 1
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
