"""Narrowing the list of automations."""

from functools import lru_cache
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, select
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_contracts.catalog import Catalog
from firelane_contracts.definitions.trigger import TriggerKind
from firelane_contracts.entries import AutomationEntry
from firelane_contracts.schedules import Calendar
from firelane_contracts.statuses import AutomationStatus
from firelane_platform.database.sql import among
from firelane_store.schema.definitions import automations, definitions, tags
from firelane_store.schema.organization import users
from firelane_store.schema.runs import failing

Cadence = Literal["minutes", "hourly", "daily", "weekly", "monthly", "once"]
"""By the shortest time between two slots, so a schedule for weekdays is daily."""
SenderRule = Literal["allowlist", "open"]

_LEAST_GAPS: dict[Cadence, int] = {"monthly": 28 * 86400, "weekly": 7 * 86400, "daily": 86400, "hourly": 3600}
_MOST_CHOICES = 500


class Choices(TypedDict):
    tags: list[str]
    owners: list[str]
    projects: list[str]


class Filters(NamedTuple):
    """Its fields are the query parameters of the route and of the console's page."""

    status: AutomationStatus | None = None
    tag: str | None = None
    trigger: TriggerKind | None = None
    project: str | None = None
    search: str | None = None
    owner: str | None = None
    cadence: Cadence | None = None
    senders: SenderRule | None = None
    failing: bool = False

    def conditions(self, catalog: Catalog) -> list[ColumnElement[bool]]:
        status, id = automations.c.status, definitions.c.id
        found = [status == self.status if self.status else status != "trashed"]
        equal = {
            automations.c.trigger: self.trigger,
            definitions.c.project: self.project,
            users.c.name: self.owner,
        }
        found += [column == value for column, value in equal.items() if value]
        if self.tag:
            found.append(id.in_(select(tags.c.automation_id).where(tags.c.tag == self.tag)))
        if self.search:
            found.append(definitions.c.name.icontains(self.search.strip(), autoescape=True))
        if self.failing:
            found.append(id.in_(select(failing.c.definition_id)))
        if self.cadence or self.senders:
            # The database holds these as JSON, which the catalog has already read.
            found.append(among(id, [one.id for one in catalog.automations.values() if self._fits(one)]))
        return found

    def _fits(self, entry: AutomationEntry) -> bool:
        if self.cadence and self.cadence != _cadence(entry):
            return False
        return self.senders in (None, _senders(entry))


async def choices(context: Context, caller: Caller) -> Choices:
    """The values by which their automations can be filtered."""
    seen = (caller.readable(definitions.c.project), definitions.c.trashed_at.is_(None))
    theirs = definitions.c.kind == "automation"
    queries = (
        select(tags.c.tag).join(definitions),
        select(users.c.name).join(definitions, definitions.c.owner == users.c.id),
        select(definitions.c.project),
    )

    def read(connection: Connection) -> Choices:
        tagged, owners, projects = (
            sorted(connection.scalars(query.where(*seen, theirs).distinct()))[:_MOST_CHOICES]
            for query in queries
        )
        return {"tags": tagged, "owners": owners, "projects": projects}

    return await context.store.read(read)


def _senders(entry: AutomationEntry) -> SenderRule | None:
    if not (entry.trigger.email and entry.endpoint):
        return None
    return "open" if entry.endpoint.open else "allowlist"


def _cadence(entry: AutomationEntry) -> Cadence | None:
    if schedule := entry.trigger.schedule:
        return "once" if schedule.at else _recurrence(schedule.calendar)  # type: ignore[arg-type]
    return None


@lru_cache(maxsize=16_384)
def _recurrence(calendar: Calendar) -> Cadence:
    """Every calendar is a frozen dataclass, though the protocol does not promise a hash."""
    gap = calendar.shortest_gap()
    return next((cadence for cadence, least in _LEAST_GAPS.items() if gap >= least), "minutes")
