"""Fits a message's text and media to a model. Media is refused, never dropped."""

from __future__ import annotations

import re

from ..dialects.base import Draft
from ..errors import InvalidRequestError, UnsupportedError
from ..types import Document, FileRef, Media, Message, Part
from ..types.media import as_file_ref


def fitted_content(message: Message, draft: Draft) -> str | list[Part]:
    """The content with its files, as a string unless it holds media."""
    if not isinstance(message.content, str | list | tuple) or isinstance(message.file_ids, str):
        raise InvalidRequestError(
            "`content` must be text or a list of text, Image, Document and FileRef, and `file_ids` a list."
        )
    files = map(as_file_ref, message.file_ids)
    parts = [_fitted(part, draft) for part in (*message.parts, *files)]
    texts = [part for part in parts if isinstance(part, str)]
    if len(texts) == len(parts):
        return "\n".join(texts)
    if message.role in ("system", "assistant"):
        raise UnsupportedError(f"A {message.role} message cannot hold media. Use a user message.")
    return [part for part in parts if not isinstance(part, str) or part.strip()]


def _fitted(part: Part, draft: Draft) -> Part:
    quirks = draft.quirks
    if isinstance(part, FileRef):
        if part.issuer not in (None, draft.issuer):
            raise UnsupportedError(
                f"File {part.id!r} is held by {part.issuer}, so {draft.issuer} cannot read it. "
                "Upload it there, or send it inline."
            )
        if not quirks.file_refs:
            raise UnsupportedError("This API takes no uploaded files. Use api='responses'.")
        if part.media_type and not re.fullmatch(f"{quirks.media}|text/.*", part.media_type):
            raise UnsupportedError(f"This API cannot read file {part.id!r} ({part.media_type}).")
    elif isinstance(part, Media):
        if part.url and isinstance(part, Document) and not quirks.document_urls:
            raise UnsupportedError("This API cannot fetch a document. Pass its bytes or path.")
        if part.is_text and not part.url and not re.fullmatch(quirks.media, part.media_type):
            return f"<document name={part.name!r}>\n{part.as_text()}\n</document>"
        if not re.fullmatch(quirks.media, part.media_type):
            raise UnsupportedError(
                f"This API cannot read {part.name!r}, which is {part.media_type}. Convert it, or use another provider."
            )
    elif not isinstance(part, str):
        raise InvalidRequestError(f"Content holds text, Image, Document or FileRef, not {type(part).__name__}.")
    return part
