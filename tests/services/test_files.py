"""Uploads, and media in messages."""

import email
import email.policy
import json
import subprocess
import sys

import pytest
from support import (
    CHAT,
    GEMINI,
    INTERACTIONS,
    KEY,
    MESSAGES,
    PDF,
    PNG,
    RESPONSES,
    XAI_CHAT,
    XAI_RESPONSES,
    every_route,
    prepared,
)

import polywire as pw
from polywire import Document, FileRef, Image, Message
from polywire.testing import FakeServer, HttpReply

UPLOADED = HttpReply.json({"id": "file_1"})
URI = "https://generativelanguage.googleapis.com/v1beta/files/abc"


@pytest.fixture
def pdf(tmp_path):
    path = tmp_path / 'my "résumé"\r\n.pdf'
    path.write_bytes(PDF)
    return path


def form(request):
    head = f"content-type: {request.headers['content-type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + request.data, policy=email.policy.HTTP).iter_parts()
    return {part.get_param("name", header="content-disposition"): part for part in parts}


@pytest.mark.parametrize("route", [RESPONSES, MESSAGES, XAI_RESPONSES], ids=str)
def test_a_multipart_upload_is_retried_whole_and_can_be_deleted(face, route, pdf):
    busy = HttpReply(status=503)
    llm, progress = face.provider(route, busy, UPLOADED, HttpReply.json({})), []
    ref = face(llm.upload_file(pdf, progress=lambda *sizes: progress.append(sizes)))
    assert ref == FileRef("file_1", "application/pdf", route.name.split("/")[0], pdf.name, len(PDF))
    assert progress[-1] == (len(PDF), len(PDF))
    fields = form(face.server.requests[1])
    assert fields["file"].get_payload(decode=True) == PDF
    assert fields["file"].get_filename() == "my _résumé___.pdf"
    assert ("purpose" in fields) == (route is not MESSAGES)
    face(llm.delete_file(ref))
    assert (face.server.requests[2].method, face.server.requests[2].path) == ("DELETE", "/v1/files/file_1")


def gemini_file(state, **fields):
    return {"name": "files/abc", "uri": URI, "state": state, **fields}


def session_at(server):
    return HttpReply(headers={"x-goog-upload-url": f"{server.url}/upload?id=1"})


@pytest.mark.parametrize("route", [GEMINI, INTERACTIONS], ids=str)
def test_l6_gemini_uploads_in_chunks_and_waits_for_active(face, route, pdf):
    pdf.write_bytes(data := PDF + bytes(2**23))
    processing = HttpReply.json({"file": gemini_file("PROCESSING")})
    steps = [session_at(face.server), HttpReply(), processing, HttpReply.json(gemini_file("ACTIVE"))]
    llm = face.provider(route, *steps, HttpReply.json({}))
    face(llm.delete_file(ref := face(llm.upload_file(pdf))))
    start, first, last, poll, delete = face.server.requests
    assert (ref.id, start.path, first.data + last.data) == (URI, "/upload/v1beta/files", data)
    assert start.headers["x-goog-upload-header-content-length"] == str(len(data))
    assert [(r.headers["x-goog-upload-offset"], r.headers["x-goog-upload-command"]) for r in (first, last)] == [
        ("0", "upload"),
        ("8388608", "upload, finalize"),
    ]
    assert poll.path == delete.path == "/v1beta/files/abc"


@pytest.mark.parametrize(
    ("polled", "kind", "words"),
    [
        (gemini_file("FAILED", error={"message": "Corrupt"}), pw.FileError, "Corrupt"),
        (gemini_file("PROCESSING"), pw.RequestTimeoutError, "still being processed"),
    ],
)
def test_l6_an_unusable_file_is_never_returned(face, pdf, polled, kind, words):
    processing = HttpReply.json({"file": gemini_file("PROCESSING")})
    steps = [session_at(face.server), processing, lambda request: HttpReply.json(polled)]
    with pytest.raises(kind, match=words):
        face(face.provider(GEMINI, *steps, timeout=0.7).upload_file(pdf))


def test_an_upload_address_elsewhere_gets_no_key(face, pdf):
    with FakeServer(HttpReply.json({"file": gemini_file("ACTIVE")})) as storage:
        face(face.provider(GEMINI, session_at(storage)).upload_file(pdf))
        assert KEY not in str(storage.requests[0].headers)


def test_a_failing_progress_callback_stops_the_upload(face, pdf):
    with pytest.raises(pw.CallbackError, match="ZeroDivisionError"):
        face(face.provider(RESPONSES, UPLOADED).upload_file(pdf, progress=lambda a, b: 1 / 0))
    assert face.server.connections <= 1


MEASURE = """
import asyncio, sys, polywire
def peak():
    return next(int(l.split()[1]) for l in open("/proc/self/status") if "VmHWM" in l)
options = dict(api_key="k", base_url=sys.argv[1])
sync = polywire.get_provider("openai", **options)
other = polywire.get_async_provider("openai", **options)
before = peak()
sync.upload_file(sys.argv[2])
asyncio.run(other.upload_file(sys.argv[2]))
print((peak() - before) // 1024)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_large_upload_streams_from_disk(server, pdf):
    with pdf.open("r+b") as file:
        file.truncate(200 * 2**20)
    server.add(UPLOADED, UPLOADED)
    done = subprocess.run([sys.executable, "-c", MEASURE, server.url, pdf], capture_output=True, check=True)
    assert int(done.stdout) < 50
    assert all(len(request.data) > 200 * 2**20 for request in server.requests)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.pdf", None, "No such file"),
        ("a.pdf", b"", "empty"),
        ("a.zzz", b"?", "media_type"),
        ("a.png", b"no", "media_type"),
    ],
)
def test_an_unusable_file_is_named(face, tmp_path, name, content, words):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    for use in (Document, lambda path: face(face.provider(RESPONSES).upload_file(path))):
        with pytest.raises(pw.FileError, match=words):
            use(tmp_path / name)
    assert face.server.requests == []


def test_odd_text_in_an_id_stays_in_its_path_segment(face):
    llm = face.provider(RESPONSES, HttpReply())
    face(llm.delete_file("../models/x?y#z"))
    assert face.server.requests[0].path == "/v1/files/..%2Fmodels%2Fx%3Fy%23z"
    with pytest.raises(pw.InvalidRequestError):
        face(llm.delete_file(".."))


def sent(route, *parts):
    return json.dumps(prepared(route, [Message("user", ["Look.", *parts])]).body)


@every_route
def test_inline_media_reaches_the_wire(route, tmp_path):
    (tmp_path / "notes.md").write_bytes(b"\xef\xbb\xbfBuy tea\r\n")
    assert "iVBORw0KGgo" in sent(route, Image(PNG))
    assert "https://a.example/cat.png?s=1" in sent(route, Image("https://a.example/cat.png?s=1"))
    text = sent(route, Document(tmp_path / "notes.md"))
    assert "\\nBuy tea" in text or '"Buy tea' in text or "QnV5IHRlYQ0K" in text
    if route is not XAI_CHAT:
        assert "JVBERi0xLjQK" in sent(route, Document(PDF))


@pytest.mark.parametrize(
    ("route", "kind"), [(RESPONSES, "input_image"), (MESSAGES, '"image"'), (INTERACTIONS, '"image"')]
)
def test_an_uploaded_image_goes_in_an_image_block(route, kind):
    assert kind in sent(route, FileRef("f1", "image/png"))


@pytest.mark.parametrize(
    ("route", "part"),
    [
        (MESSAGES, FileRef("f1", "application/pdf", "openai")),
        (MESSAGES, Image(b"BM..", "image/bmp")),
        (MESSAGES, Document(b"RIFF", "audio/wav")),
        (XAI_CHAT, Document(PDF)),
        (XAI_CHAT, FileRef("f1")),
        (CHAT, Document("https://a.example/a.pdf")),
        (CHAT, FileRef("f1", "image/png")),
    ],
)
def test_media_that_cannot_be_read_is_refused_not_dropped(route, part):
    with pytest.raises(pw.UnsupportedError):
        sent(route, part)


def test_the_wrong_class_of_media_is_named():
    with pytest.raises(pw.FileError, match=r"Use Document\(\)"):
        Image(PDF)
