"""Gemini's Interactions API."""

from ..base import Dialect
from .reply import continuation, read
from .request import encode
from .stream import Decoder

DIALECT = Dialect(
    name="interactions",
    path=lambda draft: "/interactions",
    encode=encode,
    read=read,
    decoder=Decoder,
    call_in=lambda step: step if step.get("type") == "function_call" else None,
    chain_key="previous_interaction_id",
    state_keys=("previous_interaction_id",),
    continuation=continuation,
)
