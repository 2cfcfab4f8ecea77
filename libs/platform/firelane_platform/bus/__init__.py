"""One interface over Kafka and over the log in SQLite."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

Headers = tuple[tuple[str, bytes], ...]

DEAD_LETTERS = "dead-letters"
"""Holds each rejected record unchanged; its origin and the cause are in the headers."""


class Message(NamedTuple):
    topic: str
    value: bytes
    key: str | None = None
    """Messages with one key keep their order. The rest spread over the partitions."""
    headers: Headers = ()


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    at: float
    key: str | None
    value: bytes
    headers: Headers = ()


class Rejected(NamedTuple):
    record: Record
    cause: str


class Lag(NamedTuple):
    topic: str
    group: str
    behind: int


Handler = Callable[[list[Record]], Awaitable[Sequence[Rejected]]]


class Follower(Protocol):
    """Reads a compacted topic from its start, for ever."""

    caught_up: asyncio.Event
    """Set once everything that was on the topic at the start has been applied."""

    async def run(self) -> None:
        """Follow until cancelled, through any outage."""

    async def catch_up(self) -> None:
        """Return once all that was published before this call is applied. Raises Unavailable."""


class Bus(Protocol):
    """Topic and group names are short ("fires"); Kafka's carry the configured prefix."""

    async def create_topics(self, compacted_by_name: Mapping[str, bool]) -> None:
        """Create those that are missing, and the dead-letter topic. Raises Unavailable."""

    async def publish(self, messages: Sequence[Message]) -> None:
        """Return once all are durable. Raises Unavailable within 2.5 s; some may be stored even then."""

    async def consume(
        self,
        topic: str,
        group: str,
        handle: Handler,
        *,
        foreign: bool = False,
        start: Mapping[int, int] | None = None,
    ) -> None:
        """Feed batches to `handle`, at least once and in order for each key, until cancelled.

        Offsets advance after `handle` returns, and what it returns is dead-lettered first. When it raises
        Unavailable the batch is retried with backoff. When it raises anything else the records are retried
        singly, and those that still raise are dead-lettered.

        A `foreign` topic is somebody else's: its name takes no prefix, and it is never created. A new group
        may skip to the `start` offset of each partition.
        """

    async def foreign_offsets(self, topic: str, since: float) -> dict[int, int]:
        """By partition, where the records from `since` on begin. Raises Unavailable."""

    def follow(self, topic: str, apply: Callable[[list[Record]], None]) -> Follower: ...

    def read(
        self,
        topic: str,
        *,
        since: float | None = None,
        until: float | None = None,
        offsets: Mapping[int, range] | None = None,
        follow: bool = False,
    ) -> AsyncIterator[list[Record]]:
        """Read outside any group, to the end as it stands at the call or, with `follow`, for ever."""

    async def lag(self) -> list[Lag]:
        """How far each of our groups is behind. Raises Unavailable."""

    async def unread(self, topic: str, group: str) -> dict[int, range]:
        """By partition, the offsets that `group` has yet to store as handled. Raises Unavailable."""

    async def check(self) -> None:
        """Raise Unavailable, with the cause, unless a publish could succeed now."""

    async def close(self) -> None: ...
