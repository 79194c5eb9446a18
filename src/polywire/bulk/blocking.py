from __future__ import annotations

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context
from itertools import islice

from ..drivers.blocking import run
from ..types import GenerateResult
from .run import Bulk


def results(bulk: Bulk) -> Generator[GenerateResult, None, None]:
    with ExitStack() as stack:
        bulk.open(stack)
        pool = ThreadPoolExecutor(bulk.concurrency, "polywire-map")
        # Requests in flight are paid for, so they finish and reach the checkpoint.
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(bulk.stop)
        futures = (pool.submit(copy_context().run, run, flow) for flow in bulk.flows())
        begun = deque(islice(futures, bulk.window))
        while begun:
            yield bulk.deliver(begun.popleft().result())
            begun += islice(futures, 1)
    bulk.finish()
