"""A request body that streams from disk."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator

from msgspec import Struct

from ..errors import CallbackError, FileError

Progress = Callable[[int, int], object]
_PIECE = 2**20


class FileBody(Struct, frozen=True):
    """Bytes `start` to `end` of a file of `size` bytes, between `before` and `after`."""

    path: str | os.PathLike[str]
    size: int
    progress: Progress | None
    start: int
    end: int
    before: bytes = b""
    after: bytes = b""

    def __len__(self) -> int:
        return len(self.before) + self.end - self.start + len(self.after)

    def __iter__(self) -> Iterator[bytes]:
        if self.before:
            yield self.before
        for position in range(self.start, self.end, _PIECE):
            piece = self._read(position, min(_PIECE, self.end - position))
            yield piece
            try:
                if self.progress:
                    self.progress(position + len(piece), self.size)
            except Exception as error:
                raise CallbackError(f"`progress` raised {error!r}.") from error
        if self.after:
            yield self.after

    def _read(self, position: int, length: int) -> bytes:
        # Opened for each piece, so that an upload that is dropped leaves nothing open.
        try:
            with open(self.path, "rb") as file:
                if os.fstat(file.fileno()).st_size != self.size:
                    raise FileError(f"{os.fspath(self.path)!r} changed during its upload.")
                file.seek(position)
                return file.read(length)
        except OSError as error:
            raise FileError(f"Cannot read {os.fspath(self.path)!r}: {error.strerror}.") from None
