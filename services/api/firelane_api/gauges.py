"""What waits in the whole deployment, for Prometheus. It is measured only when somebody scrapes."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from functools import partial

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import Connection, bindparam, func, select

from firelane_api.context import Context
from firelane_api.operations import dead_letters
from firelane_api.operations.vitals import NEXT_SLOT, OLDEST_UNSENT
from firelane_contracts import topics
from firelane_contracts.entries import AutomationEntry
from firelane_contracts.statuses import LISTENING
from firelane_platform.bus import DEAD_LETTERS, Lag
from firelane_platform.database.sql import among
from firelane_platform.outage import Unavailable
from firelane_store import queues
from firelane_store.schema.definitions import definitions
from firelane_store.schema.runs import runs
from firelane_store.sequence import seq_at

log = logging.getLogger(__name__)

_SCRAPE_SECONDS = 2
_QUERY_SECONDS = 4
_SCAN_SECONDS = 30
_LEAST_REST_SECONDS = 2
# However often it is scraped, a source is at work for no more than a tenth of the time.
_REST_FOR_WORK = 9
_MOST_DUE = 100_000

_due = (
    select(runs.c.wake_at)
    .where(among(runs.c.queue, "queues"), runs.c.wake_at.is_not(None), runs.c.wake_at <= bindparam("now"))
    .limit(_MOST_DUE)
    .subquery()
)
_DUE = select(func.count(), func.min(_due.c.wake_at))


class _Source:
    """A source that fails has no series, since an old value would pass for good news."""

    def __init__(self, measure: Callable[[], Awaitable[list[Metric]]], seconds: float) -> None:
        self.metrics: list[Metric] = []
        self._measure = measure
        self._seconds = seconds
        self._fresh_until = 0.0
        self._task: asyncio.Task[None] | None = None

    def refresh(self) -> asyncio.Task[None]:
        if self._task is None or (self._task.done() and time.monotonic() >= self._fresh_until):
            self._task = asyncio.create_task(self._take())
        return self._task

    async def _take(self) -> None:
        began, found = time.monotonic(), []
        try:
            found = await asyncio.wait_for(self._measure(), self._seconds)
        except (Unavailable, TimeoutError) as outage:
            log.warning("A gauge could not be measured: %s", str(outage) or "no answer came in time")
        finally:
            now, self.metrics = time.monotonic(), found
            self._fresh_until = now + max(_LEAST_REST_SECONDS, _REST_FOR_WORK * (now - began))


class Gauges:
    def __init__(self, context: Context) -> None:
        self._sources = {
            "bus": _Source(partial(_on_the_bus, context), _QUERY_SECONDS),
            "database": _Source(partial(_in_the_database, context), _QUERY_SECONDS),
            "dead_letters": _Source(partial(_dead_letters, context), _SCAN_SECONDS),
        }

    async def measure(self) -> list[Metric]:
        """A source that is slow gives what it last found, and goes on for the next scrape."""
        await asyncio.wait([source.refresh() for source in self._sources.values()], timeout=_SCRAPE_SECONDS)
        up = GaugeMetricFamily("firelane_source_up", "Whether its gauges were measured", labels=["source"])
        for name, source in self._sources.items():
            up.add_metric([name], bool(source.metrics))
        return [up, *(metric for source in self._sources.values() for metric in source.metrics)]


async def _on_the_bus(context: Context) -> list[Metric]:
    lags = await context.parts.bus.lag()
    gauge = GaugeMetricFamily("firelane_consumer_lag", "Records left to read", labels=["group", "topic"])
    for topic, group, behind in lags:
        if not group.startswith("trigger.") and topic in (*topics.COMPACTED_BY_NAME, DEAD_LETTERS):
            gauge.add_metric([group, topic], behind)
    gauge.add_metric(["triggers", "foreign"], _behind_on_triggers(lags, context.catalog.automations))
    return [gauge]


def _behind_on_triggers(lags: list[Lag], entries: Mapping[str, AutomationEntry]) -> int:
    """In one sum, since users name these topics.

    A trigger's group outlives it, so of several for one automation the least behind is the one at work.
    """
    least: dict[str, int] = {}
    for topic, group, behind in lags:
        entry = entries.get(group.removeprefix("trigger.").partition(".")[0])
        if entry and entry.status in LISTENING and entry.trigger.kafka and entry.trigger.kafka.topic == topic:
            least[entry.id] = min(behind, least.get(entry.id, behind))
    return sum(least.values())


async def _dead_letters(context: Context) -> list[Metric]:
    count = await dead_letters.count_open(context)
    return [GaugeMetricFamily("firelane_dead_letters", "Neither redriven nor discarded", count)]


async def _in_the_database(context: Context) -> list[Metric]:
    held = {queues.new_runs(id) for id, entry in context.catalog.automations.items() if entry.held}
    return await context.store.read(_waiting, held)


def _waiting(connection: Connection, held: Collection[str]) -> list[Metric]:
    now, ids = time.time(), connection.scalars(select(definitions.c.id))
    # Naming the queues lets the index pass over the runs that are not due, however many they are.
    free = [queue for id in ids for queue in (queues.new_runs(id), queues.under_way(id)) if queue not in held]
    count, due_since = connection.execute(_DUE, {"queues": free, "now": now}).one()
    unsent = connection.scalar(OLDEST_UNSENT)

    def age(name: str, meaning: str, since: float | None) -> Metric:
        return GaugeMetricFamily(name, meaning, max(now - (since or now), 0))

    return [
        GaugeMetricFamily("firelane_runs_due", "Runs whose time has come and that no runner holds", count),
        age("firelane_runs_due_age_seconds", "How long the oldest of those has been due", due_since),
        age("firelane_schedule_overdue_seconds", "Of the oldest unfired slot", connection.scalar(NEXT_SLOT)),
        age("firelane_outbox_age_seconds", "Of the oldest unpublished event", unsent and unsent / seq_at(1)),
    ]
