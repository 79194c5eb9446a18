"""Test an application with no key and no network."""

from .cassette import Cassette
from .rendering import render
from .replies import HttpReply, Reply
from .script import SeenRequest
from .scripted import AsyncScriptedProvider, ScriptedProvider
from .server import FakeServer
from .transport import ScriptedTransport

__all__ = [
    "AsyncScriptedProvider",
    "Cassette",
    "FakeServer",
    "HttpReply",
    "Reply",
    "ScriptedProvider",
    "ScriptedTransport",
    "SeenRequest",
    "render",
]
