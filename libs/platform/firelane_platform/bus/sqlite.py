"""The bus of `firelane up`. It shares the database's commits, and does not close the database."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import aclosing
from functools import partial

from firelane_platform.batching import Batcher
from firelane_platform.bus import (
    DEAD_LETTERS,
    Follower,
    Handler,
    Lag,
    Message,
    Record,
    reading,
    sqlite_tables,
)
from firelane_platform.bus.delivery import Delivery
from firelane_platform.bus.limits import in_time, refuse_unfit
from firelane_platform.bus.offsets import LazyOffsets
from firelane_platform.bus.sqlite_log import SqliteLog
from firelane_platform.database import Database
from firelane_platform.outage import Unavailable, persist
from firelane_platform.settings import Settings

_PRUNE_EVERY_SECONDS = 600
_FAILURE_COUNTS_SECONDS = 5


class SqliteBus:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._retention_seconds = settings.topic_retention_days * 86400
        self._log = SqliteLog(database)
        self._appends: Batcher[Sequence[Message], None] = Batcher(self._append)
        self._offsets: LazyOffsets[tuple[str, str]] = LazyOffsets(
            lambda positions: database.write(sqlite_tables.store_positions, positions)
        )
        self._positions: dict[tuple[str, str], int] = {}
        self._turns: defaultdict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._failure: tuple[float, str] | None = None
        self._pruner: asyncio.Task[None] | None = None

    async def create_topics(self, compacted_by_name: Mapping[str, bool]) -> None:
        await self._database.write(sqlite_tables.create, {**compacted_by_name, DEAD_LETTERS: False})
        self._pruner = self._pruner or asyncio.create_task(self._keep_pruning())

    async def publish(self, messages: Sequence[Message]) -> None:
        if messages:
            refuse_unfit(messages)
            await in_time(self._appends.submit(messages))

    async def consume(
        self,
        topic: str,
        group: str,
        handle: Handler,
        *,
        foreign: bool = False,
        start: Mapping[int, int] | None = None,
    ) -> None:
        # There is one partition, so a second member of the group stands by.
        async with self._turns[topic, group]:
            await persist(partial(self._consume, topic, Delivery(group, foreign, handle, self.publish)))

    async def foreign_offsets(self, topic: str, since: float) -> dict[int, int]:
        raise Unavailable(f"Reading the topic {topic} needs Kafka")

    def follow(self, topic: str, apply: Callable[[list[Record]], None]) -> Follower:
        return reading.LogFollower(self._log, topic, apply)

    def read(
        self,
        topic: str,
        *,
        since: float | None = None,
        until: float | None = None,
        offsets: Mapping[int, range] | None = None,
        follow: bool = False,
    ) -> AsyncIterator[list[Record]]:
        return reading.read(self._log, topic, since, until, offsets, follow)

    async def lag(self) -> list[Lag]:
        await self._log.ends(DEAD_LETTERS)
        await self._offsets.flush()
        return await self._database.read(sqlite_tables.lag)

    async def unread(self, topic: str, group: str) -> dict[int, range]:
        lags, end = await self.lag(), (await self._log.ends(topic))[0]
        behind = next((lag.behind for lag in lags if (lag.topic, lag.group) == (topic, group)), end)
        return {0: range(end - behind, end)}

    async def check(self) -> None:
        # A full disk still accepts a transaction that adds nothing, so only a real append can tell.
        if self._failure and time.monotonic() < self._failure[0] + _FAILURE_COUNTS_SECONDS:
            raise Unavailable(self._failure[1])
        await self._log.ends(DEAD_LETTERS)
        await self._database.write(sqlite_tables.topics)

    async def prune(self, now: float) -> None:
        """Drop superseded records, and those past retention that every group has consumed."""
        await self._offsets.flush()
        await self._log.prune(now - self._retention_seconds)

    async def close(self) -> None:
        if self._pruner is not None:
            self._pruner.cancel()
            await asyncio.wait([self._pruner])
        await self._appends.drain()
        await self._offsets.close()

    async def _append(self, publishes: list[Sequence[Message]]) -> list[Exception | None]:
        try:
            results = await self._log.append(publishes)
        except Unavailable as outage:
            self._failure = time.monotonic(), str(outage)
            raise
        self._failure = None
        return results

    async def _consume(self, topic: str, deliver: Delivery) -> None:
        member = topic, deliver.group
        if member not in self._positions:
            await self._log.ends(topic)
            self._positions[member] = await self._database.write(sqlite_tables.join, *member)
        async with aclosing(self._log.tail(topic, {0: self._positions[member]})) as batches:
            async for records, after in batches:
                if records:
                    await deliver(records)
                self._positions[member] = after[0]
                self._offsets.advance({member: after[0]})

    async def _keep_pruning(self) -> None:
        # The first pass comes early, for a process that never runs for long, but after groups have joined.
        await asyncio.sleep(30)
        while True:
            await persist(lambda: self.prune(time.time()))
            await asyncio.sleep(_PRUNE_EVERY_SECONDS)
