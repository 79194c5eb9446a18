"""Runs `polywire map` against a rate-limited server, kills it twice, and checks the outcome.

Usage: python benchmarks/bulk.py [--requests 100000] [--rate 500] [--unannounced]
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from polywire.testing import FakeServer, Reply

CONCURRENCY = 16


class Limiter:
    """A token bucket that holds one second's worth of requests."""

    def __init__(self, rate):
        self.rate, self.tokens, self.filled_at = rate, rate, time.monotonic()
        self.answered, self.refused, self.lock = Counter(), 0, threading.Lock()

    def __call__(self, request):
        prompt = request.body["messages"][0]["content"]
        with self.lock:
            now = time.monotonic()
            self.tokens = min(self.rate, self.tokens + (now - self.filled_at) * self.rate)
            self.filled_at = now
            if self.tokens < 1:
                self.refused += 1
                return Reply(fault="rate_limit", retry_after=1)
            self.tokens -= 1
            self.answered[prompt] += 1
        return prompt.upper()


def run(requests, rate, *, announced=True):
    """The limiter, the seconds taken, and resident MB by tenths of the work."""
    limiter, memory = Limiter(rate), {}
    with tempfile.TemporaryDirectory() as folder, FakeServer(limiter) as server:
        source, output = Path(folder, "prompts.txt"), Path(folder, "answers.jsonl")
        source.write_text("".join(f"prompt {n}\n" for n in range(requests)))
        command = [sys.executable, "-m", "polywire.cli", "map", source, "-o", output]
        command += f"-m compatible/m --base-url {server.url}/v1 --concurrency {CONCURRENCY}".split()
        command += ["--rpm", str(rate * 60)] if announced else []
        started = time.monotonic()
        for kill_at in (requests // 3, 2 * requests // 3, None):
            with subprocess.Popen(command) as process:
                while process.poll() is None:
                    server.requests.clear()
                    done = len(limiter.answered)
                    if found := re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                        memory.setdefault(done * 10 // requests, int(found[1]) // 1024)
                    if kill_at and done >= kill_at:
                        process.kill()
                    time.sleep(0.02)
        seconds = time.monotonic() - started
        rows = [json.loads(line) for line in output.read_text().splitlines()]
    assert [row["text"] for row in rows] == [f"PROMPT {n}" for n in range(requests)]
    # Only a request that was in flight at a kill can be paid for twice.
    assert limiter.answered.total() - requests <= 2 * CONCURRENCY
    return limiter, seconds, [memory[tenth] for tenth in sorted(memory)[1:]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--rate", type=int, default=500, help="allowed requests a second")
    parser.add_argument("--unannounced", action="store_true", help="do not pass --rpm")
    args = parser.parse_args()
    limiter, seconds, memory = run(args.requests, args.rate, announced=not args.unannounced)
    print(f"{args.requests / seconds / args.rate:.0%} of the allowed rate, restarts included")
    print(f"{limiter.answered.total() - args.requests} paid twice, {limiter.refused} refused")
    print("resident MB:", memory)
