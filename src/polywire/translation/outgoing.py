"""From a portable request to the body that a dialect sends."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..dialects.base import Dialect, Draft
from ..errors import InvalidRequestError, LossError, UnsupportedError
from ..types import Json
from ..wire import jsonio
from .history import prepare_history
from .settings import fit_output, fit_settings, fit_tools

_APPENDED = ("tools", "include")
_STATE_KEYS = ("previous_response_id", "previous_interaction_id")


def translate(draft: Draft, dialect: Dialect, *, strict: bool, may_reshape: bool) -> Json:
    """Fills in `draft`, whose request must be a copy that it may change."""
    request = draft.request
    for key, value in draft.extensions.items():
        if value and key in _STATE_KEYS and key not in dialect.state_keys:
            raise UnsupportedError(f"This API has no `{key}`. Send the whole history instead.")
    try:
        fit_settings(draft)
        if request.tools or request.tool_choice:
            fit_tools(draft)
        if request.json_schema is not None:
            fit_output(draft, request.json_schema, may_reshape=may_reshape)
        prepare_history(request.messages, draft, dialect)
        body = dialect.encode(draft)
    except jsonio.SHAPE_ERRORS as error:
        # Checking each field of each message would cost more than the translation does.
        raise InvalidRequestError(f"A message or extension is malformed: {error!r:.200}") from error
    for key, value in draft.extensions.items():
        body[key] = _extended(key, body.get(key), value)
    if strict and (lost := [str(loss) for loss in draft.losses if loss.kind != "approximated"]):
        raise LossError(f"`strict` is on, and the request would change. {' '.join(lost)}")
    return body


def _extended(key: str, ours: Any, theirs: Any) -> Any:
    """An extension wins, but does not wipe out the settings that share its object."""
    if isinstance(ours, dict) and isinstance(theirs, Mapping):
        return {**ours, **theirs} if theirs.get("type") in (None, ours.get("type")) else theirs
    if key in _APPENDED and ours:
        added = theirs if isinstance(theirs, list | tuple) else [theirs]
        return [*ours, *(item for item in added if item not in ours)]
    return theirs
