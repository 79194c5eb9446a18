import os
import re
import socket

import pytest
from hypothesis import settings

from polywire.testing import FakeServer

pytest.register_assert_rewrite("support")

from support import Face  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolated(monkeypatch):
    """No test sees the developer's keys or proxies, or reaches beyond loopback."""
    for name in list(os.environ):
        if re.search(r"(?i)^(OPENAI|ANTHROPIC|GOOGLE|GEMINI|AZURE|AWS)_|_API_KEY$|_PROXY$", name):
            monkeypatch.delenv(name)
    monkeypatch.delenv("POLYWIRE_MODEL", raising=False)
    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        assert host in ("127.0.0.1", "localhost"), f"a test tried to reach {host}"
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture
def quick_backoff(monkeypatch):
    monkeypatch.setattr("polywire.flows.retry._FIRST_DELAY", 0.001)


@pytest.fixture
def server():
    with FakeServer() as server:
        yield server


@pytest.fixture(params=["sync", "async"])
def face(request, server, quick_backoff):
    face = Face(request.param, server)
    with face.runner:
        yield face
    face.check_bodies()
