"""Reading outside any group, written once over what both buses can do."""

import asyncio
import logging
import math
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing
from typing import Protocol

from firelane_platform.batching import Batcher
from firelane_platform.bus import Record
from firelane_platform.bus.limits import ANSWER_SECONDS, in_time
from firelane_platform.outage import Unavailable, persist

log = logging.getLogger(__name__)

Positions = dict[int, int]
"""The next offset in each partition."""
Tail = AsyncGenerator[tuple[list[Record], Positions], None]

_STALL_SECONDS = 10


class Log(Protocol):
    """Each method raises Unavailable, also for a topic that does not exist."""

    async def starts(self, topic: str, since: float | None = None) -> Positions: ...

    async def ends(self, topic: str) -> Positions: ...

    def tail(self, topic: str, positions: Positions) -> Tail:
        """Each batch from `positions` on, with the positions after it. A batch may be empty."""


def _reached(positions: Positions, ends: Mapping[int, float]) -> bool:
    return all(positions.get(partition, 0) >= end for partition, end in ends.items())


async def read(
    source: Log,
    topic: str,
    since: float | None,
    until: float | None,
    offsets: Mapping[int, range] | None,
    follow: bool,
) -> AsyncIterator[list[Record]]:
    """Records with `since <= at < until` and, if `offsets` is given, only those that it names."""
    positions = await source.starts(topic, since)
    ends: Mapping[int, float] = dict.fromkeys(positions, math.inf) if follow else await source.ends(topic)
    if offsets is not None:
        positions = {
            part: max(start, offsets[part].start) for part, start in positions.items() if part in offsets
        }
        ends = {part: min(ends[part], offsets[part].stop) for part in positions}
    earliest, latest = -math.inf if since is None else since, math.inf if until is None else until
    async with aclosing(source.tail(topic, positions)) as batches:
        while not _reached(positions, ends):
            try:
                async with asyncio.timeout(None if follow else _STALL_SECONDS):
                    records, positions = await anext(batches)
            except TimeoutError:
                raise Unavailable(f"Reading {topic} stalled for {_STALL_SECONDS} s") from None
            if wanted := [r for r in records if r.offset < ends[r.partition] and earliest <= r.at < latest]:
                yield wanted


class LogFollower:
    def __init__(self, source: Log, topic: str, apply: Callable[[list[Record]], None]) -> None:
        self.caught_up = asyncio.Event()
        self._source = source
        self._topic = topic
        self._apply = apply
        self._positions: Positions = {}
        self._moved = asyncio.Event()
        # A caller joins the next lookup, never one under way, which may have missed the latest publish.
        self._lookups: Batcher[None, None] = Batcher(self._catch_up_together, most=100_000)

    async def run(self) -> None:
        await persist(self._follow)

    async def catch_up(self) -> None:
        await in_time(self._lookups.submit(None))

    async def _catch_up_together(self, callers: list[None]) -> list[None]:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                ends = await self._source.ends(self._topic)
                while not _reached(self._positions, ends):
                    self._moved.clear()
                    await self._moved.wait()
        except TimeoutError:
            raise Unavailable(f"Not yet caught up with {self._topic}") from None
        return callers

    async def _follow(self) -> None:
        starts, ends = await self._source.starts(self._topic), await self._source.ends(self._topic)
        self._advance(starts | self._positions, ends)
        async with aclosing(self._source.tail(self._topic, self._positions)) as batches:
            async for records, positions in batches:
                if records:
                    self._apply_what_fits(records)
                self._advance(positions, ends)

    def _advance(self, positions: Positions, ends: Positions) -> None:
        self._positions = positions
        self._moved.set()
        if _reached(positions, ends):
            self.caught_up.set()

    def _apply_what_fits(self, records: list[Record]) -> None:
        try:
            self._apply(records)
        except Exception as error:
            if len(records) == 1:
                log.error("Skipped %s at %d: %s", self._topic, records[0].offset, type(error).__name__)
                return
            for record in records:
                self._apply_what_fits([record])
