"""A team's own Kafka topic."""

import asyncio
import uuid

from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic


class Topic:
    def __init__(self, kafka):
        self.name = f"orders-{uuid.uuid4().hex[:8]}"
        self._bootstrap = kafka.bootstrap
        asyncio.run(self._create())

    def produce(self, *records):
        asyncio.run(self._produce(records))

    async def _create(self):
        admin = AIOKafkaAdminClient(bootstrap_servers=self._bootstrap)
        await admin.start()
        await admin.create_topics([NewTopic(self.name, 2, 1)])
        await admin.close()

    async def _produce(self, records):
        async with AIOKafkaProducer(bootstrap_servers=self._bootstrap, compression_type="zstd") as producer:
            await asyncio.gather(*[await producer.send(self.name, **record) for record in records])
