"""OpenAI's Responses API, which xAI also serves."""

from ..base import Dialect
from .reply import read
from .request import encode, is_reasoning
from .stream import Decoder

DIALECT = Dialect(
    name="responses",
    path=lambda draft: "/responses",
    encode=encode,
    read=read,
    decoder=Decoder,
    call_in=lambda item: item if item.get("type") == "function_call" else None,
    dangles=is_reasoning,
    call_id_key="call_id",
    chain_key="previous_response_id",
    state_keys=("previous_response_id", "conversation"),
)
