import base64

import pytest
from support import MESSAGES, PARIS, PDF, PNG, prepared

import polywire as pw
from polywire import Message


def data_url(media_type, data):
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


CALL = {"name": "get_weather", "arguments": '{"city":"Paris"}'}
DICTS = [
    {"role": "system", "content": "Be brief."},
    {
        "role": "user",
        "content": [
            {"type": "text", "text": "Look."},
            {"type": "image_url", "image_url": {"url": data_url("image/png", PNG)}},
            {"type": "file", "file": {"filename": "a.pdf", "file_data": data_url("application/pdf", PDF)}},
            {"type": "file", "file": {"file_id": "f1"}},
        ],
    },
    {"role": "assistant", "content": None, "tool_calls": [{"id": "call_a", "type": "function", "function": CALL}]},
    {"role": "tool", "content": "Sunny", "tool_call_id": "call_a"},
]


def test_a_history_goes_in_and_out_unchanged():
    messages = pw.from_openai(DICTS)
    assert messages[2] == Message("assistant", tool_calls=[PARIS])
    assert pw.to_openai(messages) == DICTS
    assert prepared(MESSAGES, DICTS).body == prepared(MESSAGES, messages).body


def test_older_forms_are_read():
    dicts = [
        {"role": "user", "name": "Ada", "content": "Hi"},
        {"role": "assistant", "function_call": CALL},
        {"role": "function", "name": "get_weather", "content": "Sunny"},
    ]
    request = prepared(MESSAGES, dicts)
    assert (request.warnings, request.body["messages"][0]["content"][0]["text"]) == ([], "Ada: Hi")


def test_an_imported_url_is_never_read_as_a_path(tmp_path):
    (tmp_path / "a.png").write_bytes(PNG)
    part = {"type": "image_url", "image_url": {"url": str(tmp_path / "a.png")}}
    with pytest.raises(pw.FileError, match="neither"):
        pw.from_openai([{"role": "user", "content": [part]}])


@pytest.mark.parametrize("item", ["Hi", {"content": "Hi"}, {"role": "user", "content": [{"type": "x", "x": 1}]}])
def test_a_wrong_item_is_named_by_position(item):
    with pytest.raises(pw.InvalidRequestError, match="Item 1"):
        pw.from_openai([DICTS[0], item])
