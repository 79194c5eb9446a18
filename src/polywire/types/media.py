"""What a message can hold besides text."""

from __future__ import annotations

import os
import re
from typing import ClassVar, Self

from msgspec import Struct

from ..errors import FileError

_SIGNATURES = {
    rb"\x89PNG\r\n\x1a\n": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"RIFF....WEBP": "image/webp",
    rb"%PDF-": "application/pdf",
}
# Python's own table has these only in some versions.
_TEXT_SUFFIXES = (
    *(".md", ".markdown", ".rst", ".log", ".yaml", ".yml", ".toml", ".jsonl", ".ini", ".sql"),
    *(".ts", ".tsx", ".jsx", ".rs", ".go", ".rb"),
)
_URL = r"(?i)(https?|gs)://"
MAX_INLINE_BYTES = 100 * 2**20


def media_type_of(name: str, head: bytes, stated: str | None) -> str | None:
    """The stated type, or else the one that the first bytes or the name show."""
    if stated is not None:
        if not re.fullmatch(r"[\w.+-]+/[\w.+-]+", stated, re.ASCII):
            raise FileError(f"{stated!r} is not a media type. Write it like 'image/png'.")
        return stated.lower()
    for signature, media_type in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return media_type
    if name.lower().endswith(_TEXT_SUFFIXES):
        return "text/plain"
    import mimetypes

    guess, compression = mimetypes.guess_type(os.path.basename(name).replace(":", "_"))
    # A file named .png or .pdf that lacks the signature is something else.
    return None if compression or (head and guess in _SIGNATURES.values()) else guess


def read_start(path: str | os.PathLike[str], size: int) -> bytes:
    """Up to `size` bytes of a file that must exist and hold something."""
    try:
        with open(path, "rb") as file:
            data = file.read(size)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise FileError(f"Cannot read {os.fspath(path)!r:.300}: {reason}.") from None
    if not data:
        raise FileError(f"{os.fspath(path)!r} is empty.")
    return data


def kind_of(source: str) -> str:
    """The media type of a path or URL, or "" if nothing shows it."""
    if re.match(_URL, source):
        return media_type_of(_name_in(source), b"", None) or ""
    return media_type_of(source, read_start(source, 16), None) or ""


def _name_in(url: str) -> str:
    return re.split(r"[?#]", url)[0].rpartition("/")[2]


class Media:
    """Content sent inside the request, or fetched by the provider from a URL."""

    __slots__ = ("data", "media_type", "name", "url")
    _usual_type: ClassVar[str]

    def __init__(
        self, source: str | os.PathLike[str] | bytes, media_type: str | None = None, *, name: str | None = None
    ) -> None:
        """`source` is a path, the bytes themselves, or an http(s) URL. A path is read at once."""
        self.data = b""
        self.url: str | None = None
        if isinstance(source, bytes):
            self.data = source
        elif not isinstance(source, str | os.PathLike):
            raise FileError(f"Expected a path, bytes or a URL, not {type(source).__name__}.")
        elif isinstance(source, str) and re.match(_URL, source):
            self.url = source
            name = name or _name_in(source)
        else:
            self.data = read_start(source, MAX_INLINE_BYTES + 1)
            name = name or os.path.basename(source)
        self.name = name or type(self).__name__.lower()
        if not (self.data or self.url):
            raise FileError(f"{self.name!r} is empty.")
        if len(self.data) > MAX_INLINE_BYTES:
            raise FileError(f"{self.name!r} is over 100 MiB. Send it with upload_file().")
        found = media_type_of(self.name, self.data[:16], media_type)
        if found is None and self.url is None:
            raise FileError(f"Cannot tell what kind of file {self.name!r} is. Pass media_type.")
        self.media_type = found or self._usual_type
        if self.media_type.startswith("image/") != isinstance(self, Image):
            right = "Document" if isinstance(self, Image) else "Image"
            raise FileError(f"{self.name!r} is {self.media_type}. Use {right}() for it.")

    @classmethod
    def from_content(cls, source: str | bytes, media_type: str | None, name: str | None) -> Self:
        """For a source found in imported data, which must never be read as a local path."""
        if isinstance(source, str) and not re.match(_URL, source):
            raise FileError(f"{source!r:.80} is neither an http(s) URL nor inline data.")
        return cls(source, media_type, name=name)

    @property
    def is_text(self) -> bool:
        return bool(re.fullmatch(r"text/.*|application/(json|xml|x-sh|javascript)", self.media_type))

    def as_text(self) -> str:
        try:
            return self.data.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise FileError(f"{self.name!r} is not UTF-8 text. Save it as UTF-8.") from None

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            getattr(self, slot) == getattr(other, slot) for slot in Media.__slots__
        )

    def __repr__(self) -> str:
        where = self.url or f"{len(self.data)} bytes"
        return f"{type(self).__name__}({self.name!r}, {self.media_type}, {where})"


class Image(Media):
    """A picture, from a path, bytes or a URL."""

    __slots__ = ()
    _usual_type = "image/jpeg"


class Document(Media):
    """A PDF, a text file or another kind that the provider reads, from a path, bytes or a URL."""

    __slots__ = ()
    _usual_type = "application/pdf"


class FileRef(Struct, frozen=True, omit_defaults=True):
    """A file that a provider holds."""

    id: str
    """The provider's id; on Gemini, the URI."""
    media_type: str | None = None
    issuer: str | None = None
    """Who holds the file. Any other provider refuses the reference."""
    name: str | None = None
    size: int | None = None


Part = str | Image | Document | FileRef


def as_file_ref(file: str | FileRef) -> FileRef:
    return FileRef(file) if isinstance(file, str) else file


def is_image(part: Media | FileRef) -> bool:
    return (part.media_type or "").startswith("image/")
