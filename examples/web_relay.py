"""Relays a streamed tool loop to a browser as server-sent events.

Run: POLYWIRE_MODEL=vendor/model uv run uvicorn --factory --app-dir examples web_relay:create_app
"""

import json
import os

from fastapi import Body, FastAPI
from fastapi.responses import StreamingResponse

from polywire import PolywireError, get_async_provider


def get_weather(city: str) -> str:
    """Today's weather in a city."""
    return f"It is sunny in {city}."


def frame(name, /, **data):
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"


def create_app(llm=None):
    llm = llm or get_async_provider(os.environ["POLYWIRE_MODEL"], recover="restart")
    app = FastAPI()

    async def relay(question):
        try:
            # When the client leaves, the server cancels this task and the block closes upstream.
            async with llm.stream_tools(question, [get_weather]) as stream:
                async for event in stream:
                    if event.type == "text_delta":
                        yield frame("text", text=event.text)
                    elif event.type == "tool_result":
                        yield frame("tool", name=event.tool_result.call.name)
                    elif event.type == "restart":
                        yield frame("restart", discard=event.discarded)
                    elif event.type == "done":
                        yield frame("done", stop_reason=event.result.stop_reason)
        except PolywireError as error:
            # The provider's own words are for your logs, not for your users.
            yield frame("interrupted", retryable=error.retryable)

    @app.post("/ask")
    async def ask(question: str = Body(embed=True)):
        return StreamingResponse(relay(question), media_type="text/event-stream")

    return app
