"""Publishing through aiokafka itself: FastStream takes only text headers, and adds some of its own."""

import asyncio
import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.partitioner import murmur2

from firelane_platform.bus import Message
from firelane_platform.bus.kafka_clients import Link
from firelane_platform.bus.kafka_cluster import Cluster
from firelane_platform.outage import Unavailable

# A message larger than this gets a batch to itself.
_BATCH_BYTES = 512 << 10


class _Producer(AIOKafkaProducer):  # type: ignore[misc]
    async def stop(self) -> None:
        """Without the usual flush: what was reported as failed must not arrive after newer messages."""
        self._closed = True
        try:
            await self._sender.close()
        finally:
            await self.client.close()


@functools.lru_cache(1024)
def _hash(key: str) -> int:
    """As Kafka's own clients do it."""
    return int(murmur2(key.encode())) & 0x7FFFFFFF


def _batches(producer: _Producer, messages: list[Message]) -> Iterator[Any]:
    batch = producer.create_batch()
    for _, value, key, headers in messages:
        raw_key = None if key is None else key.encode()
        while batch.append(timestamp=None, key=raw_key, value=value, headers=list(headers)) is None:
            yield batch
            batch = producer.create_batch()
    yield batch


class Publisher:
    def __init__(self, options: dict[str, Any], cluster: Cluster, prefix: str) -> None:
        # Not idempotent, which is the kind that stays stuck after an outage. Order holds all the same, as
        # aiokafka has one request in flight for a partition.
        self._link = Link(lambda: _Producer(**options, acks="all", max_batch_size=_BATCH_BYTES))
        self._cluster = cluster
        self._prefix = prefix
        self._turns: dict[str, Iterator[int]] = {}

    async def send(self, publishes: list[Sequence[Message]]) -> list[Exception | None]:
        by_topic: defaultdict[str, list[Message]] = defaultdict(list)
        for message in itertools.chain.from_iterable(publishes):
            by_topic[message.topic].append(message)
        absent = await self._absent(by_topic.keys() - self._turns.keys())
        if present := {topic: messages for topic, messages in by_topic.items() if topic not in absent}:
            await self._send(present)
        if not absent:
            return [None] * len(publishes)
        return [
            next((absent[m.topic] for m in messages if m.topic in absent), None) for messages in publishes
        ]

    async def close(self) -> None:
        await self._link.close()

    async def _absent(self, topics: set[str]) -> dict[str, Unavailable]:
        """The producer would have the broker create them."""
        absent = {}
        for topic in topics:
            try:
                await self._cluster.partitions(self._prefix + topic)
                self._turns[topic] = itertools.count()
            except Unavailable as outage:
                absent[topic] = outage
        return absent

    async def _send(self, by_topic: dict[str, list[Message]]) -> None:
        sent = []
        try:
            async with self._link.use() as producer:
                for topic, messages in by_topic.items():
                    for partition, share in (await self._spread(producer, topic, messages)).items():
                        for batch in _batches(producer, share):
                            sent.append(
                                await producer.send_batch(batch, self._prefix + topic, partition=partition)
                            )
                for acknowledged in sent:
                    await acknowledged
        except Unavailable:
            await asyncio.gather(*filter(asyncio.Future.done, sent), return_exceptions=True)
            for waiting in sent:
                waiting.cancel()
            raise

    async def _spread(
        self, producer: _Producer, topic: str, messages: list[Message]
    ) -> dict[int, list[Message]]:
        """Those with no key go together, which keeps requests few, and to the next partition each time."""
        count = len(await producer.partitions_for(self._prefix + topic))
        led = sorted(producer.client.cluster.available_partitions_for_topic(self._prefix + topic) or [0])
        keyless = led[next(self._turns[topic]) % len(led)]
        shares = defaultdict(list)
        for message in messages:
            shares[keyless if message.key is None else _hash(message.key) % count].append(message)
        return shares
