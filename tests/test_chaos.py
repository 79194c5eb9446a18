"""Tool conversations over four providers, of whose requests 30% fail.

POLYWIRE_CHAOS sets how many conversations run in each mode.
"""

import os
import random
import re
from collections import Counter
from functools import partial

import pytest
from msgspec.structs import replace
from support import CHAT, GEMINI, MESSAGES, RESPONSES, chat_on, eventually

import polywire as pw
from polywire.testing import Reply

CONVERSATIONS = int(os.environ.get("POLYWIRE_CHAOS", 60))
FAULTS = ["cut", "reset", "cut_tool_call", "stall", "overload", "overload"]


def step(number: int, whole: bool, *, ran, base):
    ran.append((number, whole))
    return f"value={base + number}"


@pytest.mark.timeout(3600)
def test_each_conversation_ends_rightly_or_with_a_typed_error(face):
    rng = random.Random(7)

    def model(request):
        """Takes three steps, each from the last result, and then adds them up."""
        values = [int(value) for value in re.findall(rb"value=(\d+)", request.data)]
        if len(values) == 3:
            reply = Reply(f"The sum is {sum(values)}.", reasoning="Adding.")
        else:
            reply = Reply.call("step", number=len(values), whole=True)
        if rng.random() < 0.3:
            if reply.tool_calls:
                reply = Reply.call("step", number=len(values), whole=False)
            after = rng.choice([None, 0 if request.dialect == "generate_content" else 1])
            reply = replace(reply, fault=rng.choice(FAULTS), after=after)
        return reply

    face.server.add(model)
    endings = Counter()
    for conversation in range(CONVERSATIONS):
        ran = []
        first, *others = rng.sample([RESPONSES, CHAT, MESSAGES, GEMINI], 4)
        options = {"timeout": 0.1, "max_retries": rng.choice([0, 1])}
        fallback = [face.provider(route, **options) for route in others]
        llm = face.provider(first, fallback=fallback, recover=rng.choice(["raise", "restart"]), **options)
        chat = chat_on(llm, tools=[partial(step, ran=ran, base=conversation)])
        try:
            outcome = face(rng.choice([chat.send, chat.stream])("Add."))
            if outcome.error:
                raise outcome.error
            assert chat.messages[-1].text == f"The sum is {3 * conversation + 3}."
            endings["right"] += 1
        except pw.PolywireError as error:
            endings[type(error).__name__] += 1
        assert ran == [(number, True) for number in range(len(ran))]
        assert sum(message.role == "tool" for message in chat.messages) == len(ran)
        face(llm.aclose() if face.is_async else llm.close())
    print(dict(endings))
    assert endings["right"] > CONVERSATIONS * 0.6
    eventually(lambda: face.server.open_connections == 0)
