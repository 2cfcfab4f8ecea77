"""Carrying replays out. Any API takes up one that nobody holds, and goes on from its cursor.

A batch is published before its cursor is saved, so a crash repeats it, under the same ids.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncGenerator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, select, update

from firelane_api.context import Context
from firelane_api.operations.replaying import redelivery, reruns
from firelane_api.operations.replaying.orders import Batch, Order, Progress
from firelane_platform.database.sql import DatabaseTime
from firelane_platform.outage import Unavailable
from firelane_store.schema.replays import replays

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5
_OPEN = replays.c.ended_at.is_(None)
_FREE = _OPEN & (replays.c.held_until < DatabaseTime())

Job = Row[*tuple[Any, ...]]


def batches(context: Context, order: Order, cursor: dict[int, int]) -> AsyncGenerator[Batch, None]:
    source = reruns.batches if order.mode == "rerun" else redelivery.batches
    return source(context, order, dict(cursor))


async def keep_replaying(context: Context) -> None:
    # The pause that a rate asks for is at most a second.
    hold = context.parts.settings.lease_seconds + 1
    async with asyncio.TaskGroup() as group:
        while True:
            with contextlib.suppress(Unavailable):
                if await context.store.read(_any_free):
                    for job in await context.store.write(_claim, hold):
                        group.create_task(_Work(context, job, hold).run())
            await asyncio.sleep(_LOOK_SECONDS)


def _any_free(connection: Connection) -> bool:
    return connection.scalar(select(replays.c.seq).where(_FREE).limit(1)) is not None


def _claim(connection: Connection, hold: float) -> Sequence[Job]:
    taking = update(replays).where(_FREE).values(held_until=DatabaseTime() + hold, epoch=replays.c.epoch + 1)
    return connection.execute(taking.returning(replays)).all()


class _Work:
    def __init__(self, context: Context, job: Job, hold: float) -> None:
        self._context = context
        self._job = job
        self._hold = hold

    async def run(self) -> None:
        # What cannot be saved is left to whoever takes the job when the hold runs out.
        with contextlib.suppress(Unavailable):
            try:
                await self._send()
            except Unavailable as outage:
                await self._save(error=f"It waits for an outage to end. {outage}")
            except Exception as error:
                log.exception("A replay failed", extra={"replay": self._job.id})
                cause = f"Firelane failed with {type(error).__name__}; the API's log has more."
                await self._save(status="failed", error=cause, ended_at=time.time())

    async def _send(self) -> None:
        order, progress = (
            Order.model_validate_json(self._job.request),
            Progress.model_validate_json(self._job.progress),
        )
        async with contextlib.aclosing(batches(self._context, order, progress.cursor)) as found:
            async for batch in found:
                began = time.monotonic()
                await self._context.parts.bus.publish(batch.messages)
                progress.add(batch)
                if not await self._save(progress=progress.model_dump_json().encode(), error=None):
                    return
                if order.rate:
                    await asyncio.sleep(began + len(batch.messages) / order.rate - time.monotonic())
                    if not await self._save():
                        return
        await self._save(status="done", error=None, ended_at=time.time())

    async def _save(self, **values: object) -> bool:
        """Returns whether the job is still ours to do."""
        ours = (replays.c.seq == self._job.seq) & (replays.c.epoch == self._job.epoch)
        # The last batch of a cancelled job was sent, and so is counted.
        condition = ours if "progress" in values else ours & _OPEN
        saving = update(replays).where(condition).values(held_until=DatabaseTime() + self._hold, **values)
        status = await self._context.store.write(
            lambda connection: connection.execute(saving.returning(replays.c.status)).scalars().all()
        )
        return "running" in status
