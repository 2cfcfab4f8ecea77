"""Storing consumers' positions in the background. A crash repeats at most the last moment's records."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Generic, TypeVar

from firelane_platform.outage import Unavailable
from firelane_platform.pacing import paced

log = logging.getLogger(__name__)

Key = TypeVar("Key")

_DELAY_SECONDS = paced(0.5)


class LazyOffsets(Generic[Key]):
    def __init__(self, store: Callable[[dict[Key, int]], Awaitable[None]]) -> None:
        self._store = store
        self._unstored: dict[Key, int] = {}
        self._storing = asyncio.Lock()
        self._timer: asyncio.Task[None] | None = None

    def advance(self, positions: Mapping[Key, int]) -> None:
        self._unstored.update(positions)
        if self._timer is None or self._timer.done():
            self._timer = asyncio.create_task(self._flush_later())

    async def flush(self) -> None:
        async with self._storing:
            if not (positions := dict(self._unstored)):
                return
            try:
                await self._store(positions)
            except Unavailable as outage:
                log.warning("Offsets are not stored yet: %s", outage)
            else:
                self._unstored = dict(self._unstored.items() - positions.items())

    async def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            await asyncio.wait([self._timer])
        await self.flush()

    async def _flush_later(self) -> None:
        while self._unstored:
            await asyncio.sleep(_DELAY_SECONDS)
            await self.flush()
