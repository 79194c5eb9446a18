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
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(bulk.abort)
        futures = (pool.submit(copy_context().run, run, flow) for flow in bulk.flows())
        begun = deque(islice(futures, bulk.window))
        try:
            while begun:
                yield bulk.deliver(begun.popleft().result())
                begun += islice(futures, 1)
        except (Exception, GeneratorExit):
            bulk.stop()
            if bulk.keeps_answers:
                pool.shutdown(cancel_futures=True)
            raise
    bulk.finish()
