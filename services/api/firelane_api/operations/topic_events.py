"""The topics: how far their groups are behind, and their records as typed events."""

import re
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import NotFound, unacceptable
from firelane_api.letter_index import Card
from firelane_api.operations import dead_letters, defined
from firelane_api.operations.forms import Time
from firelane_api.operations.paging import Page, Window
from firelane_api.positions import Onward
from firelane_contracts import jsontext, topics
from firelane_contracts.entries import AutomationEntry, read_entries
from firelane_contracts.events import BadEvent, Event, Raised, RunsEnded, read_events, read_fires, read_runs
from firelane_contracts.mailboxes import MailboxState, read_states
from firelane_contracts.moments import rfc3339
from firelane_platform.bus import DEAD_LETTERS, Record

READERS: dict[str, Callable[[bytes], Event]] = {
    topics.FIRES: read_fires,
    topics.EVENTS: read_events,
    topics.RUNS: read_runs,
    topics.DEFINITIONS: read_entries,
    topics.MAILBOXES: read_states,
}

_COMPACTED = {**topics.COMPACTED_BY_NAME, DEAD_LETTERS: False}
_SEALED = {"endpoint", "value", "old_value"}
_RECENT_SECONDS = 900
_PAGE_BYTES = 8 * 2**20
_CURSOR = re.compile(r"\d{1,14}(,\d{1,6}:\d{1,18})*", re.ASCII)


class Group(TypedDict):
    name: str
    behind: int


class Topic(TypedDict):
    name: str
    compacted: bool
    groups: list[Group]


class TopicEvent(TypedDict):
    partition: int
    offset: int
    at: Time
    key: str | None
    event: dict[str, Any] | None
    error: str | None


class TopicEvents(Page[TopicEvent]):
    resume_cursor: str


class Filters(NamedTuple):
    since: float | None = None
    until: float | None = None
    automation: str | None = None


async def listed(context: Context, caller: Caller) -> Page[Topic]:
    caller.must_be_admin("see the topics")
    lags = await context.parts.bus.lag()
    items: list[Topic] = [
        {
            "name": name,
            "compacted": compacted,
            "groups": [{"name": lag.group, "behind": lag.behind} for lag in lags if lag.topic == name],
        }
        for name, compacted in (
            _COMPACTED | {lag.topic: _COMPACTED.get(lag.topic, False) for lag in lags}
        ).items()
    ]
    return {"items": items, "next_cursor": None}


async def events(
    context: Context, caller: Caller, topic: str, window: Window, filters: Filters
) -> TopicEvents:
    caller.must_be_admin("read a topic")
    if topic not in _COMPACTED:
        raise NotFound("topic", topic)
    name = filters.automation
    definition = (await context.store.read(defined.find, "automation", name)).id if name else None
    since, positions = _place(topic, window.cursor, filters)
    found: list[tuple[float, TopicEvent]] = []
    room, full = _PAGE_BYTES, False
    reading = context.parts.bus.read(
        topic, since=since / 1000, until=filters.until, offsets=Onward(positions)
    )
    async for records in reading:
        for record in records:
            if full := len(found) == window.limit or room <= 0:
                break
            positions[record.partition] = record.offset + 1
            if shown := _shown(record, definition):
                found.append((record.at, shown))
                room -= len(record.value)
        if full:
            break
    cursor = ",".join([str(since), *(f"{partition}:{offset}" for partition, offset in positions.items())])
    items = [shown for _, shown in sorted(found, key=lambda one: one[0])]
    return {"items": items, "next_cursor": cursor if full else None, "resume_cursor": cursor}


def definitions_in(event: object) -> list[str]:
    """The automations and workflows that an event is about."""
    match event:
        case Raised():
            return [listener.id for listener in event.listeners]
        case RunsEnded():
            return [outcome.definition for outcome in event.outcomes]
        case AutomationEntry():
            return [event.id]
        case MailboxState():
            return [event.automation]
    return [getattr(event, "definition", "")]


def _place(topic: str, cursor: str | None, filters: Filters) -> tuple[int, dict[int, int]]:
    """The earliest time wanted, in milliseconds, and the next offset of each partition read so far."""
    if cursor is None:
        recent = 0 if _COMPACTED[topic] else max(0, (filters.until or time.time()) - _RECENT_SECONDS)
        return int(1000 * (recent if filters.since is None else filters.since)), {}
    if not _CURSOR.fullmatch(cursor):
        raise unacceptable("cursor", "this is not a cursor of this list")
    since, *pairs = cursor.split(",")
    return int(since), {
        int(partition): int(offset) for partition, offset in (one.split(":") for one in pairs)
    }


def _shown(record: Record, definition: str | None) -> TopicEvent | None:
    event, fields, error = None, None, None
    if record.topic == DEAD_LETTERS:
        fields = {"type": "dead_letter", **dead_letters.facts(Card.of(record))}
    elif record.topic == topics.MAILBOXES and (record.key or "").startswith("oauth/"):
        fields = {"type": "oauth.tokens"}
    else:
        try:
            event = READERS[record.topic](record.value)
            fields = jsontext.loads(event.model_dump_json(exclude=_SEALED, exclude_none=True))
        except BadEvent as bad:
            error = str(bad)
    if definition not in (None, *definitions_in(event)):
        return None
    return {
        "partition": record.partition,
        "offset": record.offset,
        "at": rfc3339(record.at),
        "key": record.key,
        "event": fields,
        "error": error,
    }
