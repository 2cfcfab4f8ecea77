"""Servers that are running, and one deployment's share of them."""

import contextlib
import uuid
from collections.abc import Iterator
from typing import NamedTuple

import asyncpg
from yarl import URL

from firelane_testing.background import finish


class Servers(NamedTuple):
    kafka: str
    """Brokers, as comma-separated `host:port`."""
    postgres: str
    """A URL whose user may create databases."""
    redis: str

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[dict[str, str]]:
        """The settings for a new database and new topics, which are removed afterwards."""
        database = new_database(self.postgres)
        borrowed = settings(self.kafka, database, self.redis)
        try:
            yield borrowed
        finally:
            execute(self.postgres, f"DROP DATABASE {URL(database).name} WITH (FORCE)")
            finish(_delete_topics(self.kafka, borrowed["FIRELANE_KAFKA_PREFIX"]))


def settings(kafka: str, database: str, redis: str) -> dict[str, str]:
    """The prefix also starts each Redis key."""
    return {
        "FIRELANE_DATABASE_URL": database,
        "FIRELANE_KAFKA_BOOTSTRAP": kafka,
        "FIRELANE_KAFKA_PREFIX": f"test-{uuid.uuid4().hex[:12]}",
        "FIRELANE_REDIS_URL": redis,
    }


def new_database(postgres: str) -> str:
    name = f"test_{uuid.uuid4().hex[:12]}"
    execute(postgres, f"CREATE DATABASE {name}")
    return str(URL(postgres).with_path(name, keep_query=True))


def execute(postgres: str, statement: str) -> None:
    async def run() -> None:
        connection = await asyncpg.connect(postgres, timeout=10)
        try:
            await connection.execute(statement)
        finally:
            await connection.close()

    finish(run())


async def _delete_topics(kafka: str, prefix: str) -> None:
    from aiokafka.admin import AIOKafkaAdminClient

    admin = AIOKafkaAdminClient(bootstrap_servers=kafka)
    try:
        await admin.start()
        await admin.delete_topics([name for name in await admin.list_topics() if name.startswith(prefix)])
    finally:
        await admin.close()
