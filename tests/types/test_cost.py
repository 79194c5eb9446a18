"""Prices and budgets."""

import json

import genai_prices
import pytest
from support import CHAT, MESSAGES, XAI_CHAT, chat_on, offline

import polywire as pw
from polywire import Budget, Charge, Usage
from polywire.testing import HttpReply, Reply, render


def ping():
    return "pong"


def with_usage(route, model, usage):
    body = json.loads(render(Reply("Hi"), route.api, stream=False, model=model).body)
    return offline(route, HttpReply.json(body | {"usage": usage}))[0].generate("Hi")


def test_u5_long_context_and_cache_tiers_count():
    usage = {"input_tokens": 100_000, "cache_read_input_tokens": 100_000, "output_tokens": 100_000}
    usage |= {"cache_creation_input_tokens": 200_000, "cache_creation": {"ephemeral_1h_input_tokens": 100_000}}
    rates = genai_prices.calc_price(genai_prices.Usage(), "claude-sonnet-4-5").model_price
    kinds = ("input", "cache_read", "cache_write", "cache_write_1h", "output")
    expected = sum(getattr(rates, f"{kind}_mtok").tiers[-1].price for kind in kinds) / 10
    assert with_usage(MESSAGES, "claude-sonnet-4-5", usage).cost == pytest.approx(float(expected))


@pytest.mark.parametrize(
    ("provider", "model", "usage"),
    [("openai", "unlisted", Usage(1, 1)), ("compatible", "gpt-4o", Usage(1, 1)), ("openai", "gpt-4o", Usage())],
)
def test_u5_unknown_is_none(provider, model, usage):
    assert Charge(provider, model, usage).cost is None


@pytest.mark.parametrize(("provider", "model"), [("gemini", "gemini-2.5-flash"), ("xai", "grok-3")])
def test_each_vendor_finds_its_price_list(provider, model):
    assert Charge(provider, model, Usage(1000, 1000)).cost > 0


def test_the_providers_own_figure_wins():
    assert with_usage(XAI_CHAT, "grok-3", {"cost_in_usd_ticks": 25_000_000}).cost == 0.0025


def test_a_chats_cost_is_the_sum_of_its_turns_or_unknown():
    chat = pw.Chat(offline(CHAT, lambda request: "Hi")[0])
    costs = [chat.send("Hi", model="gpt-4o").cost for _ in range(2)]
    assert chat.cost == sum(costs) > 0
    chat.send("Hi", model="unlisted")
    assert chat.cost is None


@pytest.mark.parametrize("budget", [Budget(tokens=30), Budget(usd=0.0001)])
def test_a_budget_stops_the_loop_before_its_next_request(face, budget):
    llm = face.provider(CHAT, lambda request: Reply.call("ping"))
    with pytest.raises(pw.BudgetError, match="spent") as caught:
        face(llm.use_tools("Hi", [ping], model="gpt-4o", budget=budget))
    assert (len(face.server.requests), len(caught.value.partial.messages)) == (2, 4)


def test_a_chats_budget_spans_its_turns(face):
    chat = chat_on(face.provider(CHAT, "a", "b"), budget=Budget(tokens=15))
    face(chat.send("Hi"))
    assert isinstance(face(chat.stream("Hi")).error, pw.BudgetError)


def test_a_budget_that_cannot_be_kept_is_refused(monkeypatch):
    llm, script = offline(CHAT, Reply(tool_calls=Reply.call("ping").tool_calls, usage=None))
    with pytest.raises(pw.BudgetError, match="no known price"):
        llm.use_tools("Hi", [ping], budget=Budget(usd=1))
    assert script.requests == []
    with pytest.raises(pw.BudgetError, match="unknown"):
        llm.use_tools("Hi", [ping], budget=Budget(tokens=1000))
    monkeypatch.setattr("polywire.types.cost._has_prices", lambda: False)
    with pytest.raises(pw.ConfigurationError, match=r"polywire\[prices\]"):
        llm.use_tools("Hi", [ping], budget=Budget(usd=1))
