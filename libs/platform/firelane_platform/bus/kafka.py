"""The bus of a separate deployment. It connects when first used, and again after any outage."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence

from firelane_platform.batching import Batcher
from firelane_platform.bus import DEAD_LETTERS, Follower, Handler, Lag, Message, Record, reading
from firelane_platform.bus.delivery import Delivery
from firelane_platform.bus.kafka_clients import connection_options
from firelane_platform.bus.kafka_cluster import Cluster, PrefixedLog
from firelane_platform.bus.kafka_producer import Publisher
from firelane_platform.bus.limits import in_time, refuse_unfit
from firelane_platform.outage import Unavailable, persist
from firelane_platform.settings import Settings


class KafkaBus:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._prefix = f"{settings.kafka_prefix}."
        self._options = connection_options(settings)
        self._cluster = Cluster(self._options)
        self._log = PrefixedLog(self._cluster, self._prefix)
        self._publisher = Publisher(self._options, self._cluster, self._prefix)
        self._publishes: Batcher[Sequence[Message], None] = Batcher(self._publisher.send)
        self._joined: set[tuple[str, str]] = set()

    async def create_topics(self, compacted_by_name: Mapping[str, bool]) -> None:
        topics = {**compacted_by_name, DEAD_LETTERS: False}
        await self._cluster.create(
            {self._prefix + name: flag for name, flag in topics.items()}, self._settings
        )

    async def publish(self, messages: Sequence[Message]) -> None:
        if messages:
            refuse_unfit(messages)
            await in_time(self._publishes.submit(messages))

    async def consume(
        self,
        topic: str,
        group: str,
        handle: Handler,
        *,
        foreign: bool = False,
        start: Mapping[int, int] | None = None,
    ) -> None:
        # FastStream is slow to import, and ingest never consumes.
        from firelane_platform.bus.kafka_member import Member

        kafka_topic, kafka_group = topic if foreign else self._prefix + topic, self._prefix + group
        deliver = Delivery(group, foreign, handle, self.publish)

        async def take_part() -> None:
            await self._cluster.describe()
            await self._cluster.partitions(kafka_topic)
            self._joined.add((kafka_topic, kafka_group))
            await Member(topic, deliver, start or {}).run(self._options, kafka_topic, kafka_group)

        await persist(take_part)

    async def foreign_offsets(self, topic: str, since: float) -> dict[int, int]:
        return await self._cluster.starts(topic, since)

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
        # Kafka cannot say which topic a group reads until the group has stored an offset.
        committed: dict[tuple[str, str], reading.Positions] = {member: {} for member in self._joined}
        committed |= await self._cluster.committed(self._prefix)
        existing = await self._cluster.describe()
        return [
            Lag(
                topic.removeprefix(self._prefix),
                group.removeprefix(self._prefix),
                sum(map(len, (await self._unread(topic, at)).values())),
            )
            for (topic, group), at in sorted(committed.items())
            if topic in existing
        ]

    async def unread(self, topic: str, group: str) -> dict[int, range]:
        topic, group = self._prefix + topic, self._prefix + group
        return await self._unread(topic, (await self._cluster.committed(group)).get((topic, group), {}))

    async def check(self) -> None:
        ours = [name for name in await self._cluster.describe() if name.startswith(self._prefix)]
        if fault := self._cluster.fault([self._prefix + DEAD_LETTERS, *ours]):
            raise Unavailable(f"Kafka: {fault}")

    async def close(self) -> None:
        await self._publishes.drain()
        await self._publisher.close()
        await self._cluster.close()

    async def _unread(self, topic: str, stored: reading.Positions) -> dict[int, range]:
        starts, ends = await self._cluster.starts(topic), await self._cluster.ends(topic)
        return {part: range(max(start, stored.get(part, 0)), ends[part]) for part, start in starts.items()}
