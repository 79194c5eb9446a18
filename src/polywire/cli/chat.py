from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from ..errors import PolywireError
from . import terminal
from .options import connect, provider_options, request_fields, request_options

if TYPE_CHECKING:
    from ..chat import Chat

_HELP = "/model VENDOR/MODEL switches, /save PATH saves from now on, /usage counts, /quit leaves."


@click.command()
@provider_options
@request_options
@click.option("-f", "--file", metavar="PATH", help="Resume this file, and save each turn to it.")
def chat(file: str | None, **options: Any) -> int:
    """Talk with a model, and switch to another at any point."""
    from ..chat import Chat

    llm, fields = connect(options), request_fields(options)
    resumed = file and os.path.exists(file)
    conversation = Chat.load(file, llm, **fields) if file and resumed else Chat(llm, **fields)
    session = _Session(conversation, options, file)
    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401 - gives input() line editing and history
        terminal.complain("chat", f"{len(conversation.messages)} messages so far. {_HELP}")
    session.save()
    return session.run()


class _Session:
    def __init__(self, conversation: Chat, options: dict[str, Any], file: str | None) -> None:
        self.chat, self.options, self.file = conversation, options, file
        self.model = options["model"]

    def run(self) -> int:
        status = 0
        while True:
            try:
                line = self._read()
            except EOFError:
                return status
            if line in ("/quit", "/exit"):
                return status
            try:
                status = self._obey(line) or status
            except PolywireError as error:
                terminal.complain("error", str(error))
                status = 1
            except KeyboardInterrupt:
                if not sys.stdin.isatty():
                    raise
                terminal.complain("incomplete", "That answer was stopped, and is not kept.")

    def save(self) -> None:
        if self.file:
            self.chat.save(self.file)

    def _read(self) -> str:
        prompt = f"{terminal.harmless(self.model)}> " if sys.stdin.isatty() else ""
        if not sys.stdout.isatty():
            print(prompt, end="", file=sys.stderr, flush=True)
            prompt = ""
        try:
            # Encoding shows up the bytes that a lenient stdin let through.
            return input(prompt).encode().decode("utf-8-sig").strip()
        except UnicodeError:
            raise click.UsageError("The input is not UTF-8 text.") from None

    def _obey(self, line: str) -> int:
        word, _, rest = line.partition(" ")
        rest = rest.strip()
        if word == "/model" and rest:
            # The address and key on the command line are for the first vendor alone.
            same = rest.partition("/")[0] == self.options["model"].partition("/")[0]
            kept = {} if same else dict.fromkeys(["base_url", "api", "key_env"])
            self.chat.llm, self.model = connect({**self.options, **kept, "model": rest}), rest
        elif word == "/save" and rest:
            path = os.path.expanduser(rest.strip("\"'"))
            if os.path.exists(path) and path != self.file:
                raise PolywireError(f"{path!r} exists. Choose another name, or resume it with -f.")
            self.chat.save(path)
            self.file = path
        elif word == "/usage":
            cost = "an unknown cost" if self.chat.cost is None else f"${self.chat.cost:.4f}"
            terminal.complain("usage", f"{self.chat.usage.total or 0:,} tokens, {cost}")
        elif word[:1] == "/" and word[1:].isalpha():
            terminal.complain("chat", _HELP)
        elif line:
            try:
                return terminal.report(terminal.show_stream(self.chat.stream(line)))
            finally:
                self.save()
        return 0
