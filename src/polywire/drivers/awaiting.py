from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from inspect import iscoroutinefunction

from ..errors import PolywireError
from ..flows.effects import Emit, Flow, Job, Sleep, T
from ..flows.exchange import Exchange
from ..types import StreamEvent
from .blocking import MAX_TOOL_THREADS
from .outcome import keeping


async def run(flow: Flow[T]) -> T:
    values: list[T] = []
    async for _ in events(keeping(values, flow)):
        pass
    return values[0]


async def events(flow: Flow[None]) -> AsyncGenerator[StreamEvent, None]:
    pool = None
    try:
        for effect in flow:
            if isinstance(effect, Exchange):
                broken = response = None
                try:
                    transport = effect.endpoint.network.async_transport
                    response = await transport.asend(effect.request, effect.watchdog)
                    effect.begin(response.status, response.headers)
                    read, feed = response.read, effect.feed
                    while not effect.stopped and (chunk := await read()):
                        for event in feed(chunk):
                            yield event
                except PolywireError as error:
                    broken = error
                finally:
                    if response is not None:
                        response.close()
                for event in effect.end(broken):
                    yield event
            elif isinstance(effect, Sleep):
                await asyncio.sleep(effect.seconds)
            elif isinstance(effect, Emit):
                for event in effect.events:
                    yield event
            else:
                # The loop's own executor is small, and slow tools would starve its name lookups.
                pool = pool or ThreadPoolExecutor(MAX_TOOL_THREADS, "polywire-tool")
                with suppress(TimeoutError):
                    async with asyncio.timeout(effect.seconds):
                        await _run_jobs(effect.jobs, pool)
    finally:
        if pool:
            pool.shutdown(wait=False, cancel_futures=True)
        flow.close()


async def _run_jobs(jobs: Sequence[Job], pool: ThreadPoolExecutor) -> None:
    if len(jobs) == 1:
        await _run_job(jobs[0], pool)
        return
    async with asyncio.TaskGroup() as group:
        for job in jobs:
            group.create_task(_run_job(job, pool))


async def _run_job(job: Job, pool: ThreadPoolExecutor) -> None:
    def call_in_thread() -> None:
        # An asyncio future cannot carry StopIteration, so the error is kept on the job.
        try:
            job.value = job.function()
        except Exception as error:
            job.error = error
        job.finished = not isinstance(job.value, Awaitable)

    job.started = True
    try:
        if iscoroutinefunction(job.function):
            job.value = job.function()
        else:
            loop = asyncio.get_running_loop()
            await loop.run_in_executor(pool, copy_context().run, call_in_thread)
        if isinstance(job.value, Awaitable):
            job.value = await job.value
    except Exception as error:
        job.error = error
    job.finished = True
