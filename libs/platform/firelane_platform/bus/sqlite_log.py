"""The log in SQLite, with its newest records in memory. One process appends to a file."""

import asyncio
import itertools
from collections import defaultdict, deque
from collections.abc import Sequence

from firelane_platform.bus import Message, Record, sqlite_tables
from firelane_platform.bus.limits import BATCH_BYTES, BATCH_RECORDS, size
from firelane_platform.bus.reading import Positions, Tail
from firelane_platform.database import Database
from firelane_platform.outage import Unavailable


class _Head:
    """Where a topic ends, and the records just before that: never more than make one batch."""

    def __init__(self, end: int) -> None:
        self.end = end
        self.grown = asyncio.Event()
        self._recent: deque[Record] = deque()
        self._bytes = 0

    def extend(self, records: list[Record]) -> None:
        if records[0].offset != self.end:  # A commit that reported failure went through.
            self.forget()
        self.end = records[-1].offset + 1
        self._recent.extend(records)
        self._bytes += sum(map(size, records))
        while self._bytes > BATCH_BYTES or len(self._recent) > BATCH_RECORDS:
            self._bytes -= size(self._recent.popleft())
        self.grown.set()
        self.grown = asyncio.Event()

    def forget(self) -> None:
        self._recent.clear()
        self._bytes = 0

    def remembered(self, position: int) -> list[Record]:
        """All from `position` on, or none."""
        if (wanted := self.end - position) > len(self._recent):
            return []
        return list(itertools.islice(reversed(self._recent), wanted))[::-1]


class SqliteLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._heads: dict[str, _Head] = {}

    async def append(self, publishes: list[Sequence[Message]]) -> list[Exception | None]:
        results: list[Exception | None] = []
        by_topic: defaultdict[str, list[Message]] = defaultdict(list)
        for messages in publishes:
            try:
                for message in messages:
                    if message.topic not in self._heads:
                        await self._head(message.topic)
                    by_topic[message.topic].append(message)
                results.append(None)
            except Unavailable as outage:
                results.append(outage)
        for topic, records in (await self._database.write(sqlite_tables.append, by_topic)).items():
            self._heads[topic].extend(records)
        return results

    async def starts(self, topic: str, since: float | None = None) -> Positions:
        await self._head(topic)
        return {0: await self._database.read(sqlite_tables.start, topic, since)}

    async def ends(self, topic: str) -> Positions:
        return {0: (await self._head(topic)).end}

    async def tail(self, topic: str, positions: Positions) -> Tail:
        head, position = await self._head(topic), positions[0]
        while True:
            while (end := head.end) <= position:
                await head.grown.wait()
            records = head.remembered(position)
            records = records or await self._database.read(sqlite_tables.batch, topic, position, end)
            position = records[-1].offset + 1 if records else end
            yield records, {0: position}

    async def prune(self, before: float) -> None:
        for topic, compacted in (await self._database.read(sqlite_tables.topics)).items():
            if compacted:
                await self._delete(topic, await self._database.read(sqlite_tables.superseded, topic))
                continue
            while chunks := await self._database.read(sqlite_tables.expired, topic, before):
                await self._delete(topic, chunks)

    async def _delete(self, topic: str, chunks: list[list[int]]) -> None:
        for positions in chunks:
            await self._database.write(sqlite_tables.delete, topic, positions)
            (await self._head(topic)).forget()

    async def _head(self, topic: str) -> _Head:
        if topic not in self._heads:
            if (end := await self._database.read(sqlite_tables.end, topic)) is None:
                raise Unavailable(f"The topic {topic} does not exist")
            self._heads.setdefault(topic, _Head(end))
        return self._heads[topic]
