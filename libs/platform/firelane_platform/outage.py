"""What to do when something we depend on is away: wait and try again."""

import asyncio
import contextlib
import logging
import random
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")


class Unavailable(Exception):
    """A dependency cannot serve now. The work is not at fault, and may or may not have been done."""


def backoff(first: float = 0.05, most: float = 2.0) -> Iterator[float]:
    """Endless delays that double up to `most`, jittered so that replicas do not return in step."""
    delay = first
    while True:
        yield delay * random.uniform(0.7, 1.0)
        delay = min(delay * 2, most)


async def persist(attempt: Callable[[], Awaitable[T]]) -> T:
    """Repeat `attempt` for as long as it raises Unavailable. It must be safe to repeat."""
    delays = None
    while True:
        try:
            return await attempt()
        except Unavailable as outage:
            log.warning("Retrying after an outage: %s", outage)
            delays = delays or backoff()
            await asyncio.sleep(next(delays))


async def rest(wake: asyncio.Event, seconds: float) -> None:
    """Sleep for `seconds`, or until `wake` is set."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await wake.wait()
