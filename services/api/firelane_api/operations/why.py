"""Why an automation did or did not run, in plain words."""

import json
import time
from collections.abc import Iterator
from typing import Any, get_args

from sqlalchemy import Connection, select
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.operations import defined, fates, timetable, vitals
from firelane_api.operations.fates import Delivery
from firelane_api.operations.forms import Time, time_of
from firelane_api.operations.vitals import Finding, Vitals, finding
from firelane_contracts.definitions.tables import Table
from firelane_contracts.moments import rfc3339
from firelane_contracts.plans import Plan
from firelane_contracts.statuses import Action, AutomationStatus
from firelane_platform.database.sql import among
from firelane_store import resources
from firelane_store.lifecycle import AutomationState
from firelane_store.schema.definitions import definitions, versions
from firelane_store.schema.organization import audit, projects, secrets
from firelane_store.schema.runs import failing
from firelane_store.sight import Sight, Unreachable

_DEAF = "its trigger does not fire, and senders are turned away with no entry in the history"
_PAUSED = "no slot fires, deliveries are recorded as skipped, and runs that had not started are held"
_MEANINGS = {
    "draft": f"a draft: {_DEAF}",
    "active": "active",
    "paused": f"paused: {_PAUSED}",
    "auto_paused": f"paused for failing too often: {_PAUSED}",
    "completed": "completed: it was to fire once, and that time has come",
    "trashed": f"in the trash: {_DEAF}",
}


class Why(TypedDict):
    automation: str
    status: AutomationStatus
    at: Time | None
    status_then: AutomationStatus | None
    next_slot: Time | None
    findings: list[Finding]
    deliveries: list[Delivery]


async def explain(context: Context, caller: Caller, name: str, at: float | None) -> Why:
    state, why = await context.store.read(_from_records, caller, name, at)
    mailbox = state.trigger.mailbox and context.catalog.mailbox(
        state.trigger.mailbox.name, state.plan.project
    )
    needed = {*state.plan.secrets, *(mailbox.mailbox.secrets() if mailbox else ())}
    if state.trigger.webhook and state.trigger.webhook.secret:
        needed.add(state.trigger.webhook.secret)
    for secret in await context.store.read(_missing_secrets, needed, state.plan.project):
        text = f"It needs the secret {secret}, which is not set or is private to another project."
        why["findings"].append(finding("missing_secret", text))
    if mailbox and (health := context.mailboxes.health(state.plan.id)) and not health.healthy:
        text = f"Its mailbox has been unhealthy since {rfc3339(health.since)}: {health.error}"
        why["findings"].append(finding("mailbox", text))
    services = vitals.services_for(state.trigger.kind)
    well = finding("services", f"The services it needs are up: {', '.join(sorted(services))}.", False)
    why["findings"] += list((await Vitals.take(context)).findings(services, state.plan.id)) or [well]
    return why


def _from_records(
    connection: Connection, caller: Caller, name: str, at: float | None
) -> tuple[AutomationState, Why]:
    state, now = defined.automation(connection, name, lock=False), time.time()
    caller.must_read(state.plan.project, "automation", name)
    timeline = _Timeline(connection, state)
    findings = [timeline.told(f"{name} is", now)]
    if at is not None:
        findings += _back_then(connection, state, timeline, at, now)
    findings += [*_failing(connection, state), *_of_tables(connection, state)]
    if state.trigger.webhook and state.endpoint and not state.endpoint.enabled:
        findings.append(finding("webhook_off", "Its webhook is switched off, so senders get 404."))
    schedule, next_slot = state.trigger.schedule, None
    if schedule and state.status == "active":
        next_slot = next(iter(timetable.next_times(schedule, now, 1)), None)
        text = f"The next slot is at {next_slot}." if next_slot else "It has no further slot."
        findings.append(finding("next_slot", text, False))
    deliveries = fates.near(connection, state, at)
    if not deliveries:
        findings.append(finding("no_deliveries", "The history has no entry for it.", False))
    return state, {
        "automation": name,
        "status": state.status,
        "at": time_of(at),
        "status_then": None if at is None or at < timeline.created_at else timeline.status(at),
        "next_slot": next_slot,
        "findings": findings,
        "deliveries": deliveries,
    }


def _failing(connection: Connection, state: AutomationState) -> Iterator[Finding]:
    row = connection.execute(select(failing).where(failing.c.definition_id == state.plan.id)).first()
    if row:
        since = rfc3339(int(row.since))
        text = (
            f"It has been failing since {since} ({row.streak:,} in a row)."
            f" Once the cause is fixed: firelane replay -a {state.plan.name} --since {since}"
        )
        yield finding("failing", text)


def _of_tables(connection: Connection, state: AutomationState) -> Iterator[Finding]:
    for name in state.trigger.watched if state.trigger.table else ():
        table = resources.find(connection, Table, name)
        if table is None or not table.serves(state.plan.project):
            yield finding(
                "table", f"The table {name} is gone or private to another project, so it fires nothing."
            )
    if read := state.plan.record_table:
        try:
            Sight(connection, state.plan.project).must_have(read, state.plan.wants["record"])
        except Unreachable as error:
            yield finding("table", f"{error}, so it cannot work as written.")
    if record := state.trigger.record:
        if record.on == "matches":
            text = "It fires only when a record begins to match. No other change leaves an entry."
            yield finding("table", text, False)
        yield finding("table", "An import fires it only when asked to.", False)


class _Timeline:
    """An automation's statuses, from the audit log."""

    def __init__(self, connection: Connection, state: AutomationState) -> None:
        self._connection = connection
        self._state = state
        created = select(definitions.c.created_at).where(definitions.c.id == state.plan.id)
        self.created_at: float = connection.execute(created).scalar_one()

    def status(self, at: float) -> AutomationStatus:
        _, change = self._nearest(audit.c.at > at, audit.c.seq)
        status: AutomationStatus = change.get("from", self._state.status)
        return status

    def told(self, opening: str, at: float) -> Finding:
        status = self.status(at)
        row, change = self._nearest(audit.c.at <= at, audit.c.seq.desc())
        since = f" Set by {row.actor} at {rfc3339(row.at)}." if change.get("to") == status else ""
        meaning = _MEANINGS.get(status, f"{status}: {_DEAF}")
        return finding("status", f"{opening} {meaning}.{since}", status != "active")

    def _nearest(self, side: Any, order: Any) -> tuple[Any, dict[str, Any]]:
        query = select(audit).where(
            audit.c.name == self._state.plan.name,
            audit.c.kind == "automation",
            audit.c.action.in_(get_args(Action)),
            # An earlier automation may have had the name.
            audit.c.at >= self.created_at,
            side,
        )
        with self._connection.execute(query.order_by(order)) as rows:
            changes = ((row, json.loads(row.detail or "null") or {}) for row in rows)
            return next((one for one in changes if "to" in one[1]), (None, {}))


def _back_then(
    connection: Connection, state: AutomationState, timeline: _Timeline, at: float, now: float
) -> Iterator[Finding]:
    if at < timeline.created_at:
        text = f"At {rfc3339(at)} it did not exist: it was created at {rfc3339(timeline.created_at)}."
        yield finding("status", text)
        return
    if at <= now:
        yield timeline.told(f"At {rfc3339(at)} it was", at)
    query = select(versions.c.content).where(versions.c.definition_id == state.plan.id, versions.c.at <= at)
    content = connection.scalar(query.order_by(versions.c.version.desc()).limit(1))
    trigger = Plan.decode(content).trigger if content else None
    if trigger and trigger.schedule:
        yield fates.of_slot(connection, state, trigger.schedule, at, timeline.status(at))


def _missing_secrets(connection: Connection, names: set[str], project: str) -> list[str]:
    usable = (secrets.c.project == project) | projects.c.shared
    query = select(secrets.c.name).join_from(secrets, projects).where(among(secrets.c.name, names), usable)
    return sorted(names - set(connection.scalars(query)))
