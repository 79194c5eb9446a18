"""Anthropic's Messages API."""

from ..base import Dialect
from .reply import read
from .request import encode, path
from .stream import Decoder

DIALECT = Dialect(
    name="messages",
    path=path,
    encode=encode,
    read=read,
    decoder=Decoder,
    call_in=lambda block: block if block.get("type") == "tool_use" else None,
    dangles=lambda block: block.get("type") in ("thinking", "redacted_thinking"),
    names_stop_sequence=True,
)
