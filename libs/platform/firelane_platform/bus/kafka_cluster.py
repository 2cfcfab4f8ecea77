"""Topics, offsets and reading outside a group, for which FastStream has no API.

Names here are Kafka's, with their prefix.
"""

import asyncio
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import NoError, TopicAlreadyExistsError, for_code

from firelane_platform.bus.kafka_clients import FETCHING, Consumer, Link, as_outage, finish, to_records
from firelane_platform.bus.limits import DEAD_LETTER_BYTES
from firelane_platform.bus.reading import Positions, Tail
from firelane_platform.outage import Unavailable
from firelane_platform.settings import Settings

_CREATE_SECONDS = 30


class _Admin(AIOKafkaAdminClient):  # type: ignore[misc]
    stop = AIOKafkaAdminClient.close


def _in_sync_needed(replicas: int) -> int:
    return 2 if replicas >= 3 else 1


def _new_topic(name: str, compacted: bool, replicas: int, settings: Settings) -> NewTopic:
    config: dict[str, object] = {
        "min.insync.replicas": _in_sync_needed(replicas),
        "max.message.bytes": DEAD_LETTER_BYTES + 1024,
        # Neither retention nor compaction touches the open segment, which by default stays open for a week.
        "segment.ms": 86_400_000,
        "cleanup.policy": "compact" if compacted else "delete",
        "retention.ms": -1 if compacted else settings.topic_retention_days * 86_400_000,
    }
    partitions = 1 if compacted else settings.kafka_partitions
    return NewTopic(
        name, partitions, replicas, topic_configs={key: str(value) for key, value in config.items()}
    )


def _fault(name: str, partitions: list[dict[str, Any]] | None) -> str | None:
    if not partitions:
        return f"the topic {name} does not exist"
    for each in partitions:
        if each["leader"] < 0 or len(each["isr"]) < _in_sync_needed(len(each["replicas"])):
            return f"partition {each['partition']} of {name} has too few replicas in sync"
    return None


class Cluster:
    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._admin = Link(lambda: _Admin(**options))
        # It never fetches, so its questions do not queue behind a long poll.
        self._asker = Link(lambda: Consumer(**options, **FETCHING))
        self._topics: dict[str, list[dict[str, Any]]] = {}

    async def describe(self) -> list[str]:
        """Asks for all topics: aiokafka lets the broker create any that it asks for by name."""
        async with self._admin.use() as admin:
            self._topics = {each["topic"]: each["partitions"] for each in await admin.describe_topics()}
        return list(self._topics)

    async def partitions(self, topic: str) -> list[TopicPartition]:
        if not self._topics.get(topic):
            await self.describe()
        if not self._topics.get(topic):
            raise Unavailable(f"Kafka: the topic {topic} does not exist")
        return [TopicPartition(topic, each["partition"]) for each in self._topics[topic]]

    def fault(self, topics: Iterable[str]) -> str | None:
        """Why one of `topics` could not be written when last described."""
        return next(filter(None, (_fault(name, self._topics.get(name)) for name in topics)), None)

    async def create(self, compacted_by_name: Mapping[str, bool], settings: Settings) -> None:
        if not (absent := compacted_by_name.keys() - set(await self.describe())):
            return
        async with self._admin.use(_CREATE_SECONDS) as admin:
            replicas = min(3, len((await admin.describe_cluster())["brokers"]))
            topics = [_new_topic(name, compacted_by_name[name], replicas, settings) for name in absent]
            for name, code, *detail in (await admin.create_topics(topics)).topic_errors:
                if for_code(code) not in (NoError, TopicAlreadyExistsError):
                    raise for_code(code)(f"creating {name}", *detail)
            # Brokers learn of a topic a moment after the controller has created it.
            while self.fault(absent):
                await asyncio.sleep(0.02)
                await self.describe()

    async def starts(self, topic: str, since: float | None = None) -> Positions:
        await self.describe()
        partitions = await self.partitions(topic)
        async with self._asker.use() as asker:
            if since is None:
                return _by_number(await asker.beginning_offsets(partitions))
            ends = await asker.end_offsets(partitions)
            found = await asker.offsets_for_times(dict.fromkeys(partitions, max(0, int(since * 1000))))
        return _by_number(ends | {where: first.offset for where, first in found.items() if first})

    async def ends(self, topic: str) -> Positions:
        partitions = await self.partitions(topic)
        async with self._asker.use() as asker:
            return _by_number(await asker.end_offsets(partitions))

    async def tail(self, topic: str, positions: Positions, short_name: str) -> Tail:
        partitions = [TopicPartition(topic, number) for number in positions]
        consumer = Consumer(**self._options, **FETCHING)
        try:
            with as_outage():
                await consumer.start()
                consumer.assign(partitions)
                for where in partitions:
                    consumer.seek(where, positions[where.partition])
                while True:
                    # Positions also move, with no record, over transaction markers and what was deleted.
                    fetched = await consumer.getmany(timeout_ms=1000)
                    after = {where.partition: await consumer.position(where) for where in partitions}
                    if fetched or after != positions:
                        positions = after
                        yield to_records(short_name, chain(*fetched.values())), after
        finally:
            await finish(consumer.stop())

    async def committed(self, group_prefix: str) -> dict[tuple[str, str], Positions]:
        """By topic and group."""
        found: dict[tuple[str, str], Positions] = {}
        async with self._admin.use() as admin:
            for group, *_ in await admin.list_consumer_groups():
                if group.startswith(group_prefix):
                    for where, stored in (await admin.list_consumer_group_offsets(group)).items():
                        found.setdefault((where.topic, group), {})[where.partition] = stored.offset
        return found

    async def close(self) -> None:
        await asyncio.gather(self._admin.close(), self._asker.close())


def _by_number(offsets: Mapping[TopicPartition, int]) -> Positions:
    return {where.partition: offset for where, offset in offsets.items()}


class PrefixedLog:
    """The cluster under the short names that services use."""

    def __init__(self, cluster: Cluster, prefix: str) -> None:
        self._cluster = cluster
        self._prefix = prefix

    async def starts(self, topic: str, since: float | None = None) -> Positions:
        return await self._cluster.starts(self._prefix + topic, since)

    async def ends(self, topic: str) -> Positions:
        return await self._cluster.ends(self._prefix + topic)

    def tail(self, topic: str, positions: Positions) -> Tail:
        return self._cluster.tail(self._prefix + topic, positions, topic)
