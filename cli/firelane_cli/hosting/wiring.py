"""Choosing between the embedded parts and the servers, and building services on them.

Imports are made where they are needed, so that a process loads only its own libraries.
"""

import logging
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from firelane_contracts import topics
from firelane_contracts.catalog import Catalog
from firelane_contracts.entries import read_entries
from firelane_platform.blobs import Blobs
from firelane_platform.bus import Bus, Record
from firelane_platform.bus.decoding import decoded
from firelane_platform.coordination import Coordination
from firelane_platform.database import Database
from firelane_platform.service import Parts, Service
from firelane_platform.settings import Settings
from firelane_platform.vault import Vault

if TYPE_CHECKING:
    from firelane_store.outbox import Store

log = logging.getLogger(__name__)

INGEST = ("ingest-webhook", "ingest-email")


@dataclass(frozen=True)
class Listening:
    host: str
    port: int
    smtp_port: int


@dataclass(frozen=True)
class Backends:
    bus: Bus
    coordination: Coordination
    database: Database | None

    async def close(self) -> None:
        await self.bus.close()
        await self.coordination.close()
        if self.database:
            await self.database.close()


def embedded(settings: Settings, file: Path) -> Backends:
    from firelane_platform.bus.sqlite import SqliteBus
    from firelane_platform.coordination.memory import MemoryCoordination
    from firelane_platform.database.sqlite import SqliteDatabase

    database = SqliteDatabase(file)
    return Backends(SqliteBus(database, settings), MemoryCoordination(), database)


def deployed(settings: Settings, with_database: bool) -> Backends:
    from firelane_platform.bus.kafka import KafkaBus
    from firelane_platform.coordination.redis import RedisCoordination

    assert settings.redis_url is not None
    coordination = RedisCoordination(settings.redis_url.get_secret_value(), settings.kafka_prefix)
    return Backends(KafkaBus(settings), coordination, postgres(settings) if with_database else None)


def postgres(settings: Settings, **options: float | None) -> Database:
    from firelane_platform.database.postgres import PostgresDatabase

    assert settings.database_url is not None
    return PostgresDatabase(settings.database_url.get_secret_value(), settings.database_pool_size, **options)


class Assembly:
    """What the services of one process share."""

    def __init__(self, settings: Settings, backends: Backends) -> None:
        assert settings.secret_key is not None and settings.blob_url is not None
        self.catalog = Catalog()
        self.parts = Parts(
            settings,
            backends.bus,
            backends.bus.follow(topics.DEFINITIONS, self._learn),
            backends.coordination,
            Blobs(settings.blob_url),
            Vault(
                settings.secret_key.get_secret_value(),
                [key.get_secret_value() for key in settings.old_secret_keys],
            ),
        )
        self.store: Store | None = None
        if backends.database:
            from firelane_store import outbox

            self.store = outbox.Store(backends.database, backends.bus)

    def service(self, name: str, listening: Listening) -> Service:
        if name == "ingest-webhook":
            from firelane_ingest_webhook.service import WebhookIngest

            return WebhookIngest(self.parts, self.catalog)
        if name == "ingest-email":
            from firelane_ingest_email.service import EmailIngest

            return EmailIngest(self.parts, self.catalog, listening.host, listening.smtp_port)
        kind = getattr(import_module(f"firelane_{name}.service"), name.title())
        service: Service = kind(self.parts, self.catalog, self.store)
        return service

    def _learn(self, records: list[Record]) -> None:
        entries, rejected = decoded(records, read_entries)
        for _, entry in entries:
            self.catalog.apply(entry)
        for record, cause in rejected:
            log.warning(
                "Passed over a record on the definitions topic: %s", cause, extra={"offset": record.offset}
            )
