"""Chat Completions, as OpenAI, xAI and most other hosts serve it.

A turn's blocks are its message without the calls, then each call.
"""

from ..base import Dialect
from .reply import read
from .request import encode
from .stream import Decoder

DIALECT = Dialect(
    name="chat",
    path=lambda draft: "/chat/completions",
    encode=encode,
    read=read,
    decoder=Decoder,
    call_in=lambda block: block if "function" in block else None,
    dangles=lambda block: "role" in block and not block["content"],
)
