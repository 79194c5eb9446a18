from __future__ import annotations

import time
from collections.abc import Awaitable, Generator, Sequence
from contextvars import copy_context

from ..errors import PolywireError
from ..flows.effects import Emit, Flow, Job, Sleep, T
from ..flows.exchange import Exchange
from ..types import StreamEvent
from .outcome import keeping

MAX_TOOL_THREADS = 32


def run(flow: Flow[T]) -> T:
    values: list[T] = []
    for _ in events(keeping(values, flow)):
        pass
    return values[0]


def events(flow: Flow[None]) -> Generator[StreamEvent, None, None]:
    try:
        for effect in flow:
            if isinstance(effect, Exchange):
                broken = response = None
                try:
                    transport = effect.endpoint.network.transport
                    response = transport.send(effect.request, effect.watchdog)
                    effect.begin(response.status, response.headers)
                    read, feed = response.read, effect.feed
                    while not effect.stopped and (chunk := read()):
                        yield from feed(chunk)
                except PolywireError as error:
                    broken = error
                finally:
                    if response is not None:
                        response.close()
                yield from effect.end(broken)
            elif isinstance(effect, Sleep):
                time.sleep(effect.seconds)
            elif isinstance(effect, Emit):
                yield from effect.events
            else:
                _run_jobs(effect.jobs, effect.seconds)
    finally:
        flow.close()


def _run_jobs(jobs: Sequence[Job], seconds: float | None) -> None:
    if len(jobs) == 1 and seconds is None:
        _run_job(jobs[0])
        return
    from concurrent.futures import ThreadPoolExecutor, wait

    pool = ThreadPoolExecutor(MAX_TOOL_THREADS, "polywire-tool")
    try:
        futures = [pool.submit(copy_context().run, _run_job, job) for job in jobs]
        for future in wait(futures, seconds).done:
            future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _run_job(job: Job) -> None:
    job.started = True
    try:
        job.value = job.function()
        if isinstance(job.value, Awaitable):
            job.value = _wait_for(job.value)
    except Exception as error:
        job.error = error
    job.finished = True


def _wait_for(awaitable: Awaitable[T]) -> T:
    """Uses a thread of its own, because this one may be running a loop, as in a notebook."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    async def wait() -> T:
        return await awaitable

    pool = ThreadPoolExecutor(1, "polywire-tool")
    try:
        return pool.submit(copy_context().run, asyncio.run, wait()).result()
    finally:
        pool.shutdown(wait=False)
