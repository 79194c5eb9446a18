"""The replies that a simulated provider gives, and the requests that it saw."""

from __future__ import annotations

import re
import threading
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from ..wire import jsonio
from .rendering import render
from .replies import HttpReply, Reply

_DIALECT_AT = {
    r"/responses$": "responses",
    r"/chat/completions$": "chat",
    r"/messages$|[rR]awPredict$": "messages",
    r":(g|streamG)enerateContent$": "generate_content",
    r"/interactions$": "interactions",
}


class SeenRequest(Struct):
    method: str
    path: str
    """With its query."""
    headers: Mapping[str, str]
    data: bytes

    @property
    def body(self) -> Any:
        """The body, parsed as JSON."""
        return jsonio.loads(self.data)

    @property
    def dialect(self) -> str | None:
        path = self.path.partition("?")[0]
        return next((name for end, name in _DIALECT_AT.items() if re.search(end, path)), None)


Answer = str | Reply | HttpReply
Step = Answer | Callable[[SeenRequest], Answer]


class Script:
    """Gives its steps in order. A function decides from the request, and stays if it is last."""

    def __init__(self, *steps: Step) -> None:
        self.requests: list[SeenRequest] = []
        self._steps: deque[Step] = deque()
        self.add(*steps)
        self._lock = threading.Lock()
        self._serial = 0

    def add(self, *steps: Step) -> None:
        for step in steps:
            if not (isinstance(step, str | Reply | HttpReply) or callable(step)):
                raise TypeError(f"A step is text, a Reply, an HttpReply or a function, not {step!r:.80}.")
        self._steps.extend(steps)

    def answer(self, request: SeenRequest) -> HttpReply:
        """A mistake in the script is an AssertionError, which the code under test will not handle."""
        with self._lock:
            self.requests.append(request)
            self._serial = serial = self._serial + 1
            if not self._steps:
                raise AssertionError(f"The script has no reply left for request {serial}.")
            stays = len(self._steps) == 1 and callable(self._steps[0])
            step = self._steps[0] if stays else self._steps.popleft()
        reply = step(request) if callable(step) else step
        if isinstance(reply, HttpReply):
            return reply
        if (dialect := request.dialect) is None:
            raise AssertionError(f"{request.path} is not a generation. Script an HttpReply for it.")
        body = request.body
        in_path = re.search(r"/models/([^:]+):", request.path)
        return render(
            Reply(reply) if isinstance(reply, str) else reply,
            dialect,
            stream=bool(body.get("stream")) or ":stream" in request.path,
            model=in_path[1] if in_path else body.get("model", ""),
            serial=serial,
        )
