import json
import re

import pytest
from support import CHAT, GEMINI, MESSAGES, RESPONSES, XAI_CHAT, check_body, check_schema, offline

import polywire as pw
from polywire.testing import HttpReply, Reply, render

PROMPTS = ["a", pw.GenerateRequest(messages=[pw.Message("user", "b")], stop=list("123456")), "c", "d"]


def answer(route, text):
    model = "claude-haiku-4-5" if route is MESSAGES else "unlisted"
    return json.loads(render(Reply(text), route.api, stream=False, model=model).body)


def lines(*items):
    return HttpReply(b"".join(json.dumps(item).encode() + b"\n" for item in items))


def uploaded(request):
    return [json.loads(line) for line in re.findall(rb"(?m)^\{.*", request.data)]


def pick_up(face, route, batch):
    """Reads the results through a new provider, as another process would."""
    results = face(face.provider(route).batch_results(batch.id, poll_seconds=0.01))
    assert [result.text for result in results] == ["A", "", "C", ""]
    assert [type(result.error) for result in results] == [
        type(None),
        pw.InvalidRequestError,
        type(None),
        pw.PolywireError,
    ]
    assert (batch.status, batch.total) == ("running", 4)
    return results


@pytest.mark.parametrize("route", [RESPONSES, CHAT], ids=str)
def test_openai(face, route):
    def state(status, **fields):
        return HttpReply.json({"id": "batch_1", "status": status, "request_counts": {"total": 4}, **fields})

    def line(position, status, body):
        return {"custom_id": str(position), "response": {"status_code": status, "body": body}}

    llm = face.provider(
        route,
        HttpReply.json({"id": "file_in"}),
        *[state("validating"), state("cancelling"), state("cancelling"), state("cancelling")],
        state("cancelled", output_file_id="out", error_file_id="err"),
        lines(line(2, 200, answer(route, "C")), line(0, 200, answer(route, "A"))),
        lines(line(1, 400, {"error": {"message": "No"}})),
    )
    batch = face(llm.submit_batch(PROMPTS))
    face(llm.cancel_batch(batch.id))
    pick_up(face, route, batch)
    upload, create, cancel, *_, download = face.server.requests
    check_schema("openai", "CreateBatchRequest", create.body)
    for item in uploaded(upload):
        check_body(route.spec, item["body"])
        assert item["url"] == create.body["endpoint"]
    assert (len(uploaded(upload)), list(batch.warnings)) == (4, [1])
    assert (cancel.path, download.path) == ("/v1/batches/batch_1/cancel", "/v1/files/err/content")


def test_anthropic(face):
    def state(status):
        return HttpReply.json(
            {"id": "b1", "processing_status": status, "request_counts": {"succeeded": 2, "errored": 2}}
        )

    error = {"type": "error", "error": {"type": "invalid_request_error", "message": "No"}}
    outcomes = {
        "3": {"type": "expired"},
        "2": {"type": "succeeded", "message": answer(MESSAGES, "C")},
        "1": {"type": "errored", "error": error},
        "0": {"type": "succeeded", "message": answer(MESSAGES, "A")},
    }
    results = lines(*({"custom_id": key, "result": result} for key, result in outcomes.items()))
    llm = face.provider(MESSAGES, state("in_progress"), state("ended"), results)
    first = pick_up(face, MESSAGES, face(llm.submit_batch(PROMPTS)))[0]
    check_schema("anthropic", "CreateMessageBatchParams", face.server.requests[0].body)
    assert face.server.requests[-1].path == "/v1/messages/batches/b1/results"
    assert first.cost == pytest.approx(pw.Charge("anthropic", first.model, first.usage).cost / 2)


@pytest.mark.parametrize("large", [False, True])
def test_gemini(face, large):
    def state(name, **fields):
        about = {"state": f"BATCH_STATE_{name}", "batchStats": {"requestCount": "4"}, **fields}
        return HttpReply.json({"name": "batches/b1", "metadata": about})

    outcomes = {
        "0": {"response": answer(GEMINI, "A")},
        "1": {"error": {"code": 3, "message": "No"}},
        "2": {"response": answer(GEMINI, "C")},
    }
    if large:
        session = HttpReply(headers={"x-goog-upload-url": f"{face.server.url}/upload"})
        file = HttpReply.json({"file": {"uri": "https://g.example/v1beta/files/in"}})
        steps = [session, HttpReply(), HttpReply(), file, state("PENDING")]
        steps.append(state("SUCCEEDED", output={"responsesFile": "files/out"}))
        steps.append(lines(*({"key": key, **outcome} for key, outcome in outcomes.items())))
    else:
        inline = [{"metadata": {"key": key}, **outcome} for key, outcome in outcomes.items()]
        steps = [state("PENDING"), state("EXPIRED", output={"inlinedResponses": {"inlinedResponses": inline}})]
    system = "x" * (5_000_000 if large else 1)
    pick_up(face, GEMINI, face(face.provider(GEMINI, *steps).submit_batch(PROMPTS, system=system)))
    (create,) = [r for r in face.server.requests if r.path.endswith(":batchGenerateContent")]
    check_schema("gemini", "BatchGenerateContentRequest", create.body)
    assert create.body["batch"]["inputConfig"].get("fileName") == ("files/in" if large else None)


def test_a_submission_whose_reply_is_lost_is_not_sent_twice(quick_backoff):
    llm, script = offline(MESSAGES, HttpReply(status=429), HttpReply(then="reset"), max_retries=5)
    with pytest.raises(pw.ConnectionFailedError):
        llm.submit_batch(["a"])
    assert len(script.requests) == 2


def test_mistakes_are_errors():
    with pytest.raises(pw.InvalidRequestError, match="Request 1"):
        offline(CHAT)[0].submit_batch(["a", " "])
    with pytest.raises(pw.UnsupportedError, match="batches"):
        offline(XAI_CHAT)[0].submit_batch(["a"])
    failed = HttpReply.json({"id": "b", "status": "failed", "errors": {"data": [{"message": "Bad file"}]}})
    with pytest.raises(pw.InvalidRequestError, match="Bad file"):
        offline(CHAT, failed)[0].batch_results("b")
