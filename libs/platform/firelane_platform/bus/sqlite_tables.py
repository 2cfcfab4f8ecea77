"""The log's tables, and every transaction on them."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    func,
    inspect,
    select,
)

from firelane_platform.bus import Headers, Lag, Message, Record
from firelane_platform.bus.limits import BATCH_BYTES, BATCH_RECORDS
from firelane_platform.database.bulk import Bulk
from firelane_platform.database.sql import among, upsert

_METADATA = MetaData()
_topics = Table(
    "bus_topics",
    _METADATA,
    Column("name", Text, primary_key=True),
    Column("compacted", Boolean, nullable=False),
    # Kept apart from the records, so that pruning them all frees no offset.
    Column("next_position", Integer, nullable=False),
)
_records = Table(
    "bus_records",
    _METADATA,
    Column("topic", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("at", Double, nullable=False),
    Column("key", Text),
    Column("headers", Text),
    Column("value", LargeBinary, nullable=False),
)
_offsets = Table(
    "bus_offsets",
    _METADATA,
    Column("topic", Text, primary_key=True),
    Column("consumer_group", Text, primary_key=True),
    Column("position", Integer, nullable=False),
)

_insert_records = Bulk(lambda _: _records.insert())
_RESERVE = "UPDATE bus_topics SET next_position = next_position + ? WHERE name = ? RETURNING next_position"
_PRUNE_RECORDS = 200


def create(connection: Connection, compacted_by_name: Mapping[str, bool]) -> None:
    _METADATA.create_all(connection)
    rows = [{"name": name, "compacted": flag, "next_position": 0} for name, flag in compacted_by_name.items()]
    connection.execute(upsert(connection, _topics).on_conflict_do_nothing(), rows)


def end(connection: Connection, topic: str) -> int | None:
    if not inspect(connection).has_table(_topics.name):
        return None
    found: int | None = connection.scalar(select(_topics.c.next_position).filter_by(name=topic))
    return found


def start(connection: Connection, topic: str, since: float | None) -> int:
    first = select(_records.c.position).where(_records.c.topic == topic, _records.c.at >= (since or 0))
    found = connection.scalar(first.order_by(_records.c.position).limit(1))
    return (end(connection, topic) or 0) if found is None else int(found)


def append(connection: Connection, by_topic: Mapping[str, Sequence[Message]]) -> dict[str, list[Record]]:
    now = time.time()
    stored = {}
    for topic, messages in by_topic.items():
        first = connection.exec_driver_sql(_RESERVE, (len(messages), topic)).scalar_one() - len(messages)
        stored[topic] = [
            Record(topic, 0, offset, now, key, value, headers)
            for offset, (_, value, key, headers) in enumerate(messages, first)
        ]
    _insert_records(connection, [_row(record) for records in stored.values() for record in records])
    return stored


def _row(record: Record) -> dict[str, object]:
    topic, _, offset, at, key, value, headers = record
    packed = json.dumps([(name, raw.decode("latin-1")) for name, raw in headers]) if headers else None
    return {"topic": topic, "position": offset, "at": at, "key": key, "headers": packed, "value": value}


def _headers(packed: str | None) -> Headers:
    return tuple((name, text.encode("latin-1")) for name, text in json.loads(packed)) if packed else ()


def batch(connection: Connection, topic: str, first: int, stop: int) -> list[Record]:
    query = select(_records).where(_records.c.topic == topic, _records.c.position.between(first, stop - 1))
    records, total = [], 0
    with connection.execute(query.order_by(_records.c.position).limit(BATCH_RECORDS)) as rows:
        for _, offset, at, key, headers, value in rows:
            records.append(Record(topic, 0, offset, at, key, value, _headers(headers)))
            if (total := total + len(value)) >= BATCH_BYTES:
                break
    return records


def batches(connection: Connection, topic: str, first: int) -> Iterator[list[Record]]:
    """All from `first` on."""
    stop = end(connection, topic) or 0
    while records := batch(connection, topic, first, stop):
        yield records
        first = records[-1].offset + 1


def slowest(connection: Connection, topic: str) -> int | None:
    """The position of the group that is furthest behind, if any has joined."""
    found: int | None = connection.scalar(select(func.min(_offsets.c.position)).filter_by(topic=topic))
    return found


def join(connection: Connection, topic: str, group: str) -> int:
    """The group's position. From here on, what it has not consumed is kept."""
    row = {"topic": topic, "consumer_group": group, "position": start(connection, topic, None)}
    connection.execute(upsert(connection, _offsets).on_conflict_do_nothing(), row)
    query = select(_offsets.c.position).filter_by(topic=topic, consumer_group=group)
    return int(connection.execute(query).scalar_one())


def store_positions(connection: Connection, positions: Mapping[tuple[str, str], int]) -> None:
    for (topic, group), position in positions.items():
        connection.execute(
            _offsets.update().filter_by(topic=topic, consumer_group=group).values(position=position)
        )


def lag(connection: Connection) -> list[Lag]:
    behind = _topics.c.next_position - _offsets.c.position
    query = select(_offsets.c.topic, _offsets.c.consumer_group, behind).where(
        _topics.c.name == _offsets.c.topic
    )
    return sorted(Lag(*row) for row in connection.execute(query))


def topics(connection: Connection) -> dict[str, bool]:
    return {row.name: row.compacted for row in connection.execute(select(_topics))}


def expired(connection: Connection, topic: str, before: float) -> list[list[int]]:
    """The oldest few, if they are old enough and every group has consumed them."""
    query = select(_records.c.position, _records.c.at).filter_by(topic=topic).order_by(_records.c.position)
    if (unread := slowest(connection, topic)) is not None:
        query = query.where(_records.c.position < unread)
    return _chunks(
        [row.position for row in connection.execute(query.limit(BATCH_RECORDS)) if row.at < before]
    )


def superseded(connection: Connection, topic: str) -> list[list[int]]:
    latest = select(func.max(_records.c.position)).filter_by(topic=topic).group_by(_records.c.key)
    query = select(_records.c.position).filter_by(topic=topic).where(_records.c.key.is_not(None))
    return _chunks(list(connection.scalars(query.where(_records.c.position.not_in(latest.correlate(None))))))


def _chunks(positions: list[int]) -> list[list[int]]:
    return [positions[first : first + _PRUNE_RECORDS] for first in range(0, len(positions), _PRUNE_RECORDS)]


def delete(connection: Connection, topic: str, positions: list[int]) -> None:
    connection.execute(_records.delete().filter_by(topic=topic).where(among(_records.c.position, positions)))
