"""Test an application with no key and no network."""

from .rendering import render
from .replies import HttpReply, Reply
from .script import SeenRequest
from .server import FakeServer
from .transport import ScriptedTransport

__all__ = ["FakeServer", "HttpReply", "Reply", "ScriptedTransport", "SeenRequest", "render"]
