"""Many threads and many cancelled streams at once. Fails on a crossed reply, a leak or growth.

Usage: python benchmarks/soak.py [--seconds 600] [--threads 64] [--streams 1000]
"""

import argparse
import asyncio
import gc
import itertools
import os
import random
import re
import resource
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from wide import serving

import polywire as pw
from polywire.testing import Reply


def echo(request):
    return Reply(request.body["input"][0]["content"], piece_size=16)


def sockets():
    return sum(link.is_socket() for link in Path("/proc/self/fd").iterdir())


def resident_mb():
    return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def prompts(worker, until):
    texts = (f"worker {worker}, call {n}, process {os.getpid()}" for n in itertools.count())
    return itertools.takewhile(lambda _: time.monotonic() < until, texts)


def thread(llm, worker, until):
    calls = 0
    for calls, prompt in enumerate(prompts(worker, until), 1):
        result = llm.generate(prompt) if calls % 2 else llm.stream(prompt).result
        assert result.text == prompt, "crossed reply"
    return calls


async def task(llm, worker, until, counts):
    rng = random.Random(worker)
    for prompt in prompts(worker, until):
        try:
            async with asyncio.timeout(rng.uniform(0, 2) if rng.random() < 0.3 else None):
                assert (await llm.stream(prompt).wait()).text == prompt, "crossed reply"
            counts["finished streams"] += 1
        except TimeoutError:
            counts["cancelled streams"] += 1


async def watch(seconds):
    """Resident memory at the end of each tenth of the run."""
    return [await asyncio.sleep(seconds / 10) or round(resident_mb()) for _ in range(10)]


async def main(args, url):
    options = {"api_key": "k", "base_url": url, "proxy": ""}
    until, counts, before = time.monotonic() + args.seconds, Counter(), sockets()
    with pw.get_provider("openai/m", **options) as llm, ThreadPoolExecutor(args.threads) as pool:
        futures = [pool.submit(thread, llm, -n, until) for n in range(1, args.threads + 1)]
        async with pw.get_async_provider("openai/m", **options) as other:
            tasks = [task(other, n, until, counts) for n in range(args.streams)]
            memory, *_ = await asyncio.gather(watch(args.seconds), *tasks)
        counts["thread calls"] = sum(future.result() for future in futures)
    await asyncio.sleep(0.5)
    gc.collect()
    leaks = {"sockets": sockets() - before, "tasks": len(asyncio.all_tasks()) - 1}
    print(dict(counts), "\nresident MB:", memory, "\nleaked:", leaks)
    assert not any(leaks.values())
    assert memory[-1] < memory[2] * 1.1, "memory grew"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--threads", type=int, default=64)
    parser.add_argument("--streams", type=int, default=1000)
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with serving(echo) as url:
        asyncio.run(main(parser.parse_args(), url))
