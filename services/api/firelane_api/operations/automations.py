"""Looking at automations."""

import json
import math
import time
from typing import Any, Literal

from cachetools import TLRUCache, cached
from sqlalchemy import Connection, Row

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import NotFound
from firelane_api.operations import addresses, defined, health, timetable
from firelane_api.operations.automation_filters import Filters
from firelane_api.operations.defined import written
from firelane_api.operations.forms import Time, time_of
from firelane_api.operations.health import Health, MailboxHealth, RefusedSenders
from firelane_api.operations.paging import Page, Window
from firelane_contracts.definitions.schedule import Schedule
from firelane_contracts.definitions.trigger import TriggerKind
from firelane_contracts.entries import Endpoint
from firelane_contracts.moments import instant, rfc3339
from firelane_contracts.plans import Plan
from firelane_contracts.statuses import AutomationStatus
from firelane_store.schema.definitions import automations, definitions

Senders = Literal["allowlist", "open", "open_but_switched_off"]

_NEXT_RUNS = 5
_KEPT_TIMINGS = 5000
_AUTOMATIONS = (
    defined.WITH_CONTENT.add_columns(*automations.c["status", "trigger", "endpoint"])
    .join(automations, automations.c.id == definitions.c.id)
    .where(definitions.c.kind == "automation")
)


class Summary(addresses.Addresses):
    id: str
    name: str
    description: str | None
    status: AutomationStatus
    project: str
    owner: str
    tags: list[str]
    version: int
    updated_at: Time
    trashed_at: Time | None
    trigger: TriggerKind
    workflow: str | None
    schedule: str | None
    next_runs: list[Time]
    senders: Senders | None
    """Of an email trigger. The last was opened, but the organization's rules keep it to its allowlist."""
    health: Health
    may_edit: bool
    may_run: bool


class Details(Summary):
    definition: dict[str, Any]
    created_at: Time
    webhook_enabled: bool | None
    signature: str | None
    """The scheme by which a webhook's senders prove who they are."""
    mints_secret: bool
    """Its webhook's secret was made here, and so can be rotated."""
    open: bool | None
    refused_senders: RefusedSenders | None
    mailbox_health: MailboxHealth | None


async def listed(context: Context, caller: Caller, window: Window, filters: Filters) -> Page[Summary]:
    conditions = filters.conditions(context.catalog)

    def read(connection: Connection) -> tuple[Any, str | None, dict[str, Health]]:
        query = _AUTOMATIONS.where(caller.readable(definitions.c.project), *conditions)
        rows, cursor = window.by_name(connection, query, definitions.c.name)
        return rows, cursor, health.of(connection, [row.id for row in rows])

    rows, cursor, healths = await context.store.read(read)
    summarise = _Summaries(context, caller)
    return {"items": [summarise(row, healths[row.id]) for row in rows], "next_cursor": cursor}


async def shown(context: Context, caller: Caller, name: str) -> Details:
    row, its_health, refused = await context.store.read(_read_one, caller, name)
    endpoint, trigger = _endpoint(row), Plan.decode(row.content).trigger
    webhook = trigger.webhook if trigger else None
    return {
        **_Summaries(context, caller)(row, its_health),
        "definition": written("automation", row.content),
        "created_at": rfc3339(row.created_at),
        "webhook_enabled": endpoint.enabled if endpoint and row.trigger == "webhook" else None,
        "signature": webhook.signature if webhook else None,
        "mints_secret": bool(webhook and webhook.mints_secret),
        "open": endpoint.open if endpoint and row.trigger == "email" else None,
        "refused_senders": refused,
        "mailbox_health": health.of_mailbox(context.mailboxes, row.id),
    }


def _read_one(connection: Connection, caller: Caller, name: str) -> tuple[Any, Health, RefusedSenders | None]:
    row = connection.execute(_AUTOMATIONS.where(definitions.c.name == name)).first()
    if row is None:
        raise NotFound("automation", name)
    caller.must_read(row.project, "automation", name)
    refused = health.refused_senders(connection, row.id) if row.trigger == "email" else None
    return row, health.of(connection, [row.id])[row.id], refused


def _endpoint(row: Row[*tuple[Any, ...]]) -> Endpoint | None:
    return Endpoint.model_validate_json(row.endpoint) if row.endpoint else None


class _Summaries:
    """Validates no more of a plan than its schedule."""

    def __init__(self, context: Context, caller: Caller) -> None:
        self._parts, self._rules, self._caller = context.parts, context.catalog.rules, caller

    def __call__(self, row: Row[*tuple[Any, ...]], its_health: Health) -> Summary:
        automation = json.loads(row.content)["automation"]
        schedule = automation["trigger"].get("schedule")
        words, times = _timing(tuple(schedule.items())) if schedule else (None, [])
        endpoint, may_edit = _endpoint(row), self._caller.may_edit(row.project)
        return {
            "id": row.id,
            "name": row.name,
            "description": automation.get("description"),
            "status": row.status,
            "project": row.project,
            "owner": row.owner_name,
            "tags": automation.get("tags", []),
            "version": row.version,
            "updated_at": rfc3339(row.updated_at),
            "trashed_at": time_of(row.trashed_at),
            "trigger": row.trigger,
            "workflow": automation.get("workflow"),
            **addresses.shown(self._parts, row.trigger, endpoint if may_edit else None),
            "schedule": words,
            "next_runs": times if row.status == "active" else [],
            "senders": self._senders(endpoint) if endpoint and row.trigger == "email" else None,
            "health": its_health,
            "may_edit": may_edit,
            "may_run": self._caller.may_run(row.project, self._rules),
        }

    def _senders(self, endpoint: Endpoint) -> Senders:
        if not endpoint.open:
            return "allowlist"
        return "open" if self._rules.open_email_triggers else "open_but_switched_off"


def _first_slot(_: object, timing: tuple[str, list[str]], now: float) -> float:
    return next(filter(None, map(instant, timing[1])), math.inf)


@cached(TLRUCache(_KEPT_TIMINGS, ttu=_first_slot, timer=time.time))
def _timing(written: tuple[tuple[str, Any], ...]) -> tuple[str, list[str]]:
    schedule = Schedule.model_validate(dict(written), extra="ignore")
    return schedule.calendar.describe(), timetable.next_times(schedule, time.time(), _NEXT_RUNS)
