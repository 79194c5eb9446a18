"""Tools made from plain functions."""

import dataclasses
import datetime
import enum
import functools
from typing import Annotated, Literal

import pydantic
import pytest
from support import CHAT, every_route, offline, prepared

import polywire as pw
from polywire.testing import Reply


class Meal(enum.Enum):
    LUNCH = "lunch"


@dataclasses.dataclass
class Guest:
    name: str


class Table(pydantic.BaseModel):
    seats: int = pydantic.Field(ge=1)


def book(
    day: datetime.date,
    guests: list[Guest],
    table: Table,
    meal: Meal = Meal.LUNCH,
    size: Annotated[Literal["s", "l"], "The menu's size."] = "s",
):
    """Book a table.

    Args:
        day: When to come.
    """
    return repr((day, guests, table, meal, size))


@every_route
def test_the_schema_comes_from_the_signature_and_docstring(route):
    text = str(prepared(route, "Hi", tools=[book]).body)
    for words in ("Book a table.", "When to come.", "The menu's size.", "['day', 'guests', 'table']"):
        assert words in text


def outcome(function, **arguments):
    return offline(CHAT, Reply.call("f", **arguments), "Ok")[0].use_tools("Hi", {"f": function}).tool_results[0]


def test_arguments_arrive_as_their_types():
    result = outcome(book, day="2027-01-02", guests=[{"name": "Ada"}], table={"seats": 2}, size=None)
    expected = (datetime.date(2027, 1, 2), [Guest("Ada")], Table(seats=2), Meal.LUNCH, "s")
    assert result.value == repr(expected)


def test_every_wrong_argument_is_named():
    text = outcome(book, day="soon", table={"seats": 0}, pets=1).message.text
    for name in ("guests", "day", "table", "pets"):
        assert f"`{name}`" in text


def test_a_partials_fixed_arguments_are_out_of_the_models_reach():
    def read(path: str, user: str):
        return user

    assert outcome(functools.partial(read, user="guest"), path="a").value == "guest"
    assert outcome(functools.partial(read, user="guest"), path="a", user="root").message.is_error


def test_methods_work():
    class Shop:
        def price(self, item: str) -> int:
            return len(item)

    assert outcome(Shop().price, item="tea").message.text == "3"


def test_a_type_without_a_schema_is_refused_before_sending():
    def odd(lock: functools.partial):
        pass

    with pytest.raises(pw.InvalidRequestError, match="has no schema"):
        offline(CHAT)[0].use_tools("Hi", [odd])
