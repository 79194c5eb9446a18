"""Uploading and deleting files."""

from __future__ import annotations

import os
import re
from time import monotonic
from typing import Any

from msgspec.structs import replace

from ..endpoint import Endpoint
from ..errors import FileError, RequestTimeoutError, UnsupportedError
from ..flows.call import Call
from ..flows.effects import Flow, Sleep
from ..flows.retry import fetch, perform
from ..types import FileRef, Json
from ..types.media import as_file_ref, is_image, media_type_of, read_start
from ..wire import jsonio
from ..wire.http import HttpRequest, path_segment
from .file_body import FileBody, Progress

_GEMINI_CHUNK = 8 * 2**20
_FIRST_POLL, _LONGEST_POLL = 0.25, 5.0


def upload(
    endpoint: Endpoint,
    call: Call,
    path: str | os.PathLike[str],
    media_type: str | None,
    purpose: str | None,
    progress: Progress | None,
) -> Flow[FileRef]:
    endpoint.require("files")
    if os.path.exists(path) and not os.path.isfile(path):
        raise FileError(f"{os.fspath(path)!r} is not a regular file.")
    name = os.path.basename(path)
    found = media_type_of(name, read_start(path, 16), media_type)
    if found is None:
        raise FileError(f"Cannot tell what kind of file {name!r} is. Pass media_type.")
    size = os.path.getsize(path)
    ref = FileRef("", found, endpoint.issuer, name, size)
    body = FileBody(path, size, progress, 0, size)
    if endpoint.api.platform == "gemini":
        file_id = yield from _upload_resumably(endpoint, call, ref, body)
    else:
        fields = {}
        if endpoint.api.platform != "anthropic":
            fields["purpose"] = purpose or ("vision" if is_image(ref) else "user_data")
        request = _multipart(endpoint, fields, ref, body)
        file_id = yield from fetch(endpoint, request, call, lambda reply: reply["id"] + "")
    return replace(ref, id=file_id)


def delete(endpoint: Endpoint, call: Call, file: FileRef | str) -> Flow[None]:
    endpoint.require("files")
    ref = as_file_ref(file)
    if ref.issuer not in (None, endpoint.issuer):
        raise UnsupportedError(f"File {ref.id!r} is held by {ref.issuer}. Delete it there.")
    request = endpoint.request("DELETE", file_path(ref.id))
    return perform(endpoint, request, call, lambda exchange: None)


def file_path(file_id: str) -> str:
    """Gemini names a file `files/abc`, and refers to it by a URI that ends so."""
    return "/files/" + path_segment(re.sub(r"^(https?://.*/)?files/", "", file_id))


def _with_body(request: HttpRequest, body: FileBody, **headers: str) -> HttpRequest:
    own = {name.replace("_", "-"): value for name, value in headers.items()}
    return replace(request, body=body, headers={**request.headers, **own, "content-length": str(len(body))})


def _multipart(endpoint: Endpoint, fields: Json, ref: FileRef, body: FileBody) -> HttpRequest:
    boundary = os.urandom(16).hex()
    opening = f"--{boundary}\r\nContent-Disposition: form-data; name="
    # Anthropic also refuses a name that holds any of the punctuation here.
    filename = re.sub(r'[\x00-\x1f"\\<>:|?*/]', "_", ref.name or "file")
    before = "".join(f'{opening}"{name}"\r\n\r\n{value}\r\n' for name, value in fields.items())
    before += f'{opening}"file"; filename="{filename}"\r\nContent-Type: {ref.media_type}\r\n\r\n'
    after = f"\r\n--{boundary}--\r\n"
    framed = replace(body, before=before.encode(errors="replace"), after=after.encode())
    content_type = f"multipart/form-data; boundary={boundary}"
    return _with_body(endpoint.request("POST", "/files"), framed, content_type=content_type)


def _upload_resumably(endpoint: Endpoint, call: Call, ref: FileRef, body: FileBody) -> Flow[str]:
    start = endpoint.request(
        "POST",
        f"{endpoint.base_url}/upload{endpoint.root.removeprefix(endpoint.base_url)}/files",
        {"file": {"displayName": ref.name}},
        {
            "x-goog-upload-protocol": "resumable",
            "x-goog-upload-command": "start",
            "x-goog-upload-header-content-length": str(body.size),
            "x-goog-upload-header-content-type": ref.media_type or "",
        },
    )
    url = yield from perform(
        endpoint, start, call, lambda exchange: endpoint.link(exchange.headers["x-goog-upload-url"])
    )

    def chunk(offset: int, command: str) -> HttpRequest:
        piece = replace(body, start=offset, end=min(offset + _GEMINI_CHUNK, body.size))
        return _with_body(
            endpoint.request("POST", url), piece, x_goog_upload_offset=str(offset), x_goog_upload_command=command
        )

    *offsets, last = range(0, body.size, _GEMINI_CHUNK)
    for offset in offsets:
        yield from perform(endpoint, chunk(offset, "upload"), call, lambda exchange: None)
    final = chunk(last, "upload, finalize")
    file = yield from fetch(endpoint, final, call, lambda reply: _gemini_file(reply["file"]))
    return (yield from _when_active(endpoint, call, file))


def _gemini_file(file: Json) -> tuple[str, str, Any]:
    return file["uri"] + "", file.get("state", "ACTIVE"), file.get("error")


def _when_active(endpoint: Endpoint, call: Call, file: tuple[str, str, Any]) -> Flow[str]:
    uri, state, error = file
    give_up = min(call.deadline, monotonic() + endpoint.timeout(stream=False))
    delay = _FIRST_POLL
    while state == "PROCESSING":
        if monotonic() + delay > give_up:
            raise RequestTimeoutError(f"{uri!r} is still being processed. Raise `timeout`.")
        yield Sleep(delay)
        delay = min(delay * 2, _LONGEST_POLL)
        poll = endpoint.request("GET", file_path(uri))
        # A failed file has an `error`, which is not a failure of this request.
        _, state, error = yield from perform(
            endpoint, poll, call, lambda exchange: _gemini_file(jsonio.loads(exchange.body))
        )
    if state != "ACTIVE":
        raise FileError(f"The provider could not process {uri!r}: {error or state!r:.300}")
    return uri
