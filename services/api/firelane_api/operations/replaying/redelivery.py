"""Feeding a topic's records to its consumers again. They know repeats, so this only fills gaps."""

from collections import Counter
from collections.abc import AsyncGenerator, Callable, Mapping
from typing import Any

from sqlalchemy import Connection

from firelane_api.context import Context
from firelane_api.operations.replaying import attempts
from firelane_api.operations.replaying.orders import Batch, Order
from firelane_api.operations.topic_events import READERS, definitions_in
from firelane_api.positions import END, Onward
from firelane_contracts import ids
from firelane_contracts.events import Fire, Raised, RunsDue, RunsEnded
from firelane_platform.bus import Message, Record
from firelane_platform.bus.decoding import decoded
from firelane_platform.database.sql import among
from firelane_store import admission
from firelane_store.schema.runs import runs

_COPY = ("firelane-redelivered", b"")
"""Marks a copy, which no later replay copies again."""


async def batches(context: Context, order: Order, cursor: dict[int, int]) -> AsyncGenerator[Batch, None]:
    reading = context.parts.bus.read(
        order.topic, since=order.since, until=order.until, offsets=_offsets(order, cursor)
    )
    filled: set[str] = set()
    async for records in reading:
        for start in range(0, len(records), order.batch):
            yield await _batch(context, order, records[start : start + order.batch], filled)


def _offsets(order: Order, cursor: dict[int, int]) -> Mapping[int, range]:
    if order.offsets is None:
        return Onward(cursor)
    return {
        span.partition: range(
            cursor.get(span.partition, span.first), END if span.last is None else span.last + 1
        )
        for span in order.offsets
    }


async def _batch(context: Context, order: Order, records: list[Record], filled: set[str]) -> Batch:
    read: Callable[[bytes], Any] = READERS[order.topic]
    events, unreadable = decoded([record for record in records if _COPY not in record.headers], read)
    wanted = [
        (record, event, _runs_owed(event))
        for record, event in events
        if not isinstance(event, RunsDue) and order.definition in (None, *definitions_in(event))
    ]
    if order.status:
        about = [id for _, event, _ in wanted for id in _runs_in(event)]
        chosen = await context.store.read(_having_status, order, about)
        wanted = [one for one in wanted if _runs_in(one[1]) & chosen]
    known = await context.store.read(admission.known, [id for _, _, owed in wanted for id in owed])
    messages, without_run, passed_over = [], 0, Counter(unreadable=len(unreadable))
    for record, event, owed in wanted:
        gaps = {id for id in owed if id not in known} - filled
        filled |= gaps
        without_run += bool(gaps)
        # A fire can cause nothing but its run. An event or an outcome may also be owed to a wait or an alert.
        if gaps or not isinstance(event, Fire):
            messages.append(Message(record.topic, record.value, record.key, (*record.headers, _COPY)))
        else:
            passed_over["has_run"] += 1
    return Batch(messages, passed_over, {one.partition: one.offset + 1 for one in records}, without_run)


def _having_status(connection: Connection, order: Order, about: list[str]) -> set[str]:
    return {
        one.id for one in attempts.where(connection, among(runs.c.id, about)) if one.status in order.status
    }


def _runs_in(event: object) -> set[str]:
    return {one.run for one in event.outcomes} if isinstance(event, RunsEnded) else _runs_owed(event)


def _runs_owed(event: object) -> set[str]:
    if isinstance(event, Raised):
        return {ids.derived(listener.id, "event", event.id) for listener in event.listeners}
    return {event.id} if isinstance(event, Fire) else set()
