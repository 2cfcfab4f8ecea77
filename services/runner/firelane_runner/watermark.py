"""Up to when every event has been heard. A wait may time out only once that has passed its deadline."""

import asyncio
import time

from firelane_contracts import topics
from firelane_platform.bus import Bus
from firelane_platform.outage import Unavailable

GROUP = "waits"
RETRY_SECONDS = 0.25


class Watermark:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._turn = asyncio.Lock()
        self._heard_until = self._asked_at = 0.0
        self._goal: tuple[float, dict[int, int]] | None = None
        """A time, and where each partition ended then."""

    async def has_passed(self, instant: float) -> bool:
        async with self._turn:
            if self._heard_until < instant and time.time() - self._asked_at >= RETRY_SECONDS:
                await self._ask()
        return self._heard_until >= instant

    async def _ask(self) -> None:
        now = time.time()
        try:
            unread = await self._bus.unread(topics.EVENTS, GROUP)
        except Unavailable:
            return
        finally:
            self._asked_at = time.time()
        if not any(unread.values()):
            self._heard_until, self._goal = now, None
            return
        # Under steady traffic something is always unread, so go by whether an earlier end has been reached.
        if self._goal and all(unread[part].start >= end for part, end in self._goal[1].items()):
            self._heard_until, self._goal = self._goal[0], None
        self._goal = self._goal or (now, {part: offsets.stop for part, offsets in unread.items()})
