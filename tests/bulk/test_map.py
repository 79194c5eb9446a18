import dataclasses
import itertools
import shutil
import signal
import sqlite3
import sys
import threading
import time
from contextlib import closing

import bulk as kill_and_resume
import pytest
from support import CHAT, ROOT, eventually, offline

import polywire as pw
from polywire.testing import HttpReply, Reply


def prompt_of(request):
    return request.body["messages"][-1]["content"]


def model(request):
    """Shouts the prompt back, or fails in the way that it names."""
    prompt = prompt_of(request)
    time.sleep(0.05 * (prompt == "slow"))
    return Reply(fault=prompt[1:]) if prompt.startswith("!") else prompt.upper()


def test_results_keep_their_order_and_a_failure_stays_in_its_place(face):
    totals = []
    prompts = ["slow", "!invalid_request", 7, "b"]
    results = face.collect(face.provider(CHAT, model).map(prompts, model="gpt-4o", progress=totals.append))
    assert [result.text for result in results] == ["SLOW", "", "", "B"]
    assert [result.error is None for result in results] == [True, False, False, True]
    assert totals[-1] == pw.MapProgress(4, 2, pw.Usage(20, 10), 2 * results[0].cost)


def test_concurrency_is_reached_and_not_passed(face):
    barrier = threading.Barrier(3, timeout=10)
    llm = face.provider(CHAT, lambda request: str(barrier.wait()))
    assert all(result.error is None for result in face.collect(llm.map(["a"] * 12, concurrency=3)))
    assert face.server.connections == 3


def test_input_is_read_lazily():
    numbers = itertools.count()
    with closing(offline(CHAT, model)[0].map(map(str, numbers), concurrency=2)) as results:
        assert next(results).text == "0"
    assert next(numbers) <= 9


@pytest.mark.parametrize(("fault", "kind"), [("!quota", pw.QuotaError), ("!authentication", pw.AuthenticationError)])
def test_a_failure_that_would_hit_every_item_stops_the_run(face, fault, kind):
    seen = []
    with pytest.raises(kind):
        face.collect(face.provider(CHAT, model).map(["a", *[fault] * 500], progress=seen.append))
    assert len(seen) == 1
    assert len(face.server.requests) < 40


def test_so_do_many_connection_failures_in_a_row():
    llm, script = offline(CHAT, lambda request: Reply("a", fault="reset"))
    with pytest.raises(pw.ConnectionFailedError):
        list(llm.map(["a"] * 500))
    assert len(script.requests) < 60


def test_a_failing_input_loses_no_answer(face):
    def prompts():
        yield from "abc"
        raise KeyError

    seen = []
    with pytest.raises(KeyError):
        face.collect(face.provider(CHAT, model).map(prompts(), progress=seen.append))
    assert len(seen) == 3


def test_a_429_queues_and_holds_everyone_back(face):
    arrivals = []

    def limited(request):
        arrivals.append(time.monotonic())
        return Reply(fault="rate_limit", retry_after=0.3) if len(arrivals) == 1 else "Ok"

    llm = face.provider(CHAT, limited, max_retries=0)
    results = face.collect(llm.map(["a", "b", "c"], requests_per_minute=300))
    assert [result.text for result in results] == ["Ok"] * 3
    assert arrivals[1] - arrivals[0] >= 0.29


@pytest.mark.parametrize("limit", [{"requests_per_minute": 1200}, {"tokens_per_minute": 18_000}])
def test_a_limit_spaces_requests_out(face, limit):
    started = time.monotonic()
    face.collect(face.provider(CHAT, model).map(["a"] * 8, concurrency=1, max_tokens=9, **limit))
    assert time.monotonic() - started >= 0.29


@dataclasses.dataclass
class Count:
    n: int


def test_a_checkpoint_pays_only_for_what_is_unfinished(face, tmp_path):
    options = {"schema": Count, "checkpoint": tmp_path / "run é.db", "concurrency": 1}
    llm = face.provider(CHAT, '{"n": 1}', Reply(fault="invalid_request"), '{"n": 3}', '{"n": 2}')
    first, again = (face.collect(llm.map(["a", "b", "c"], **options)) for _ in range(2))
    assert [result.parsed for result in again] == [Count(1), Count(2), Count(3)]
    assert (again[0].message, again[0].usage, len(face.server.requests)) == (first[0].message, first[0].usage, 4)
    for prompts, change in ((["a", "x"], {}), (["a"], {"temperature": 0})):
        with pytest.raises(pw.StorageError, match=f"Request {len(prompts)} has changed"):
            face.collect(llm.map(prompts, **options, **change))


def test_a_file_that_is_not_our_checkpoint_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("My notes. " * 20)
    shutil.copy(ROOT / "tests/samples/checkpoint-1.db", tmp_path / "newer")
    for name, statement in (("theirs", "CREATE TABLE t (a)"), ("newer", "PRAGMA user_version = 2")):
        with closing(sqlite3.connect(tmp_path / name)) as db:
            db.execute(statement)
    for name, words in (("notes", "not a database"), ("theirs", "not a polywire"), ("newer", "Upgrade")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(pw.StorageError, match=words):
            list(offline(CHAT)[0].map(["a"], checkpoint=tmp_path / name))
        assert (tmp_path / name).read_bytes() == before


def test_two_runs_cannot_share_a_checkpoint(tmp_path):
    llm = offline(CHAT, model)[0]
    with closing(llm.map(["a", "b"], checkpoint=tmp_path / "db")) as running:
        next(running)
        with pytest.raises(pw.StorageError, match="another run"):
            list(llm.map(["a"], checkpoint=tmp_path / "db"))


def test_format_1_still_opens(tmp_path):
    path = shutil.copy(ROOT / "tests/samples/checkpoint-1.db", tmp_path)
    (result,) = offline(CHAT)[0].map(["Hi"], system="Be brief.", checkpoint=path)
    assert (result.text, result.usage) == ("Hello.", pw.Usage(10, 5))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_run_that_is_killed_twice_ends_with_one_answer_each():
    limiter, _, _ = kill_and_resume.run(600, rate=400)
    assert len(limiter.answered) == 600


def test_queueing_leaves_the_usual_retries_and_skips_what_can_never_fit(quick_backoff):
    steps = [Reply(fault="rate_limit")] * 3 + [Reply(fault="server_error"), "Ok"]
    assert [result.text for result in offline(CHAT, *steps, max_retries=1)[0].map(["a"])] == ["Ok"]
    too_large = HttpReply.json({"error": {"message": "Request too large: Limit 300, Requested 500"}}, 429)
    llm, script = offline(CHAT, lambda request: too_large)
    assert (next(llm.map(["a"])).error.status, len(script.requests)) == (429, 1)


def test_leaving_early_keeps_what_was_in_flight(face, tmp_path):
    llm = face.provider(CHAT, model)
    prompts, options = ["a", "slow", "slow", "b"], {"checkpoint": tmp_path / "db", "concurrency": 2}
    results = llm.map(prompts, **options)

    async def leave():
        await anext(results)
        await results.aclose()

    face(leave()) if face.is_async else (next(results), results.close())
    assert len(face.collect(llm.map(prompts, **options))) == len(face.server.requests) == 4


def test_ctrl_c_closes_every_socket(server, tmp_path):
    server.add(lambda request: Reply("a", fault="stall"))

    def interrupt(thread):
        eventually(lambda: len(server.requests) == 8)
        signal.pthread_kill(thread, signal.SIGINT)

    threading.Thread(target=interrupt, args=[threading.get_ident()]).start()
    with pytest.raises(KeyboardInterrupt):
        list(server.provider().map(["a"] * 20, checkpoint=tmp_path / "db"))
    eventually(lambda: server.open_connections == 0)
    assert len(server.requests) == 8
