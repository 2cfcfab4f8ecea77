"""The definitions that alerts are about, read from the database, which no topic can be ahead of."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, select

from firelane_contracts import ids, jsontext, schedules
from firelane_contracts.alerts import AlertKind
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.definitions.schedule import Schedule
from firelane_contracts.plans import Plan
from firelane_notifier.alert import Alert
from firelane_platform.database.sql import among
from firelane_store.plans import CURRENT
from firelane_store.schema.definitions import automations, definitions, versions
from firelane_store.schema.organization import projects

_LONGEST_DETAIL = 2600
_SUBJECTS = (
    select(
        definitions.c.id,
        definitions.c.kind,
        definitions.c.name,
        definitions.c.owner,
        definitions.c.project,
        projects.c.shared,
        automations.c.status,
        automations.c.active_since,
        versions.c.content,
    )
    .select_from(definitions)
    .join(projects, projects.c.name == definitions.c.project)
    .join(versions, CURRENT)
    .outerjoin(automations, automations.c.id == definitions.c.id)
    .where(among(definitions.c.id, "ids"), definitions.c.name.is_not(None))
)


@dataclass(frozen=True)
class Subject:
    id: str
    kind: str
    name: str
    owner: str
    project: str
    shared: bool
    status: str | None
    active_since: float | None
    content: bytes

    @cached_property
    def automation(self) -> Automation | None:
        return Plan.decode(self.content).automation if self.kind == "automation" else None

    @property
    def schedule(self) -> Schedule | None:
        return self.automation.trigger.schedule if self.automation else None

    def facts(self) -> dict[str, Any]:
        """The fields of an alert that say what it is about."""
        named = {self.kind: self.name} if self.kind in ("automation", "workflow", "agent") else {}
        return {"definition": self.id, "project": self.project, "private": not self.shared, **named}

    def alert(self, kind: AlertKind, cause: str, at: float, news: str, detail: str, **facts: Any) -> Alert:
        """One `kind` and `cause` give one alert. `news` follows the name in the title."""
        return Alert(
            id=alert_id(kind, cause),
            kind=kind,
            at=at,
            title=f"{self.kind.capitalize()} {self.name} {news}",
            detail=jsontext.printable(detail, _LONGEST_DETAIL),
            **{**self.facts(), "person": self.owner, **facts},
        )

    def time(self, at: float) -> str:
        """In the zone of its schedule, where its owner thinks of it."""
        zone = self.schedule.timezone if self.schedule else "UTC"
        return f"{datetime.fromtimestamp(at, schedules.zone(zone)):%Y-%m-%d %H:%M:%S} {zone}"

    def next_due(self, now: float) -> str | None:
        if self.automation is None or self.status != "active" or self.automation.trigger.manual:
            return None
        if self.schedule is None:
            return "It runs again the next time the trigger fires."
        slot = self.schedule.calendar.after(now)
        return None if slot is None else f"It is next due at {self.time(slot)}."


def alert_id(kind: AlertKind, cause: str) -> str:
    return ids.derived("alert", kind, cause)


def load(connection: Connection, wanted: Iterable[str]) -> dict[str, Subject]:
    """Those that still exist."""
    return {row.id: Subject(*row) for row in connection.execute(_SUBJECTS, {"ids": set(wanted)})}
