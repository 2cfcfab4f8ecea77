"""Dead letters: the topic has them, and the database knows which have been dealt with."""

import base64
import heapq
import time
from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import Connection, delete, select
from typing_extensions import TypedDict

from firelane_api import letter_index
from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, NotFound
from firelane_api.letter_index import Card
from firelane_api.operations.forms import Time
from firelane_api.operations.paging import Page, Window
from firelane_contracts import topics
from firelane_contracts.moments import rfc3339
from firelane_platform.bus import DEAD_LETTERS, Message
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


def facts(card: Card) -> Facts:
    letter, record = card.letter, card.letter.record
    return {
        "id": card.id,
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
        "group": letter.group,
        "foreign": letter.foreign,
        "cause": letter.cause,
        "at": rfc3339(letter.at),
        "size": card.size,
    }


async def listed(
    context: Context, caller: Caller, window: Window, status: LetterStatus | Literal["any"]
) -> Page[Letter]:
    caller.must_be_admin("see dead letters")
    before = window.number()
    older = [card for card in await _having(context, status) if card.rank < before]
    newest = heapq.nlargest(window.limit + 1, older, key=lambda card: card.rank)
    page = newest[: window.limit]
    cursor = str(page[-1].rank) if len(newest) > window.limit else None
    return {"items": await context.store.read(_summaries, page), "next_cursor": cursor}


async def count_open(context: Context) -> int:
    return len(await _having(context, "open"))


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
    still_open = {card.id for card in await _having(context, "open")}
    async for records in context.parts.bus.read(DEAD_LETTERS):
        letters = {letter.id: letter for letter in map(letter_index.read, records)}
        waiting = [letter for id, letter in letters.items() if id in still_open]
        still_open.difference_update(letters)
        if chosen := [letter for letter in waiting if fate == "discarded" or _is_ours(letter)]:
            await _settle(context, caller, chosen, fate)
        totals["count"] += len(chosen)
        totals["left_open"] += len(waiting) - len(chosen)
    return totals


def _is_ours(letter: DeadLetter) -> bool:
    return not letter.foreign and letter.record.topic in (topics.FIRES, topics.EVENTS, topics.RUNS)


async def _having(context: Context, status: LetterStatus | Literal["any"]) -> list[Card]:
    cards = await context.letters.cards()
    if status == "any" or not cards:
        return list(cards.values())
    query = select(settled_letters.c.id)
    if status != "open":
        query = query.where(settled_letters.c.status == status)
    marked = await context.store.read(lambda connection: set(connection.scalars(query).all()))
    return [cards[id] for id in (cards.keys() - marked if status == "open" else cards.keys() & marked)]


async def _find(context: Context, id: str) -> tuple[DeadLetter, Letter]:
    if (found := await context.letters.fetch(id)) is None:
        raise NotFound("dead letter", id)
    card, letter = found
    return letter, (await context.store.read(_summaries, [card]))[0]


def _summaries(connection: Connection, cards: list[Card]) -> list[Letter]:
    query = select(settled_letters).where(among(settled_letters.c.id, [card.id for card in cards]))
    marks = {row.id: row for row in connection.execute(query)}
    return [_summary(card, marks.get(card.id)) for card in cards]


def _summary(card: Card, mark: Any) -> Letter:
    if mark is None:
        return {**facts(card), "status": "open", "settled_by": None, "settled_at": None}
    return {**facts(card), "status": mark.status, "settled_by": mark.actor, "settled_at": rfc3339(mark.at)}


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
