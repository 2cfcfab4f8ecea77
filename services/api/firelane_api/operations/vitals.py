"""Whether the services are there and keeping up. Each signal is taken apart, since any source may be down."""

import asyncio
import time
from collections.abc import Awaitable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from sqlalchemy import Connection, func, select
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.operations import dead_letters
from firelane_contracts.statuses import LISTENING
from firelane_platform import presence
from firelane_platform.bus import Lag
from firelane_platform.database.sql import DatabaseTime
from firelane_platform.outage import Unavailable
from firelane_store.schema.alerts import pending_alerts
from firelane_store.schema.definitions import automations
from firelane_store.schema.messages import outbox
from firelane_store.schema.runs import runners
from firelane_store.sequence import seq_at

T = TypeVar("T")

_WITHOUT = {
    "ingest-webhook": "webhooks get no answer",
    "ingest-email": "no mail is received",
    "scheduler": "no slot or event fires",
    "runner": "fires wait and nothing runs",
    "notifier": "alerts wait",
}
_SERVICE_OF_TRIGGER = {
    **dict.fromkeys(("email", "mailbox"), "ingest-email"),
    **dict.fromkeys(("schedule", "event", "kafka"), "scheduler"),
    "webhook": "ingest-webhook",
}
_SERVICE_OF_GROUP = {"runner": "runner", "waits": "runner", "notifier": "notifier"}
_ANSWER_SECONDS = 4
_LATE_SECONDS = 10
# Offsets are stored twice a second, so a group that keeps up still shows a little lag.
_FAR_BEHIND = 2000


NEXT_SLOT = select(func.min(automations.c.due_at)).where(automations.c.due_at.is_not(None))
OLDEST_UNSENT = select(func.min(outbox.c.seq))


class Finding(TypedDict):
    kind: str
    fault: bool
    text: str


class Status(TypedDict):
    services: dict[str, bool | None]
    dead_letters: int | None
    undeliverable_alerts: int
    findings: list[Finding]


def finding(kind: str, text: str, fault: bool = True) -> Finding:
    return {"kind": kind, "fault": fault, "text": text}


class _Stored(NamedTuple):
    has_runner: bool
    overdue_seconds: float
    unsent_seconds: float


@dataclass(frozen=True)
class Vitals:
    stored: _Stored
    alive: set[str] | Unavailable
    lags: list[Lag] | Unavailable

    @classmethod
    async def take(cls, context: Context) -> "Vitals":
        beats = presence.alive(context.parts.coordination, list(_WITHOUT))
        alive, lags = await asyncio.gather(_or_outage(beats), _or_outage(_lags(context)))
        return cls(await context.store.read(_stored), alive, lags)

    def is_up(self, service: str) -> bool | None:
        if service == "runner":
            return self.stored.has_runner
        return None if isinstance(self.alive, Unavailable) else service in self.alive

    def findings(self, services: set[str], automation: str | None = None) -> Iterator[Finding]:
        """What is wrong with these services, or with what they stand on."""
        if isinstance(self.lags, Unavailable):
            text = f"The bus is down, so senders are told to try again and no new fire runs. {self.lags}"
            yield finding("bus_down", text)
        if isinstance(self.alive, Unavailable):
            text = "Redis is down: each process counts rate limits alone, and only runners can be seen."
            yield finding("redis_down", f"{text} {self.alive}")
        for service in sorted(services):
            if self.is_up(service) is False:
                yield finding("service_down", f"No {service} is running, so {_WITHOUT[service]}.")
        if "scheduler" in services and (late := self.stored.overdue_seconds) > _LATE_SECONDS:
            yield finding("behind", f"The scheduler is down or behind: a slot is {late:,.0f} s overdue.")
        if (unsent := self.stored.unsent_seconds) > _LATE_SECONDS:
            yield finding("behind", f"Changes and outcomes have waited {unsent:,.0f} s to reach the bus.")
        for topic, group, behind in [] if isinstance(self.lags, Unavailable) else self.lags:
            # A Kafka trigger's group outlives its trigger, and then falls behind with no harm.
            if group.startswith("trigger.") and not group.startswith(f"trigger.{automation}."):
                continue
            service = _SERVICE_OF_GROUP.get(group, "scheduler")
            if service in services and behind >= (1 if self.is_up(service) is False else _FAR_BEHIND):
                yield finding("behind", f"The {service} is behind on {topic}, with {behind:,} to read.")


def services_for(*triggers: str) -> set[str]:
    return {"runner", *(_SERVICE_OF_TRIGGER[kind] for kind in triggers if kind in _SERVICE_OF_TRIGGER)}


async def status(context: Context, caller: Caller) -> Status:
    caller.must_be_admin("see the deployment's status")
    vitals, letters = await asyncio.gather(Vitals.take(context), _or_outage(dead_letters.count_open(context)))
    triggers, stuck = await context.store.read(_demands)
    # A deployment may do without an ingest service that nothing listens to.
    findings = list(vitals.findings({"scheduler", "notifier", *services_for(*triggers)}))
    if isinstance(letters, Unavailable):
        findings.append(finding("dead_letters", f"The dead letters could not be counted. {letters}", False))
    elif letters:
        findings.append(
            finding("dead_letters", f"Open dead letters: {letters:,}. See firelane dead-letters.")
        )
    if context.parts.settings.smtp_url is None:
        findings.append(finding("mail", "It has no outgoing mail configured, so no alert is mailed.", False))
    for channel, count, error in stuck:
        findings.append(finding("alerts", f"Alerts that {channel} has failed to deliver: {count:,}. {error}"))
    return {
        "services": {"api": True} | {service: vitals.is_up(service) for service in _WITHOUT},
        "dead_letters": None if isinstance(letters, Unavailable) else letters,
        "undeliverable_alerts": sum(count for _, count, _ in stuck),
        "findings": findings,
    }


async def _or_outage(asking: Awaitable[T]) -> T | Unavailable:
    try:
        return await asyncio.wait_for(asking, _ANSWER_SECONDS)
    except Unavailable as outage:
        return outage
    except TimeoutError:
        return Unavailable(f"No answer came in {_ANSWER_SECONDS} s.")


async def _lags(context: Context) -> list[Lag]:
    await context.parts.bus.check()
    return await context.parts.bus.lag()


def _stored(connection: Connection) -> _Stored:
    now = time.time()
    runner = connection.scalar(select(runners.c.id).where(runners.c.expires_at > DatabaseTime()).limit(1))
    due, oldest = connection.scalar(NEXT_SLOT), connection.scalar(OLDEST_UNSENT)
    return _Stored(runner is not None, now - (due or now), now - oldest / seq_at(1) if oldest else 0)


def _demands(connection: Connection) -> tuple[list[str], list[tuple[str, int, str]]]:
    triggers = select(automations.c.trigger).where(automations.c.status.in_(LISTENING)).distinct()
    channel, error = pending_alerts.c.channel, pending_alerts.c.error
    stuck = select(channel, func.count(), func.max(error)).where(error.is_not(None)).group_by(channel)
    return list(connection.scalars(triggers)), [(row[0], row[1], row[2]) for row in connection.execute(stuck)]
