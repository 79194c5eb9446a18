"""Typed answers: validation, repair and partial values."""

import dataclasses
import gc
import json
import weakref
from typing import TypedDict

import msgspec
import pydantic
import pytest
from support import CHAT, GEMINI, every_route, offline

import polywire as pw
from polywire.testing import Reply

ADA = {"name": "Ada", "age": 36}


@dataclasses.dataclass
class Person:
    name: str
    age: int


class PersonDict(TypedDict):
    name: str
    age: int


class PersonStruct(msgspec.Struct):
    name: str
    age: int


class PersonModel(pydantic.BaseModel):
    name: str
    age: int


@every_route
def test_each_kind_of_schema(face, route):
    llm = face.provider(route, lambda request: Reply.value(ADA))
    for kind in (Person, PersonDict, PersonStruct, PersonModel):
        assert face(llm.structured_output("Who?", kind)) == kind(**ADA)
    assert face(llm.structured_output("Who?", PersonModel.model_json_schema())) == ADA


def test_u4_invalid_answers_are_repaired_and_all_are_counted(face):
    llm = face.provider(CHAT, "Sure!", Reply.value({"name": "Ada"}), f"```json\n{json.dumps(ADA)}\n```")
    parsed = face(llm.structured_result("Who?", Person))
    assert (parsed.value, parsed.result.usage.total) == (Person(**ADA), 45)
    assert "missing required field `age`" in face.server.requests[2].body["messages"][-1]["content"]


def test_u4_repairs_are_bounded(face):
    with pytest.raises(pw.InvalidOutputError) as caught:
        face(face.provider(CHAT, lambda request: "{}").structured_output("Who?", Person))
    assert (caught.value.partial.text, caught.value.partial.usage.total) == ("{}", 45)


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Reply('{"a":', stop="max_tokens"), pw.TruncatedOutputError),
        (Reply(json.dumps(ADA), stop="max_tokens"), pw.TruncatedOutputError),
        (Reply("I won't.", stop="refusal"), pw.RefusalError),
    ],
)
def test_j8_a_non_answer_is_not_retried(face, reply, kind):
    with pytest.raises(kind) as caught:
        face(face.provider(CHAT, reply).structured_output("Who?", Person))
    assert (caught.value.partial.text, len(face.server.requests)) == (reply.text, 1)


def test_partial_values_grow_and_end_in_the_validated_one(face):
    replies = [Reply(json.dumps({"value": [one]}), piece_size=1) for one in ({"name": "Eve"}, ADA)]
    *partials, last = face.collect(face.provider(CHAT, *replies).stream_structured("Who?", list[Person]))
    values = [partial.value for partial in partials]
    assert values.index([{"name": "Eve"}]) < values.index([{"name": "A"}]) < values.index([ADA])
    assert (last.type, last.value, last.result.usage.total) == ("parsed", [Person(**ADA)], 30)


def test_a_cut_structured_stream_gives_no_final_value(face):
    llm = face.provider(CHAT, Reply(json.dumps(ADA), fault="cut"))
    with pytest.raises(pw.StreamInterruptedError):
        face.collect(llm.stream_structured("Who?", Person))


def test_partial_json_reads_a_long_text_only_so_many_times():
    partial = pw.PartialJSON()
    readings = sum(map(partial.feed, '{"a": "' + "x" * 200_000))
    assert readings < 1200
    assert len(partial.value["a"]) > 180_000


def age_of(name: str) -> int:
    return 36


def test_tools_and_a_schema_go_together(face):
    llm = face.provider(CHAT, Reply.call("age_of", name="Ada"), Reply.value(ADA))
    assert face(llm.structured_output("Who?", Person, tools=[age_of])) == Person(**ADA)
    assert all({"tools", "response_format"} <= r.body.keys() for r in face.server.requests)


def test_a_model_that_cannot_do_both_uses_its_tools_first():
    llm, script = offline(GEMINI, Reply.call("age_of", name="Ada"), "She is 36.", Reply.value(ADA))
    assert llm.structured_output("Who?", Person, impls=[age_of], model="gemini-2.5-flash").age == 36
    uses = [("tools" in r.body, "generationConfig" in r.body) for r in script.requests]
    assert uses == [(True, False), (True, False), (False, True)]


def test_l3_output_classes_are_not_kept_for_ever():
    llm, _ = offline(CHAT, lambda request: '{"a": 1}')
    classes = weakref.WeakSet()
    for n in range(1000):
        classes.add(kind := dataclasses.make_dataclass(f"C{n}", [("a", int)]))
        assert llm.structured_output("Hi", kind).a == 1
    gc.collect()
    assert len(classes) <= 300
