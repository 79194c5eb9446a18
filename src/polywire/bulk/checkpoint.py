"""Finished answers in a SQLite file. Changing what it holds needs a new `VERSION`."""

from __future__ import annotations

import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from ..errors import StorageError
from ..translation.settings import definition_of
from ..types import Charge, Citation, GenerateRequest, GenerateResult, Json, Loss, StopReason, ToolCall, Usage
from ..types.stored import Stored, StoredMessage
from ..wire import jsonio

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"pwck")
_CREATE = f"""
    BEGIN;
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {VERSION};
    CREATE TABLE answers (position INTEGER PRIMARY KEY, request BLOB, answer BLOB);
    COMMIT;
"""


class _Answer(Stored):
    text: str
    reasoning: str
    tool_calls: list[ToolCall]
    stop_reason: StopReason
    usage: Usage
    citations: list[Citation]
    warnings: list[Loss]
    provider: str | None
    model: str | None
    provider_stop_reason: str | None
    response_id: str | None
    assistant_content: Json | None
    charges: list[Charge]
    parsed: Any


def fingerprint(target: object, request: GenerateRequest, schema: Json | None) -> bytes:
    """Of what is set, so that a request field added later does not change it."""
    fields = {name: value for name, value in msgspec.structs.asdict(request).items() if value not in (None, (), [])}
    fields.pop("extra_headers", None)
    fields["messages"] = [StoredMessage.of(message) for message in request.messages]
    fields["tools"] = [definition_of(tool) for tool in request.tools]
    return hashlib.sha256(jsonio.dumps([target, sorted(fields.items()), schema])).digest()


class Checkpoint:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._name = repr(os.fspath(path))
        self._lock = threading.Lock()
        with self._translating():
            # SQLite would make a new file readable by all, and it holds the answers.
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            self._db = sqlite3.connect(os.path.abspath(path), timeout=0, isolation_level=None, check_same_thread=False)
            try:
                self._open()
            except BaseException:
                self._db.close()
                raise

    def get(self, position: int, request: bytes) -> GenerateResult | None:
        with self._translating():
            row = self._db.execute("SELECT request, answer FROM answers WHERE position = ?", [position]).fetchone()
            if row is None:
                return None
            if row[0] != request:
                raise StorageError(
                    f"Request {position + 1} has changed since it was answered: its text, its place in the input, "
                    f"the model or a setting. Put that back, or delete {self._name} to start again."
                )
            result = GenerateResult(**msgspec.structs.asdict(msgspec.json.decode(row[1], type=_Answer)))
        result.messages = [result.message]
        return result

    def put(self, position: int, request: bytes, result: GenerateResult, json_answer: Any) -> None:
        fields = {name: getattr(result, name) for name in _Answer.__struct_fields__}
        answer = jsonio.dumps(fields | {"parsed": json_answer})
        with self._translating():
            self._db.execute("INSERT INTO answers VALUES (?, ?, ?)", [position, request, answer])

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _open(self) -> None:
        db = self._db
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        application, version, size = (
            db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version", "schema_version")
        )
        if size == 0 and application == 0:
            db.executescript(_CREATE)
        elif application != _APPLICATION_ID:
            raise StorageError(f"{self._name} is not a polywire checkpoint.")
        elif version != VERSION:
            raise StorageError(f"{self._name} has format version {version}. Upgrade polywire.")
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; BEGIN EXCLUSIVE; COMMIT;")

    @contextmanager
    def _translating(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError, ValueError, TypeError, RecursionError) as error:
                why = "another run is using it, or was left unclosed" if "locked" in str(error) else error
                raise StorageError(f"Cannot use the checkpoint {self._name}: {why}.") from None
