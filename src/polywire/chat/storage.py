"""The stored form of a chat. Changing it needs a new `VERSION` and a migration."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any, Literal

import msgspec

from ..errors import StorageError
from ..types import Budget, Charge, Effort, Json, ToolDef, WebSearch
from ..types.stored import Stored, StoredMessage
from ..wire import jsonio

VERSION = 1
MAX_FILE_BYTES = 2**30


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


def read(path: str | os.PathLike[str]) -> Any:
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                raise StorageError(f"{os.fspath(path)!r} is over 1 GiB, the limit for a chat.")
            return jsonio.loads(file.read())
    except OSError as error:
        raise StorageError(f"Cannot read {os.fspath(path)!r}: {error.strerror}.") from None
    except ValueError as error:
        raise StorageError(f"{os.fspath(path)!r} is damaged, or is not JSON: {error}.") from None


def write(path: str | os.PathLike[str], chat: Json) -> None:
    """Replaces the file in one step, so that a crash leaves the old chat or the new one."""
    import shutil
    import tempfile

    data = msgspec.json.format(jsonio.dumps(chat), indent=1) + b"\n"
    if len(data) > MAX_FILE_BYTES:
        raise StorageError("The chat is over 1 GiB. Upload its large files instead.")
    target = os.path.realpath(path)
    try:
        descriptor, draft = tempfile.mkstemp(".tmp", ".polywire-", os.path.dirname(target))
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            os.replace(draft, target)
        except BaseException:
            with suppress(OSError):
                os.unlink(draft)
            raise
    except OSError as error:
        raise StorageError(f"Cannot write {os.fspath(path)!r}: {error.strerror}.") from None
