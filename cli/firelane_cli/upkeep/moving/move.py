"""The order of a move, which lets it be cut short anywhere and run again.

The folder is marked first, so that `up` never runs beside the servers. Blobs and state can be copied twice.
The rows then go in one transaction, which leaves the mark's id in the audit log: until it commits the
database is empty, and afterwards the services could finish the move by themselves.
"""

import asyncio
import json
import time
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

from sqlalchemy import Connection, inspect, select
from sqlalchemy.exc import DBAPIError

from firelane_cli.hosting import wiring
from firelane_cli.hosting.data_folder import DataFolder, write_private
from firelane_cli.output import Failure, counted, progress, say
from firelane_cli.upkeep.checks import must_parse
from firelane_cli.upkeep.moving import blobs, rows, source, topics
from firelane_contracts import ids
from firelane_contracts.topics import COMPACTED_BY_NAME
from firelane_platform.blobs import Blobs
from firelane_platform.bus.kafka import KafkaBus
from firelane_platform.outage import Unavailable
from firelane_platform.settings import Settings
from firelane_store import audit, migrating
from firelane_store.schema.organization import audit as audit_log


def move(folder: DataFolder, settings: Settings) -> None:
    try:
        with source.opened(folder, settings) as connection:
            asyncio.run(_Move(folder, connection, settings).run())
    except* (Unavailable, OSError) as group:
        raise Failure(str(group.exceptions[0]), "Nothing is lost. Run firelane move again.") from None
    except* DBAPIError as group:
        # Its later lines may quote a row.
        cause = str(getattr(group.exceptions[0], "orig", "")).partition("\n")[0]
        raise Failure(f"Postgres: {cause}", "Nothing is lost. Run firelane move again.") from None
    except* (ValueError, migrating.TooNew) as group:
        raise Failure(str(group.exceptions[0])) from None


class _Move:
    def __init__(self, folder: DataFolder, connection: Connection, settings: Settings) -> None:
        assert settings.database_url and settings.blob_url
        url = urlsplit(must_parse(settings.database_url, "FIRELANE_DATABASE_URL"))
        self._folder = folder
        self._source = connection
        self._mark = _mark_for(folder, url.netloc.rpartition("@")[2] + url.path)
        self._blobs = Blobs(settings.blob_url)
        self._bus = KafkaBus(settings)
        self._database = wiring.postgres(settings, statement_seconds=None)

    async def run(self) -> None:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._database.close)
            stack.push_async_callback(self._bus.close)
            if await self._database.read(self._has_arrived):
                say("An earlier move has copied this folder, so nothing is copied again.")
            else:
                await self._prepare()
                write_private(self._folder.moved, json.dumps(self._mark))
                await self._copy()
            with progress("Publishing") as show:
                await topics.deliver(self._database, self._bus, show)

    async def _prepare(self) -> None:
        await self._database.read(_must_be_empty)
        await blobs.refuse_if_elsewhere(self._source, self._folder, self._blobs)
        await self._bus.create_topics(COMPACTED_BY_NAME)
        if used := await topics.occupied(self._bus):
            raise Failure(
                f"Kafka already has another deployment's records, in {', '.join(used)}."
                " Choose another FIRELANE_KAFKA_PREFIX, or delete those topics."
            )
        await self._database.write(migrating.migrate)

    async def _copy(self) -> None:
        with progress("Copying blobs") as show:
            count = await blobs.copy(self._folder, self._blobs, show)
        say(f"Copied {counted(count, 'blob')}.")
        await topics.publish_state(self._source, self._bus)
        say("Copied the mailboxes' cursors, OAuth tokens and dead letters.")
        copied, owed = await self._database.write(self._fill)
        say(f"Copied {counted(copied, 'row')}, and {counted(owed, 'record')} of definitions and unread work.")

    def _fill(self, target: Connection) -> tuple[int, int]:
        rows.seize(target)
        _must_be_empty(target)
        with progress("Copying rows") as show:
            counts = rows.copy(self._source, target, show), topics.owe_work(self._source, target)
        arrival = audit.Change("move", "deployment", self._mark["id"])
        audit.record(target, audit.FIRELANE, time.time(), [arrival])
        return counts

    def _has_arrived(self, target: Connection) -> bool:
        arrival = select(audit_log.c.seq).where(audit_log.c.name == self._mark["id"])
        return inspect(target).has_table(audit_log.name) and target.scalar(arrival) is not None


def _mark_for(folder: DataFolder, database: str) -> dict[str, str]:
    if not folder.moved.exists():
        return {"id": ids.fresh(), "database": database}
    mark: dict[str, str] = json.loads(folder.moved.read_text())
    if mark["database"] != database:
        raise Failure(
            f"A move of this folder to {mark['database']} has begun or finished, and two copies would each"
            f" fire everything. If nothing runs there, delete {folder.moved} and move again."
        )
    return mark


def _must_be_empty(target: Connection) -> None:
    if used := rows.occupied(target):
        raise Failure(
            f"The database already holds other data, in {', '.join(used[:4])}."
            " Move into an empty one, before any service has been started on it."
        )
