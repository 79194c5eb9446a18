"""Saved chats open whole, or fail clearly."""

import json
import os

import pytest
from support import CHAT, FULL, KEY, MESSAGES, PDF, PNG, ROOT, every_route, offline

import polywire as pw
from polywire import Chat, Message


def get_weather(city: str) -> list:
    """Today's weather."""
    return ["Sunny \ud83d", pw.Image(PNG)]


def talked(route, **settings):
    llm, script = offline(route, FULL, lambda request: "Café.")
    chat = Chat(llm, system="Be brief.", tools=[get_weather], temperature=1, stop=("x",), **settings)
    chat.send(["Look.", pw.Image("https://a.example/a.png")])
    return chat, script


@every_route
@pytest.mark.parametrize("again", [{}, {"tools": [get_weather]}, {"impls": [get_weather]}])
def test_h14_the_next_request_is_byte_identical(route, again, tmp_path):
    chat, script = talked(route)
    chat.save(path := tmp_path / "a chat é.json")
    loaded = Chat.load(path, chat.llm, **again)
    assert loaded.usage == chat.usage
    for one in (chat, loaded):
        one.send("More.")
    assert script.requests[-1].data == script.requests[-2].data
    assert KEY not in path.read_text("utf-8")
    assert "Café." in path.read_text("utf-8")


def test_messages_survive_a_database_that_sorts_keys():
    chat, _ = talked(MESSAGES)
    file = Message("user", [pw.Document(PDF), pw.FileRef("f", "image/png")], file_ids=["g"])
    messages = [*chat.messages, file]
    loaded = [Message.from_dict(json.loads(json.dumps(m.to_dict(), sort_keys=True))) for m in messages]
    assert loaded == messages
    assert chat.llm.prepare(loaded).warnings == []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:-30], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: "[]", "not a polywire chat"),
        (lambda text: text.replace('"version": 1', '"version": 2', 1), "Upgrade"),
        (lambda text: text.replace('"role": "tool"', '"role": "robot"'), r"messages\[2\].role"),
        (lambda text: text.replace("https://a.example/", "/tmp/"), "attachment"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_and_left_alone(tmp_path, change, words):
    chat, _ = talked(CHAT)
    chat.save(path := tmp_path / "chat.json")
    path.write_text(text := change(path.read_text("utf-8")), "utf-8")
    with pytest.raises(pw.StorageError, match=words):
        Chat.load(path, chat.llm)
    assert path.read_text("utf-8") == text


def test_a_file_saved_again_by_an_editor_still_opens(tmp_path):
    chat, _ = talked(CHAT)
    chat.save(path := tmp_path / "chat.json")
    expected = Chat.load(path, chat.llm).messages
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert Chat.load(path, chat.llm).messages == expected


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left")

    (path := tmp_path / "chat.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(pw.StorageError, match="No space left"):
        talked(CHAT)[0].save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_chat_that_needed_approval_does_not_reload_without_it():
    chat, _ = talked(CHAT, approve=lambda call: True)
    data = Chat.from_dict(chat.to_dict(), chat.llm).to_dict()
    with pytest.raises(pw.ConfigurationError, match="approve"):
        Chat.from_dict(data, chat.llm, tools=[get_weather])
    assert Chat.from_dict(data, chat.llm, tools=[get_weather], approve=None).messages


def test_a_chat_loaded_without_its_functions_says_so_when_one_is_called():
    chat = Chat.from_dict(talked(CHAT)[0].to_dict(), offline(CHAT, FULL)[0])
    with pytest.raises(pw.ConfigurationError, match="tools="):
        chat.send("Again?")
    assert len(chat.messages) == 4


def test_format_1_still_opens():
    chat = Chat.load(ROOT / "tests/samples/chat-1.json", offline(MESSAGES)[0])
    request = chat.llm.prepare(chat.messages, system=chat.system, tools=chat.settings["tools"])
    assert request.warnings == []
    assert request.body["messages"][1]["content"][0]["signature"] == "c2ln00000001"
    assert (chat.usage.total, chat.settings["budget"]) == (30, pw.Budget(tokens=1000))
    assert chat.messages[0].parts[1:] == [pw.Image(PNG), pw.Document(PDF), pw.FileRef("f1")]
    message = Message.from_dict(json.loads((ROOT / "tests/samples/message-1.json").read_bytes()))
    assert message == chat.messages[1]
