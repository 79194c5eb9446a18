"""Times every operation at its usual size and at ten times that, sync and async.

Usage: python benchmarks/wide.py [--recordings FOLDER] [NAME...]
Figures are the client's CPU; the loopback server runs in another process.
"""

import argparse
import asyncio
import functools
import inspect
import json
import multiprocessing
import statistics
import tempfile
import time
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import polywire as pw
from polywire.testing import FakeServer, HttpReply, Reply, ScriptedTransport, render

SCRATCH = tempfile.TemporaryDirectory()
WORKLOADS = {}


def workload(label):
    """A workload takes the scale, and gives the server's answer, the client's job and perhaps a provider."""

    def register(function):
        WORKLOADS[function.__name__] = (label, function)
        return function

    return register


def fixed(reply, *, stream=False):
    """One prebuilt reply, written at once."""
    if isinstance(reply, Reply):
        reply = render(reply, "messages", stream=stream)
    whole = HttpReply(b"".join(reply.chunks), headers=reply.headers)
    return lambda request: whole


def lookup(path: str, limit: int = 10, tags: list[str] | None = None) -> str:
    """Looks a file up.

    Args:
        path: Where it is.
    """
    return "line of the file\n" * 20


def history(count):
    turn = Reply("Looking.", Reply.call("lookup", path="a.py").tool_calls, reasoning="Hm. " * 50)
    maker = pw.get_provider("openai/m", api_key="k", transport=ScriptedTransport(lambda _: turn))
    messages = []
    while len(messages) < count:
        result = maker.generate("Hi")
        answer = pw.Message("tool", lookup(""), tool_call_id=result.tool_calls[0].id)
        messages += [pw.Message("user", "Next file."), result.message, answer]
        messages.append(pw.Message("assistant", "It handles events. " * 10))
    return messages


def chat_on(llm, messages):
    return (pw.Chat if isinstance(llm, pw.LLMProvider) else pw.AsyncChat)(llm, messages)


@workload("Tool loop, 50 rounds")
def loop(scale):
    def answer(request):
        done = request.data.count(b"tool_result") == 50 * scale - 1
        return "Done." if done else Reply.call("lookup", path="a.py")

    return answer, lambda llm: llm.use_tools("Go.", [lookup], max_rounds=50 * scale)


@workload("20 new functions as tools")
def functions(scale):
    def job(llm):
        tools = {f"tool_{n}": functools.partial(lookup) for n in range(20 * scale)}
        return llm.use_tools("Go.", tools)

    return fixed(Reply("Done.")), job


@workload("Structured output, 200 fields")
def schema(scale):
    field = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 0}}}
    names = [f"field_{n}" for n in range(100 * scale)]
    wanted = {"type": "object", "properties": dict.fromkeys(names, field), "required": names}
    answer = fixed(Reply.value({name: {"n": 1} for name in names}))
    return answer, lambda llm: llm.structured_output("Go.", wanted)


@workload("Partial values, 200 KB of JSON")
def partial(scale):
    rows = [{"key": f"row {n:07}", "value": n} for n in range(5800 * scale)]
    reply = Reply(json.dumps({"value": rows}, separators=(",", ":")), piece_size=10)
    return fixed(reply, stream=True), lambda llm: llm.stream_structured("Go.", dict[str, int])


@workload("Tool arguments, 200 KB in fragments")
def arguments(scale):
    calls = Reply.call("write", text="x" * 200_000 * scale).tool_calls
    return fixed(Reply(tool_calls=calls, piece_size=10), stream=True), lambda llm: llm.stream("Go.")


@workload("Provider switch, 1,000 messages")
def switch(scale):
    messages = history(1000 * scale)
    return fixed(Reply("Done.")), lambda llm: chat_on(llm, messages).send("Go.")


@workload("Save, 1,000 messages")
def save(scale):
    messages = history(1000 * scale)
    return fixed(Reply()), lambda llm: chat_on(llm, messages).save(Path(SCRATCH.name, "chat.json"))


@workload("Load, 1,000 messages")
def load(scale):
    pw.Chat(None, history(1000 * scale)).save(path := Path(SCRATCH.name, "chat.json"))
    return fixed(Reply()), lambda llm: type(chat_on(llm, [])).load(path, llm)


@workload("Inline PDF, 2 MB")
def pdf(scale):
    message = pw.Message("user", [pw.Document(b"%PDF-" + bytes(2_000_000 * scale))])
    return fixed(Reply("Done.")), lambda llm: llm.generate(message)


@workload("One event, 2 MB")
def event(scale):
    size = 2_000_000 * scale
    return fixed(Reply("x" * size, piece_size=size), stream=True), lambda llm: llm.stream("Go.")


@workload("Token count, 100 messages")
def tokens(scale):
    messages = history(100 * scale)
    return fixed(HttpReply.json({"input_tokens": 1})), lambda llm: llm.count_tokens(messages)


@workload("Upload, 50 MB")
def upload(scale):
    with (path := Path(SCRATCH.name, "big.pdf")).open("wb") as file:
        file.write(b"%PDF-")
        file.truncate(50_000_000 * scale)
    return fixed(HttpReply.json({"id": "f"})), lambda llm: llm.upload_file(path)


@workload("Web search, 50 citations")
def search(scale):
    source = {"type": "web_search_result_location", "url": "https://a.example", "title": "A"}
    blocks = [{"type": "text", "text": "A cited claim. " * 10, "citations": [source]}] * 50 * scale
    reply = HttpReply.json({"content": blocks, "stop_reason": "end_turn"})
    return fixed(reply), lambda llm: llm.web_search("Go.")


@workload("Embeddings, 100 texts of 1,536 numbers")
def embeddings(scale):
    vector = [n / 1537 for n in range(1536)]

    @functools.cache
    def reply(count):
        return HttpReply.json({"data": [{"index": n, "embedding": vector} for n in range(count)]})

    def job(llm):
        return llm.embed([f"Text {n}." for n in range(100 * scale)])

    return lambda request: reply(len(request.body["input"])), job, "openai/m"


@workload("`map` with a schema, 200 items")
def bulk(scale):
    prompts = [f"Item {n}." for n in range(200 * scale)]
    wanted = {"type": "object", "properties": {f"field_{n}": {"type": "integer"} for n in range(20)}}
    return fixed(Reply.value({"field_0": 1})), lambda llm: llm.map(prompts, schema=wanted)


@contextmanager
def serving(answer):
    def serve(pipe):
        def forgetfully(request):
            server.requests.clear()
            return answer(request)

        server = FakeServer(forgetfully)
        pipe.send(server.url)
        pipe.recv()

    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=serve, args=[theirs])
    process.start()
    try:
        yield ours.recv()
    finally:
        process.kill()
        process.join()


async def finish(outcome):
    if inspect.isawaitable(outcome):
        await outcome
    elif hasattr(outcome, "__aiter__"):
        async for _ in outcome:
            pass
    elif hasattr(outcome, "__enter__") or inspect.isgenerator(outcome):
        for _ in outcome:
            pass


async def measure(job, llm):
    """Median CPU in ms after a warm-up, and the peak of Python's allocations in MB."""
    samples = []
    while len(samples) < 4 or sum(samples[1:]) < 0.3:
        start = time.process_time()
        await finish(job(llm))
        samples.append(time.process_time() - start)
    tracemalloc.start()
    await finish(job(llm))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return statistics.median(samples[1:]) * 1e3, peak / 1e6


def row(answer, job, name="anthropic/m", **options):
    with serving(answer) as url:
        options |= {"api_key": "k", "base_url": url, "proxy": ""}
        sync_ms, peak = asyncio.run(measure(job, pw.get_provider(name, **options)))
        async_ms, other_peak = asyncio.run(measure(job, pw.get_async_provider(name, **options)))
    return [sync_ms, async_ms, max(peak, other_peak)]


def longest_recordings(folder):
    routes = {
        "openai-responses": ("openai/m", "responses"),
        "compatible-chat": ("compatible/m", "chat"),
        "anthropic": ("anthropic/m", "messages"),
        "gemini": ("gemini/m", "generate_content"),
        "gemini-interactions": ("gemini/m", "interactions"),
    }
    for dialect, (name, api) in routes.items():
        cases = (json.loads(path.read_bytes()) for path in (folder / dialect).glob("*.json"))
        bodies = (case["response"]["body"] for case in cases if case["kind"] == "stream")
        body = max(bodies, key=lambda text: text.count("data:"))
        figures = row(fixed(HttpReply(body.encode())), lambda llm: llm.stream("Go."), name, api=api)
        yield f"Longest recorded {api} stream, {body.count('data:'):,} frames", figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(WORKLOADS))
    parser.add_argument("--recordings", type=Path)
    args = parser.parse_args()
    print("| Workload | Sync ms | Async ms | Peak MB | 10x sync | 10x async | 10x peak |")
    print("|---" + "|--:" * 6 + "|")

    def show(label, figures):
        cells = [f"{figure:,.{(figure < 100) + (figure < 1)}f}" for figure in figures]
        print("|", " | ".join([label, *cells, *[""] * (6 - len(cells))]), "|", flush=True)

    for name in args.names or WORKLOADS:
        label, build = WORKLOADS[name]
        show(label, row(*build(1)) + row(*build(10)))
    for label, figures in longest_recordings(args.recordings) if args.recordings else ():
        show(label, figures)


if __name__ == "__main__":
    main()
