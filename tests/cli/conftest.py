import io
import sys
from typing import NamedTuple

import pytest
from support import KEY

from polywire.cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def addressed(server, monkeypatch):
    """OpenAI and Anthropic are the loopback server, in this process and its children."""
    for vendor, path in (("OPENAI", "/v1"), ("ANTHROPIC", "")):
        monkeypatch.setenv(f"{vendor}_BASE_URL", server.url + path)
        monkeypatch.setenv(f"{vendor}_API_KEY", KEY)
    monkeypatch.setenv("POLYWIRE_MODEL", "openai/gpt-4o")


@pytest.fixture
def cli(addressed, monkeypatch, capsys, tmp_path, quick_backoff):
    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin), "utf-8"))
        return Ran(main(arguments), *capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run
