"""The stored form of a chat. Changing it needs a new `VERSION` and a migration."""

from __future__ import annotations

from typing import Any, Literal

from ..types import Budget, Charge, Effort, Json, ToolDef, WebSearch
from ..types.stored import Stored, StoredMessage

VERSION = 1


class StoredSettings(Stored):
    max_tokens: int | None = None
    temperature: int | float | None = None
    top_p: int | float | None = None
    stop: str | list[str] | None = None
    tool_choice: str | dict[str, str] | None = None
    json_schema: Json | None = None
    reasoning: Effort | None = None
    cache: Any = None
    web_search: WebSearch | None = None
    max_rounds: int | None = None
    parallel: bool | None = None
    budget: Budget | None = None


class StoredChat(Stored):
    format: Literal["polywire.chat"]
    system: str | None
    settings: StoredSettings
    tools: list[ToolDef]
    messages: list[StoredMessage]
    charges: list[Charge]
    needs_approval: bool = False
    had_functions: bool = False
