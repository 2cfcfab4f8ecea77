"""Making the fires of reruns.

A rerun's id derives from the delivery's latest attempt. Requests that see the same attempts so make the same
run, and only once that has ended without success can a request make another.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from firelane_api.context import Context
from firelane_api.operations.replaying import attempts, effects
from firelane_api.operations.replaying.attempts import Attempt, Attempts
from firelane_api.operations.replaying.orders import Batch, Order
from firelane_contracts import bodies, ids, topics
from firelane_contracts.entries import AutomationEntry
from firelane_contracts.events import INLINE_BYTES, Fire
from firelane_contracts.payloads import BadPayload
from firelane_contracts.roots import ROOTS_BY_TRIGGER
from firelane_contracts.statuses import FAILED
from firelane_platform.blobs import BlobMissing
from firelane_platform.bus import Message
from firelane_platform.database.sql import among
from firelane_store import admission, lifecycle
from firelane_store.schema.definitions import automations, definitions
from firelane_store.schema.runs import NOT_SUCCEEDED, fires, runs
from firelane_store.sequence import seq_at

OBSTACLES = {
    "already_rerun": "its rerun has succeeded or is live",
    "refused": "it was refused, and nobody vouches for its payload",
    "retried": "its sender has tried again and got through",
    "no_payload": "it has no payload",
    "archived": "its automation or workflow is archived or in the trash",
    "trigger_changed": "its automation now has another kind of trigger",
    "trigger_closed": "its sender was let in by an open email trigger, which has been closed",
    "handed_over": "the run that handed it the work has not succeeded, and a rerun of that one includes it",
    "steps_changed": "it has already sent or changed something, and the steps that it finished have changed",
    "outcome_unknown": "its last step may have had its effect, so look at that step's target first",
}

_BATCH_BYTES = 8 * 2**20


class Made(NamedTuple):
    fire: Fire
    entry: AutomationEntry | None
    """None when a workflow was started directly."""


async def batches(context: Context, order: Order, cursor: dict[int, int]) -> AsyncGenerator[Batch, None]:
    start = cursor.get(0, 0)
    while page := await context.store.read(_page, order, start):
        start = page[-1].seq + 1
        outcomes = await context.store.read(_rerun_page, order, page)
        messages = [await message(context, one) for one in outcomes if isinstance(one, Made)]
        yield Batch(messages, Counter(one for one in outcomes if isinstance(one, str)), {0: start})


def make(connection: Connection, order: Order, deliveries: Sequence[Attempts]) -> list[Made | str]:
    """For each, its rerun or the key of its obstacle."""
    wanted = [one for one in deliveries if not _obstacle(order, one)]
    query = select(fires).where(among(fires.c.seq, [one.source.seq for one in wanted]))
    records = {seq: record for seq, record in connection.execute(query)}
    targets = _Targets(connection, order, wanted)
    return [
        _obstacle(order, one) or targets.rerun(order, one, records.get(one.source.seq)) for one in deliveries
    ]


async def message(context: Context, made: Made) -> Message:
    fire, entry = made
    key = None
    if entry and entry.order:
        # A payload that is gone or unreadable is the runner's to report, as that run's outcome.
        try:
            data = await bodies.unpack(fire.body, context.parts.blobs)
            large = len(data) > INLINE_BYTES
            key = (
                await asyncio.to_thread(entry.order_key, fire, data) if large else entry.order_key(fire, data)
            )
        except (BlobMissing, BadPayload):
            key = None
    return Message(topics.FIRES, fire.encode(), key)


def _page(connection: Connection, order: Order, start: int) -> list[Attempt]:
    """A failed run counts from when it failed, since it may have been queued or waiting for days by then."""
    span = [runs.c.seq >= start, runs.c.seq < seq_at(order.until)]
    if order.definition:
        span.append(runs.c.definition_id == order.definition)
    found = []
    # One walk down an index for each status, since no index has several of them in one order.
    for status in set(order.status):
        indexed = [] if status == "succeeded" else [NOT_SUCCEEDED]
        since = order.since or 0
        recent = runs.c.ended_at >= since if status in FAILED else runs.c.seq >= seq_at(since)
        which = runs.c.status == status, *indexed, *span, recent
        found += attempts.where(connection, *which, most=order.batch)
    page, room = [], _BATCH_BYTES
    for one in sorted(found)[: order.batch]:
        page.append(one)
        if (room := room - min(one.size, INLINE_BYTES)) <= 0:
            break
    return page


def _rerun_page(connection: Connection, order: Order, page: list[Attempt]) -> list[Made | str]:
    """A delivery with several selected attempts is dealt with once, at the last of them."""
    around = attempts.around(connection, page)
    deliveries = [
        around[one.id]
        for one in page
        if not any(one.seq < other.seq and _is_selected(order, other) for other in around[one.id])
    ]
    return make(connection, order, deliveries)


def _is_selected(order: Order, one: Attempt) -> bool:
    """As `_page` has it."""
    since = order.since or 0
    recent = (one.ended_at or 0) >= since if one.status in FAILED else one.seq >= seq_at(since)
    return recent and one.status in order.status and one.seq < seq_at(order.until)


def _obstacle(order: Order, delivery: Attempts) -> str | None:
    # One recorded since the order was given is its own, from a batch that a crash has it repeat.
    just_made = delivery[-1].rerun_of and delivery[-1].seq >= seq_at(order.at)
    if just_made or (delivery.settling and not order.force):
        return "already_rerun"
    return delivery[0].flaw or delivery.source.flaw


class _Targets:
    """The present versions of some automations and workflows."""

    def __init__(self, connection: Connection, order: Order, deliveries: Sequence[Attempts]) -> None:
        self._connection = connection
        wanted = {one.source.definition_id for one in deliveries}
        states = lifecycle.load(connection, among(automations.c.id, wanted), lock=False)
        self._entries = {state.plan.id: state.entry() for state in states}
        query = select(definitions.c.id, definitions.c.version).where(
            among(definitions.c.id, wanted), definitions.c.trashed_at.is_(None)
        )
        self._versions = {id: version for id, version in connection.execute(query)}
        undecided = deliveries if order.from_failed_step is None else ()
        self._can_go_on = effects.can_go_on(connection, [one.source for one in undecided], self._versions)
        self._in_doubt = effects.in_doubt(connection, [one.last_started for one in undecided])

    def rerun(self, order: Order, delivery: Attempts, record: bytes | None) -> Made | str:
        if record is None:
            return "no_payload"
        fire = Fire.model_validate_json(record)
        entry = self._entries.get(fire.definition)
        if fire.definition not in self._versions or (entry and entry.status == "archived"):
            return "archived"
        if entry and ROOTS_BY_TRIGGER[entry.trigger.kind] != ROOTS_BY_TRIGGER[fire.trigger]:
            return "trigger_changed"
        if entry and (table := entry.trigger.record_table):
            if fire.body is None:
                return "no_payload"
            if (fire.origin or {}).get("table") != table:
                return "trigger_changed"
        # The flag stays on the fire, so that the runner also stops it if the trigger is closed later.
        if fire.open_sender and not (entry and entry.endpoint and entry.endpoint.open):
            return "trigger_closed"
        if delivery.last_started.seq in self._in_doubt:
            return "outcome_unknown"
        own = fire.refusal.delivery if fire.refusal and len(delivery) == 1 and not order.force else None
        if own and admission.known(self._connection, [own]):
            return "retried"
        if not order.force and self._is_its_callers(fire):
            return "handed_over"
        if (goes_on := self._can_go_on.get(delivery.source.seq)) is False:
            return "steps_changed"
        changes = {
            "id": own or ids.derived(fire.definition, "rerun", delivery[-1].id),
            "rerun_of": delivery.source.id,
            "definition_version": self._versions[fire.definition],
            "status": entry.status if entry else "active",
            "at": time.time(),
            "by": order.by,
            "from_failed_step": order.from_failed_step or goes_on,
            **dict.fromkeys(("refusal", "digest", "timing", "traceparent")),
        }
        return Made(fire.model_copy(update=changes), entry)

    def _is_its_callers(self, fire: Fire) -> bool:
        """Rerun along with the run that handed it the work, it would do that work twice."""
        caller = (fire.origin or {}).get("parent_run")
        return bool(
            caller and attempts.where(self._connection, runs.c.id == caller, runs.c.status != "succeeded")
        )
