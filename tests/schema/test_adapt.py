"""One schema works on every provider, and answers come back in its shape."""

import dataclasses
import json
from typing import Any

import jsonschema
import pytest
from support import CHAT, GEMINI, MESSAGES, RESPONSES, check_body, every_route, offline, prepared, warned

import polywire as pw
from polywire.testing import Reply


def obj(required=None, **properties):
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required}


def wire_schema(body):
    for key, value in body.items() if isinstance(body, dict) else ():
        if key in ("schema", "responseJsonSchema"):
            return value
        if found := wire_schema(value):
            return found
    return None


def ask(route, schema, answer):
    """The value, the schema that was sent and the result. The answer must obey what was sent."""
    llm, script = offline(route, Reply.value(answer))
    parsed = llm.structured_result("Hi", schema)
    check_body(route.spec, script.requests[0].body)
    sent = wire_schema(script.requests[0].body)
    jsonschema.validate(answer, sent)
    return parsed.value, sent, parsed.result


def nodes(schema):
    if isinstance(schema, dict):
        yield schema
    for child in schema.values() if isinstance(schema, dict) else schema:
        if isinstance(child, dict | list):
            yield from nodes(child)


TEXT, COUNT = {"type": "string"}, {"type": "integer"}


@every_route
def test_j1_references_resolve_and_keep_their_descriptions(route):
    schema = obj(home={"$ref": "#/definitions/P", "description": "Home"}, work={"$ref": "#/properties/home"})
    schema["definitions"] = {"P": obj(city=TEXT)}
    answer = {"home": {"city": "a"}, "work": {"city": "b"}}
    value, sent, _ = ask(route, schema, answer)
    assert (value, sent["properties"]["home"]["description"]) == (answer, "Home")
    assert all(len(node) == 1 for node in nodes(sent) if "$ref" in node)


@dataclasses.dataclass
class Query:
    text: str
    limit: int = 10
    note: str | None = "none"


def test_j2_null_for_an_optional_field_gives_its_default():
    value, sent, _ = ask(RESPONSES, Query, {"text": "a", "limit": None, "note": None})
    assert value == Query("a", 10, None)
    assert (sent["required"], sent["additionalProperties"]) == (["text", "limit", "note"], False)


def test_j2_a_strict_tool_is_adapted_and_its_arguments_mapped_back():
    tool = pw.ToolDef("find", "", obj(["text"], text=TEXT, limit=COUNT), strict=True)
    llm, script = offline(RESPONSES, Reply.call("find", text="a", limit=None), "Ok")
    result = llm.use_tools("Hi", {"find": lambda text, limit=10: limit}, tools=[tool])
    assert (result.tool_results[0].value, result.warnings) == (10, [])
    assert script.requests[0].body["tools"][0]["parameters"]["required"] == ["text", "limit"]


@pytest.mark.parametrize("route", [RESPONSES, MESSAGES], ids=str)
def test_j3_a_map_travels_as_pairs(route):
    assert ask(route, dict[str, int], {"value": [{"key": "a", "value": 1}]})[0] == {"a": 1}
    assert ask(route, dict[str, Any], {"value": [{"key": "a", "value": "[1]"}]})[0] == {"a": [1]}


def test_j3_a_map_stays_a_map_where_it_can():
    assert ask(GEMINI, dict[str, int], {"a": 1})[0] == {"a": 1}


@dataclasses.dataclass
class Cat:
    name: str
    lives: int = 9


@dataclasses.dataclass
class Dog:
    name: str
    breed: str = "mixed"


@pytest.mark.parametrize("route", [CHAT, MESSAGES], ids=str)
def test_j4_roots_are_wrapped_and_unions_adapted(route):
    assert ask(route, list[Cat], {"value": [{"name": "a", "lives": 1}]})[0] == [Cat("a", 1)]
    assert ask(route, Cat | Dog, {"value": {"name": "a", "breed": "pug"}})[0] == Dog("a", "pug")
    assert ask(route, list[Cat | Dog], {"value": [{"name": "a", "breed": "pug"}]})[0] == [Dog("a", "pug")]


def test_j4_one_of_becomes_any_of_and_each_branch_maps_back():
    cat, dog = (
        obj(["kind"], kind={"const": kind}, age=age)
        for kind, age in [("cat", COUNT), ("dog", {"type": ["integer", "null"]})]
    )
    schema = obj(pets={"type": "array", "items": {"oneOf": [cat, dog]}})
    answer = {"pets": [{"kind": "cat", "age": None}, {"kind": "dog", "age": None}]}
    value, sent, _ = ask(CHAT, schema, answer)
    assert value == {"pets": [{"kind": "cat"}, {"kind": "dog", "age": None}]}
    assert "oneOf" not in json.dumps(sent)


@dataclasses.dataclass
class Node:
    children: list["Node"]
    size: int = 1


def test_j5_recursion_works_or_is_refused():
    answer = {"children": [{"children": [], "size": None}], "size": 2}
    assert ask(RESPONSES, Node, answer)[0] == Node([Node([])], 2)
    with pytest.raises(pw.UnsupportedError, match="recursive"):
        ask(MESSAGES, Node, answer)


def test_j6_constraints_move_into_descriptions_and_are_checked_here():
    schema = obj(n=COUNT | {"minimum": 1}, tags={"type": "array", "items": {"enum": ["a"]}, "maxItems": 3})
    _, sent, result = ask(MESSAGES, schema, {"n": 1, "tags": ["a"]})
    assert sent["properties"]["n"] == COUNT | {"description": "(minimum: 1)"}
    assert sent["properties"]["tags"]["items"]["enum"] == ["a"]
    assert warned(result) == {("weakened_schema", "json_schema")}
    with pytest.raises(pw.InvalidOutputError, match="minimum"):
        offline(MESSAGES, Reply.value({"n": 0, "tags": []}))[0].structured_output("Hi", schema, max_repairs=0)
    with pytest.raises(pw.LossError, match="maxItems at"):
        offline(MESSAGES, strict=True)[0].structured_output("Hi", schema)


@every_route
def test_j7_fields_may_be_named_like_keywords(route):
    answer = dict.fromkeys(["title", "type", "default", "properties", "value", "required_"], "x")
    schema = {**obj(), "properties": dict.fromkeys(answer, TEXT), "required": list(answer)}
    value, sent, _ = ask(route, schema, answer)
    assert (value, list(sent["properties"])) == (answer, list(answer))


def test_all_of_is_merged():
    schema = {"allOf": [obj(a=TEXT), obj(b=COUNT)]}
    assert ask(MESSAGES, schema, {"a": "x", "b": 1})[1]["required"] == ["a", "b"]


def test_generate_never_changes_the_shape_of_an_answer():
    request = prepared(CHAT, "Hi", json_schema=obj([], a=TEXT))
    assert request.body["response_format"]["json_schema"]["strict"] is False
    assert warned(request) == {("weakened_schema", "json_schema")}
    with pytest.raises(pw.UnsupportedError, match="structured_output"):
        prepared(MESSAGES, "Hi", json_schema={"type": "array", "items": TEXT})


def nested(depth):
    schema = TEXT
    for _ in range(depth):
        schema = obj(a=schema)
    return schema


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "dict"},
        {"$ref": "#"},
        obj(a={"$ref": "#/$defs/missing"}),
        obj(a={"$ref": "file:///schema.json"}),
        nested(70),
        nested(5000),
    ],
)
def test_a_bad_schema_is_refused_before_sending(schema):
    llm, script = offline(CHAT)
    with pytest.raises(pw.InvalidRequestError):
        llm.structured_output("Hi", schema)
    assert script.requests == []


@dataclasses.dataclass
class Rows:
    data: list[dict[str, int]]
    limit: int = 0


@dataclasses.dataclass
class Counts:
    data: dict[str, int]


PAIRS = [{"key": "a", "value": 1}]
LINKED = obj([], next={"allOf": [{"$ref": "#"}], "description": "The next one"})


@pytest.mark.parametrize(
    ("schema", "answer", "value"),
    [
        (Rows | Counts, {"value": {"data": PAIRS}}, Counts({"a": 1})),
        (Rows | Counts, {"value": {"data": [PAIRS], "limit": None}}, Rows([{"a": 1}])),
        (tuple[str, Any], {"value": ["a", '{"k": 1}']}, ("a", {"k": 1})),
        (obj(a={"type": ["string", "object"]}), {"a": "text"}, {"a": "text"}),
        (LINKED, {"next": {"next": None}}, {"next": {}}),
    ],
)
def test_an_answer_maps_back_through_its_own_branch(schema, answer, value):
    assert ask(RESPONSES, schema, answer)[0] == value


def test_an_enum_of_several_types_is_split_by_type():
    sent = ask(MESSAGES, obj(a={"enum": ["x", None]}), {"a": None})[1]
    assert sent["properties"]["a"] == {"anyOf": [{"enum": ["x"], "type": "string"}, {"type": "null"}]}


@every_route
def test_j5_no_keyword_keeps_a_dangling_reference(route):
    schema = obj(a={"type": "object", "additionalProperties": COUNT, "propertyNames": {"$ref": "#/$defs/Key"}})
    tool = pw.ToolDef("f", "", schema | {"$defs": {"Key": {"enum": ["crimson"]}}}, strict=True)
    sent = json.dumps(prepared(route, "Hi", tools=[tool]).body)
    assert ("crimson" in sent, "$ref" in sent) == (True, False)


def test_constraints_that_cannot_merge_are_reported():
    schema = obj(a={"allOf": [COUNT | {"minimum": 5}, {"minimum": 1}]})
    assert warned(ask(CHAT, schema, {"a": 5})[2]) == {("weakened_schema", "json_schema")}
