"""Listing a vendor's models."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlencode

from ..endpoint import Endpoint
from ..errors import MalformedResponseError
from ..flows.call import Call
from ..flows.effects import Flow
from ..flows.retry import fetch
from ..types import ModelInfo

_Page = tuple[list[ModelInfo], str | None]


def list_models(endpoint: Endpoint, call: Call) -> Flow[list[ModelInfo]]:
    endpoint.require("models")
    is_gemini = endpoint.api.platform == "gemini"
    query: dict[str, object] = {"pageSize": 1000} if is_gemini else {}
    models: list[ModelInfo] = []
    cursors = set()
    while True:
        request = endpoint.request("GET", f"/models?{urlencode(query)}".rstrip("?"))
        page, cursor = yield from fetch(endpoint, request, call, _gemini_page if is_gemini else _page)
        models += page
        if not cursor:
            return models
        if cursor in cursors:
            raise MalformedResponseError(f"{endpoint.name}'s list of models goes round in a circle.")
        cursors.add(cursor)
        query["pageToken" if is_gemini else "after_id"] = cursor


def _page(reply: Any) -> _Page:
    # Together answers with the bare list.
    reply = {"data": reply} if isinstance(reply, list) else reply
    models = [ModelInfo(str(model["id"]), model) for model in reply["data"]]
    return models, str(reply["last_id"]) if reply.get("has_more") else None


def _gemini_page(reply: Any) -> _Page:
    models = [ModelInfo(m["name"].removeprefix("models/"), m) for m in reply.get("models", ())]
    return models, str(reply.get("nextPageToken") or "")
