"""An incident has a start and an end, which may be heard of in either order."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, select

from firelane_contracts.alerts import AlertKind
from firelane_platform.database.bulk import overwrite
from firelane_platform.database.sql import among
from firelane_store.schema.alerts import incidents, pending_alerts

_SAVE = overwrite(incidents)


@dataclass
class Incident:
    id: str
    kind: AlertKind
    """Of the alert that announces it."""
    definition_id: str
    since: float
    failures: int = 0
    announced: bool = False
    ended_at: float | None = None
    ended_by: str | None = None


def load(connection: Connection, *which: ColumnElement[bool]) -> dict[str, Incident]:
    return {row.id: Incident(*row) for row in connection.execute(select(incidents).where(*which))}


def still_open(connection: Connection, kind: AlertKind, definitions: Collection[str]) -> list[Incident]:
    columns = incidents.c
    which = among(columns.definition_id, definitions), columns.ended_at.is_(None), columns.kind == kind
    return list(load(connection, *which).values())


def save(connection: Connection, changed: Collection[Incident]) -> None:
    _SAVE(connection, [vars(incident) for incident in changed])
    if ended := [incident.id for incident in changed if incident.ended_at is not None]:
        # Mail that the cap held back would go only if the incident lasted.
        held = among(pending_alerts.c.incident, ended), pending_alerts.c.held
        connection.execute(delete(pending_alerts).where(*held))
