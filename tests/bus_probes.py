"""Watching a bus from a test."""

import asyncio
import contextlib
import inspect

from firelane_platform.bus import DEAD_LETTERS
from firelane_platform.bus.dead_letters import DeadLetter

TOPICS = {"fires": False, "definitions": True}


async def until(condition, seconds=60):
    async with asyncio.timeout(seconds):
        while not (await met if inspect.isawaitable(met := condition()) else met):  # noqa: ASYNC110
            await asyncio.sleep(0.02)


@contextlib.asynccontextmanager
async def running(coroutine):
    task = asyncio.create_task(coroutine)
    try:
        yield task
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


async def read_all(bus, topic, **bounds):
    return [record async for batch in bus.read(topic, **bounds) for record in batch]


async def dead_letters(bus):
    return [DeadLetter.read(record) for record in await read_all(bus, DEAD_LETTERS)]


def values(records):
    return [record.value for record in records]


class Collector(list):
    """A handler that keeps what it is given."""

    async def __call__(self, records):
        self.extend(records)
        return []
