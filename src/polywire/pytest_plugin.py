"""Fixtures for `polywire.testing`. pytest loads this by itself, so it imports little."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .testing import AsyncScriptedProvider, Cassette, FakeServer, ScriptedProvider


@pytest.fixture
def scripted_llm() -> ScriptedProvider:
    """A provider that gives the replies that you `add`."""
    from .testing import ScriptedProvider

    return ScriptedProvider()


@pytest.fixture
def async_scripted_llm() -> AsyncScriptedProvider:
    """`scripted_llm`, for asyncio."""
    from .testing import AsyncScriptedProvider

    return AsyncScriptedProvider()


@pytest.fixture
def fake_llm_server() -> Iterator[FakeServer]:
    """A loopback server that speaks every dialect."""
    from .testing import FakeServer

    with FakeServer() as server:
        yield server


@pytest.fixture
def llm_cassette(request: pytest.FixtureRequest) -> Cassette:
    """This test's recording, under `cassettes/`. POLYWIRE_RECORD=1 records it anew."""
    from .testing import Cassette

    test = request.node.nodeid.partition("::")[2]
    name = re.sub(r"[^\w.\[\]-]", lambda found: f"%{ord(found[0]):02x}", test)
    path = request.path.parent / "cassettes" / request.path.stem / f"{name}.json"
    record = os.environ.get("POLYWIRE_RECORD") == "1"
    if not record and not path.exists():
        pytest.fail(f"{path} does not exist. Record it with POLYWIRE_RECORD=1.", pytrace=False)
    return Cassette(path, record=record)
