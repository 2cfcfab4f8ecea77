"""Dead letters: the topic has them, and the database knows which have been dealt with."""

import base64
import heapq
import time
from collections.abc import AsyncIterator, Sequence
from typing import Any, Literal

from sqlalchemy import Connection, delete, select
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, NotFound
from firelane_api.operations.forms import Time
from firelane_api.operations.paging import Page, Window
from firelane_contracts import topics
from firelane_contracts.moments import rfc3339
from firelane_platform.bus import DEAD_LETTERS, Message, Record
from firelane_platform.bus.dead_letters import DeadLetter
from firelane_platform.database.bulk import overwrite
from firelane_platform.database.sql import among
from firelane_store import audit
from firelane_store.schema.replays import settled_letters

Fate = Literal["redriven", "discarded"]
LetterStatus = Literal["open", Fate]

_SAVE = overwrite(settled_letters)


class Facts(TypedDict):
    id: str
    topic: str
    partition: int
    offset: int
    group: str
    foreign: bool
    cause: str
    at: Time
    size: int


class Letter(Facts):
    status: LetterStatus
    settled_by: str | None
    settled_at: Time | None


class FullLetter(Letter):
    key: str | None
    text: str
    base64: str


class Settled(TypedDict):
    count: int
    left_open: int


Found = tuple[DeadLetter, Letter]


def read(record: Record) -> DeadLetter:
    try:
        return DeadLetter.read(record)
    except ValueError as error:
        return DeadLetter(record, "unknown", True, str(error), record.at)


def facts(letter: DeadLetter) -> Facts:
    record = letter.record
    return {
        "id": letter.id,
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
        "group": letter.group,
        "foreign": letter.foreign,
        "cause": letter.cause,
        "at": rfc3339(letter.at),
        "size": len(record.value),
    }


async def listed(
    context: Context, caller: Caller, window: Window, status: LetterStatus | Literal["any"]
) -> Page[Letter]:
    caller.must_be_admin("see dead letters")
    before = window.number()
    newest: list[tuple[int, Letter]] = []
    async for batch in _scan(context):
        ranked = [(_rank(letter), shown) for letter, shown in batch if status in ("any", shown["status"])]
        newest += [one for one in ranked if one[0] < before]
        newest = heapq.nlargest(window.limit + 1, newest, key=lambda one: one[0])
    page = newest[: window.limit]
    cursor = str(page[-1][0]) if len(newest) > window.limit else None
    return {"items": [shown for _, shown in page], "next_cursor": cursor}


async def count_open(context: Context) -> int:
    return sum([shown["status"] == "open" async for batch in _scan(context) for _, shown in batch])


async def shown(context: Context, caller: Caller, id: str) -> FullLetter:
    caller.must_be_admin("see dead letters")
    letter, summary = await _find(context, id)
    value = letter.record.value
    return {
        **summary,
        "key": letter.record.key,
        "text": value.decode(errors="backslashreplace"),
        "base64": base64.b64encode(value).decode(),
    }


async def settle(context: Context, caller: Caller, id: str, fate: Fate) -> Letter:
    caller.must_be_admin("redrive or discard a dead letter")
    letter, summary = await _find(context, id)
    if summary["status"] == fate:
        return summary
    if fate == "redriven" and not _is_ours(letter):
        raise Conflict(
            f"This record is from {letter.record.topic}, and Firelane never writes to another's topic."
            " Have its producer send it again, or pass its value to `firelane send`; then discard it."
        )
    await _settle(context, caller, [letter], fate)
    return {**summary, "status": fate, "settled_by": caller.name, "settled_at": rfc3339(time.time())}


async def settle_all(context: Context, caller: Caller, fate: Fate) -> Settled:
    """All that are open now. Those that cannot be redriven stay open."""
    caller.must_be_admin("redrive or discard dead letters")
    totals: Settled = {"count": 0, "left_open": 0}
    async for batch in _scan(context):
        waiting = [letter for letter, summary in batch if summary["status"] == "open"]
        if chosen := [letter for letter in waiting if fate == "discarded" or _is_ours(letter)]:
            await _settle(context, caller, chosen, fate)
        totals["count"] += len(chosen)
        totals["left_open"] += len(waiting) - len(chosen)
    return totals


def _is_ours(letter: DeadLetter) -> bool:
    return not letter.foreign and letter.record.topic in (topics.FIRES, topics.EVENTS, topics.RUNS)


def _rank(letter: DeadLetter) -> int:
    """By the time of rejection in milliseconds, and within one by id."""
    return int(letter.at * 1000) << 20 | int(letter.id[:5], 16)


async def _scan(context: Context) -> AsyncIterator[list[Found]]:
    """Each once, although a consumer that reads a record again rejects it again."""
    seen: set[str] = set()
    async for records in context.parts.bus.read(DEAD_LETTERS):
        letters = {letter.id: letter for letter in map(read, reversed(records)) if letter.id not in seen}
        seen.update(letters)
        marks = await context.store.read(_marks, list(letters))
        yield [(letter, _summary(letter, marks.get(id))) for id, letter in reversed(letters.items())]


async def _find(context: Context, id: str) -> Found:
    found = [one async for batch in _scan(context) for one in batch if one[1]["id"] == id]
    if not found:
        raise NotFound("dead letter", id)
    return found[0]


def _marks(connection: Connection, ids: list[str]) -> dict[str, Any]:
    rows = connection.execute(select(settled_letters).where(among(settled_letters.c.id, ids)))
    return {row.id: row for row in rows}


def _summary(letter: DeadLetter, mark: Any) -> Letter:
    if mark is None:
        return {**facts(letter), "status": "open", "settled_by": None, "settled_at": None}
    return {**facts(letter), "status": mark.status, "settled_by": mark.actor, "settled_at": rfc3339(mark.at)}


async def _settle(context: Context, caller: Caller, letters: Sequence[DeadLetter], fate: Fate) -> None:
    """Sent first and marked after, so that a crash between the two loses nothing."""
    if fate == "redriven":
        records = [letter.record for letter in letters]
        await context.parts.bus.publish([Message(r.topic, r.value, r.key, r.headers) for r in records])
    now = time.time()
    # The original may be rejected anew until it expires, and that copy lasts as long again.
    forgotten = now - 2 * (context.parts.settings.topic_retention_days + 8) * 86400
    action = "redrive" if fate == "redriven" else "discard"

    def mark(connection: Connection) -> None:
        connection.execute(delete(settled_letters).where(settled_letters.c.at < forgotten))
        _SAVE(
            connection, [{"id": one.id, "status": fate, "actor": caller.name, "at": now} for one in letters]
        )
        changes = [audit.Change(action, "dead_letter", one.id) for one in letters]
        audit.record(connection, caller.name, now, changes)

    await context.store.write(mark)
