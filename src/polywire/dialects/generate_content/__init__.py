"""Gemini's generateContent."""

from ..base import Dialect
from .reply import continuation, read
from .request import encode, path
from .stream import Decoder

DIALECT = Dialect(
    name="generate_content",
    path=path,
    encode=encode,
    read=read,
    decoder=Decoder,
    call_in=lambda part: part.get("functionCall"),
    continuation=continuation,
)
