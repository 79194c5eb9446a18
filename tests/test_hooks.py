from support import CHAT, GEMINI, offline

import polywire as pw
from polywire.testing import Reply


class Log(pw.Hooks):
    def __init__(self):
        self.lines = []

    def on_request(self, info):
        self.lines.append(f"request {info.provider}")

    def on_retry(self, info, error, delay):
        self.lines.append(f"retry {error.status}")

    def on_error(self, info, error):
        self.lines.append(type(error).__name__)

    def on_fallback(self, error, target):
        self.lines.append(f"fallback {target}")

    def on_result(self, info, result):
        self.lines.append(f"result {result.usage.total}")


def test_each_step_is_reported(face):
    log, busy = Log(), Reply(fault="overload")
    spare = offline(GEMINI, Reply.call("f"), "Done")[0]
    llm = face.provider(CHAT, busy, busy, max_retries=1, fallback=[spare], hooks=[log])
    face(llm.use_tools("Hi", {"f": lambda: 1}))
    assert log.lines == [
        "request openai",
        "retry 503",
        "OverloadedError",
        "fallback gemini/gemini-x",
        *["request gemini", "result 15"] * 2,
    ]


def test_a_failing_hook_costs_no_answer(caplog):
    class Broken(pw.Hooks):
        def on_result(self, info, result):
            raise KeyError("oops")

    assert offline(CHAT, "Hi", hooks=[Broken()])[0].generate("Hi").text == "Hi"
    assert "oops" in caplog.text
