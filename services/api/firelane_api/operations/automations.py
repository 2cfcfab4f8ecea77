"""Looking at automations."""

import json
import time
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, select

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import NotFound
from firelane_api.operations import addresses, defined, health, timetable
from firelane_api.operations.defined import written
from firelane_api.operations.forms import Time, time_of
from firelane_api.operations.health import Health, MailboxHealth, RefusedSenders
from firelane_api.operations.paging import Page, Window
from firelane_contracts.definitions.schedule import Schedule
from firelane_contracts.definitions.trigger import TriggerKind
from firelane_contracts.entries import Endpoint
from firelane_contracts.moments import rfc3339
from firelane_contracts.statuses import AutomationStatus
from firelane_platform.service import Parts
from firelane_store.schema.definitions import automations, definitions, tags

_NEXT_RUNS = 5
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
    trigger: TriggerKind
    workflow: str | None
    schedule: str | None
    next_runs: list[Time]
    health: Health


class Details(Summary):
    definition: dict[str, Any]
    created_at: Time
    trashed_at: Time | None
    webhook_enabled: bool | None
    open: bool | None
    refused_senders: RefusedSenders | None
    mailbox_health: MailboxHealth | None


class Filters(NamedTuple):
    status: AutomationStatus | None = None
    tag: str | None = None
    trigger: TriggerKind | None = None
    project: str | None = None
    search: str | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        status = automations.c.status
        found = [status == self.status if self.status else status != "trashed"]
        if self.tag:
            found.append(definitions.c.id.in_(select(tags.c.automation_id).where(tags.c.tag == self.tag)))
        if self.trigger:
            found.append(automations.c.trigger == self.trigger)
        if self.project:
            found.append(definitions.c.project == self.project)
        if self.search:
            found.append(definitions.c.name.icontains(self.search, autoescape=True))
        return found


async def listed(context: Context, caller: Caller, window: Window, filters: Filters) -> Page[Summary]:
    def read(connection: Connection) -> tuple[Any, str | None, dict[str, Health]]:
        query = _AUTOMATIONS.where(*filters.conditions())
        rows, cursor = window.by_name(connection, query, definitions.c.name)
        return rows, cursor, health.of(connection, [row.id for row in rows])

    rows, cursor, healths = await context.store.read(read)
    summarise = _Summaries(context.parts)
    return {"items": [summarise(row, healths[row.id]) for row in rows], "next_cursor": cursor}


async def shown(context: Context, caller: Caller, name: str) -> Details:
    row, its_health, refused = await context.store.read(_read_one, name)
    endpoint = _endpoint(row)
    return {
        **_Summaries(context.parts)(row, its_health),
        "definition": written("automation", row.content),
        "created_at": rfc3339(row.created_at),
        "trashed_at": time_of(row.trashed_at),
        "webhook_enabled": endpoint.enabled if endpoint and row.trigger == "webhook" else None,
        "open": endpoint.open if endpoint and row.trigger == "email" else None,
        "refused_senders": refused,
        "mailbox_health": health.of_mailbox(context.mailboxes, row.id),
    }


def _read_one(connection: Connection, name: str) -> tuple[Any, Health, RefusedSenders | None]:
    row = connection.execute(_AUTOMATIONS.where(definitions.c.name == name)).first()
    if row is None:
        raise NotFound("automation", name)
    refused = health.refused_senders(connection, row.id) if row.trigger == "email" else None
    return row, health.of(connection, [row.id])[row.id], refused


def _endpoint(row: Row[*tuple[Any, ...]]) -> Endpoint | None:
    return Endpoint.model_validate_json(row.endpoint) if row.endpoint else None


class _Summaries:
    """Works each distinct schedule out once, and validates no more of a plan than that."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._timing = cache(_timing)

    def __call__(self, row: Row[*tuple[Any, ...]], its_health: Health) -> Summary:
        automation = json.loads(row.content)["automation"]
        schedule = automation["trigger"].get("schedule")
        words, times = self._timing(tuple(schedule.items())) if schedule else (None, [])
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
            "trigger": row.trigger,
            "workflow": automation.get("workflow"),
            **addresses.shown(self._parts, row.trigger, _endpoint(row)),
            "schedule": words,
            "next_runs": times if row.status == "active" else [],
            "health": its_health,
        }


def _timing(written: tuple[tuple[str, Any], ...]) -> tuple[str, list[str]]:
    schedule = Schedule.model_validate(dict(written), extra="ignore")
    return schedule.calendar.describe(), timetable.next_times(schedule, time.time(), _NEXT_RUNS)
