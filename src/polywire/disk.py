"""JSON files on disk."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import msgspec

from .errors import StorageError
from .wire import jsonio

MAX_FILE_BYTES = 2**30


def read_json(path: str | os.PathLike[str]) -> Any:
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                raise StorageError(f"{os.fspath(path)!r} is over the limit of 1 GiB.")
            return jsonio.loads(file.read())
    except OSError as error:
        raise StorageError(f"Cannot read {os.fspath(path)!r}: {error.strerror}.") from None
    except ValueError as error:
        raise StorageError(f"{os.fspath(path)!r} is damaged, or is not JSON in UTF-8: {error}.") from None


def write_json(path: str | os.PathLike[str], value: object) -> None:
    data = msgspec.json.format(jsonio.dumps(value), indent=1)
    if len(data) >= MAX_FILE_BYTES:
        raise StorageError("That would be a file of over 1 GiB, which could not be read again.")
    with replacing(path) as file:
        file.writelines([data, b"\n"])


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Replaces the file in one step at the end, so that a crash leaves the old one whole."""
    import shutil
    import tempfile

    target = os.path.realpath(path)
    if os.path.exists(target) and not os.path.isfile(target):
        raise StorageError(f"Cannot write {os.fspath(path)!r}: it is not a regular file.")
    draft = None
    try:
        descriptor, draft = tempfile.mkstemp(".tmp", ".polywire-", os.path.dirname(target))
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        os.replace(draft, target)
        draft = None
    except OSError as error:
        raise StorageError(f"Cannot write {os.fspath(path)!r}: {error.strerror}.") from None
    finally:
        if draft:
            with suppress(OSError):
                os.unlink(draft)
