"""One member of a consumer group: a FastStream batch subscriber whose offsets we store ourselves."""

import asyncio
import contextlib
import logging
from collections.abc import Mapping
from functools import partial
from typing import Any, NoReturn

from aiokafka import ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.errors import ConsumerStoppedError
from faststream import AckPolicy, StreamMessage
from faststream.exceptions import StopConsume
from faststream.kafka import KafkaBroker

from firelane_platform.bus.delivery import Delivery
from firelane_platform.bus.kafka_clients import FETCHING, Consumer, as_outage, finish, to_records
from firelane_platform.bus.limits import ANSWER_SECONDS
from firelane_platform.bus.offsets import LazyOffsets
from firelane_platform.outage import Unavailable

log = logging.getLogger(__name__)

Fetched = tuple[ConsumerRecord, ...]

_MEMBERSHIP = {
    # The least that a broker allows by default. Heartbeats go on while a handler waits.
    "session_timeout_ms": 6000,
    "heartbeat_interval_ms": 500,
    "rebalance_timeout_ms": 6000,
    # Joining may take a whole rebalance. This is also how long a dead connection goes unnoticed.
    "request_timeout_ms": 7000,
}
# After a poll that times out FastStream sleeps as long again, deaf to new records. So none ever does.
_POLL_MS = 50 * 365 * 86_400_000
_HANDOVER_SECONDS = 3


class _Consumer(Consumer):
    async def getmany(self, **limits: Any) -> Any:
        """FastStream would poll again, and aiokafka would then skip what it had unpacked before the error."""
        try:
            return await super().getmany(**limits)
        except Exception as error:
            log.error("Fetching from Kafka failed: %s: %s", type(error).__name__, error)
            raise ConsumerStoppedError from error


async def _parse(fetched: Fetched) -> StreamMessage[Fetched]:
    """FastStream's parser drops the whole batch for one header that is null or not UTF-8."""
    return StreamMessage(fetched, b"", message_id="batch", correlation_id="batch")


async def _decode(message: StreamMessage[Fetched]) -> Any:
    return message.raw_message


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, topic: str, deliver: Delivery, start: Mapping[int, int]) -> None:
        self._start = start
        self._topic = topic
        self._deliver = deliver
        self._offsets: LazyOffsets[TopicPartition] = LazyOffsets(self._commit)
        self._handling = asyncio.Lock()
        self._consumer: Any = None

    async def run(self, options: dict[str, Any], kafka_topic: str, kafka_group: str) -> NoReturn:
        """Raises Unavailable when a new member must take over from the stored offsets."""
        broker = KafkaBroker(consumer_only=True, logger=None, apply_types=False, graceful_timeout=None)
        subscriber = broker.subscriber(
            kafka_topic,
            group_id=kafka_group,
            batch=True,
            batch_timeout_ms=_POLL_MS,
            ack_policy=AckPolicy.MANUAL,
            no_reply=True,
            parser=_parse,
            decoder=_decode,
            listener=self,
        )
        subscriber(self._handle)
        try:
            with as_outage():
                await broker.connect()
                broker.config.broker_config.builder = partial(self._build, options)
                await broker.start()
            await asyncio.wait(subscriber.tasks)
            raise Unavailable(f"Kafka: consuming {kafka_topic} stopped")
        finally:
            for task in subscriber.tasks:
                task.cancel()
            await asyncio.gather(*subscriber.tasks, return_exceptions=True)
            await self._offsets.close()
            await finish(broker.stop())

    async def on_partitions_revoked(self, revoked: object) -> None:
        """Spare the next owner a repeat, unless the handler is stuck."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_HANDOVER_SECONDS), self._handling:
                pass
        await self._offsets.flush()

    async def on_partitions_assigned(self, assigned: list[TopicPartition]) -> None:
        """Reading resumes from the stored offsets, or where there is none yet, from `start`."""
        for where in assigned:
            if (start := self._start.get(where.partition)) and await self._consumer.committed(where) is None:
                self._consumer.seek(where, start)

    def _build(self, options: dict[str, Any], group_id: str, **_: Any) -> _Consumer:
        self._consumer = _Consumer(group_id=group_id, **(options | FETCHING | _MEMBERSHIP))
        return self._consumer  # type: ignore[no-any-return]

    async def _handle(self, fetched: Fetched) -> None:
        async with self._handling:
            try:
                await self._deliver(to_records(self._topic, fetched))
            except Exception as error:
                # FastStream would swallow it and go on to the next batch.
                log.exception("Delivering a batch of %s failed", self._topic)
                raise StopConsume from error
            last = {each.partition: each.offset for each in fetched}
            self._offsets.advance(
                {TopicPartition(fetched[0].topic, part): at + 1 for part, at in last.items()}
            )

    async def _commit(self, positions: dict[TopicPartition, int]) -> None:
        owned = self._consumer.assignment()
        if ours := {where: position for where, position in positions.items() if where in owned}:
            with as_outage():
                async with asyncio.timeout(ANSWER_SECONDS):
                    await self._consumer.commit(ours)
