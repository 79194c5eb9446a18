"""Recorded turns go back to their maker whole, and to anyone else without their signatures."""

import functools
import json
import re

from support import check_body, every_route, needs_shared, offline, recordings, replaying, route_of

from polywire import Message

pytestmark = needs_shared
SIGNED = ("signature", "thoughtSignature", "thought_signature", "encrypted_content")


def signatures(value):
    """Every opaque value in a body, in order."""
    if isinstance(value, list):
        return [found for item in value for found in signatures(item)]
    if not isinstance(value, dict):
        return []
    keys = ("data",) if value.get("type") in ("redacted_thinking", "reasoning.encrypted") else SIGNED
    own = [value[key] for key in keys if isinstance(value.get(key), str) and value[key]]
    return own + signatures(list(value.values()))


@functools.cache
def tool_turns():
    turns = []
    for case in recordings():
        if case["expected"].get("tool_calls"):
            llm = replaying(case)
            result = llm.generate("Hi") if case["kind"] == "generate" else llm.stream("Hi").result
            answers = [Message("tool", "Done", tool_call_id=call.id) for call in result.tool_calls]
            turns.append((case, result, [Message("user", "Hi"), result.message, *answers]))
    assert len(turns) > 700
    return turns


@every_route
def test_every_recorded_tool_turn_continues_on(route):
    llm, _ = offline(route)
    for case, result, history in tool_turns():
        body = llm.prepare(history).body
        own = signatures(result.assistant_content["blocks"])
        if route_of(case) == route:
            assert [s for s in signatures(body) if s in own] == own, case["id"]
        else:
            assert not set(own) & set(signatures(body)), case["id"]
        assert len(re.findall('"Done"', json.dumps(body))) >= len(result.tool_calls)
        check_body(route.spec, body)


def test_our_follow_up_has_the_signed_blocks_of_the_accepted_one():
    by_turn = {(case["dialect"], *case["conversation"].values()): case for case in recordings()}
    compared, wrong = 0, []
    for case, _, history in tool_turns():
        conversation = case["conversation"]
        following = by_turn.get((case["dialect"], conversation["id"], conversation["turn"] + 1))
        if not (following and following["request"] and following["response"]["status"] == 200):
            continue

        # Some clients rewrite base64 in its URL-safe alphabet.
        def plain(found):
            return [s.replace("-", "+").replace("_", "/") for s in found]

        issued = case["response"]["body"].replace("\\u003d", "=").replace("-", "+").replace("_", "/")
        earlier = plain(signatures((case["request"] or {}).get("body")))
        accepted = plain(signatures(following["request"]["body"]))
        # One client copies a turn's single signature onto each of its calls.
        accepted = [s for s in dict.fromkeys(accepted) if f'"{s}"' in issued and s not in earlier]
        if accepted:
            compared += 1
            ours = plain(signatures(replaying(case).prepare(history).body))
            if [s for s in ours if s not in earlier] != accepted:
                wrong.append((case["id"], [s[:20] for s in ours], [s[:20] for s in accepted]))
    assert wrong == []
    assert compared > 80
