from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import ExitStack
from itertools import islice

from ..drivers.awaiting import run
from ..flows.effects import Flow
from ..types import GenerateResult
from .run import Bulk


async def results(bulk: Bulk) -> AsyncGenerator[GenerateResult, None]:
    slots = asyncio.Semaphore(bulk.concurrency)

    async def in_turn(flow: Flow[GenerateResult | None]) -> GenerateResult | None:
        async with slots:
            return await run(flow)

    with ExitStack() as stack:
        bulk.open(stack)
        tasks = (asyncio.create_task(in_turn(flow)) for flow in bulk.flows())
        begun = deque(islice(tasks, bulk.window))
        try:
            while begun:
                yield bulk.deliver(await begun.popleft())
                begun += islice(tasks, 1)
        except (Exception, GeneratorExit):
            bulk.stop()
            if bulk.keeps_answers:
                await asyncio.gather(*begun, return_exceptions=True)
            raise
        finally:
            for task in begun:
                task.cancel()
            await asyncio.gather(*begun, return_exceptions=True)
    bulk.finish()
