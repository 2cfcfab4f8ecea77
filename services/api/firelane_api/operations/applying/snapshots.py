"""What is stored, as far as one apply needs to know it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, func, or_, select

from firelane_api.operations import settings
from firelane_api.operations.defined import model, written
from firelane_contracts.definitions import Definitions
from firelane_contracts.entries import Endpoint
from firelane_contracts.model import Kind, Model
from firelane_contracts.rules import Rules
from firelane_contracts.statuses import AutomationStatus
from firelane_platform.database.sql import among
from firelane_store.plans import CURRENT
from firelane_store.schema.definitions import automations, definitions, versions
from firelane_store.schema.organization import projects, secrets, users

_TOTALS = select(
    func.sum(definitions.c.version),
    func.count(definitions.c.name),
    func.count(definitions.c.trashed_at),
    func.max(definitions.c.trashed_at),
)
_ADDRESSES = select(users.c.email).where(users.c.email.is_not(None), users.c.disabled_at.is_(None))
_STORED = (
    select(
        *definitions.c["kind", "name", "id", "project", "version", "trashed_at"],
        versions.c.content,
        *automations.c["status", "trigger", "workflow_id", "endpoint"],
        *versions.c["author", "at"],
    )
    .select_from(definitions)
    .join(versions, CURRENT)
    .outerjoin(automations, automations.c.id == definitions.c.id)
    .where(definitions.c.name.is_not(None))
)


@dataclass
class Stored:
    kind: Kind
    name: str
    id: str
    project: str
    version: int
    trashed_at: float | None
    content: bytes
    status: AutomationStatus | None
    trigger: str | None
    workflow_id: str | None
    sealed_endpoint: bytes | None
    author: str
    saved_at: float

    @cached_property
    def written(self) -> Any:
        return written(self.kind, self.content)

    @cached_property
    def definition(self) -> Model:
        return model(self.kind, self.content)

    @property
    def endpoint(self) -> Endpoint | None:
        return Endpoint.model_validate_json(self.sealed_endpoint) if self.sealed_endpoint else None


@dataclass
class Snapshot:
    stamp: object
    rules: Rules
    shared: set[str]
    secrets: dict[str, str]
    """The project of each."""
    stored: dict[tuple[Kind, str], Stored]
    addresses: frozenset[str] = frozenset()
    """Of the people who are not disabled."""

    def home_of_secret(self, name: str) -> str | None:
        """One that is not set yet is at home with a connection or a mailbox that names it."""
        return self.secrets.get(name) or self._awaited.get(name)

    @cached_property
    def _awaited(self) -> dict[str, str]:
        holders = (one for one in self.stored.values() if one.kind in ("connection", "mailbox"))
        return {
            use.name: one.project for one in holders for use in one.definition.uses() if use.kind == "secret"
        }

    def reaches(self, project: str, home: str) -> bool:
        return project == home or home in self.shared


def stamp(connection: Connection) -> object:
    """Differs after any change to a definition, the trash, the rules, what is shared or where a secret is."""
    totals = tuple(connection.execute(_TOTALS).one())
    return totals, settings.load(connection), _shared(connection), _secrets(connection)


def take(connection: Connection, file: Definitions, prune: bool) -> Snapshot:
    # First, since on Postgres each statement may see later commits.
    before = stamp(connection)
    query = _STORED
    if not (prune or file.templates):
        workflows = select(definitions.c.id).where(
            definitions.c.kind != "automation", among(definitions.c.name, [*file.workflows, *file.agents])
        )
        query = query.where(
            or_(
                definitions.c.kind != "automation",
                among(definitions.c.name, list(file.automations)),
                automations.c.workflow_id.in_(workflows.correlate(None)),
            )
        )
    rows: Iterable[Any] = connection.execute(query)
    return Snapshot(
        before,
        settings.load(connection),
        _shared(connection),
        _secrets(connection),
        {(row.kind, row.name): Stored(*row) for row in rows},
        frozenset(connection.scalars(_ADDRESSES)),
    )


def _shared(connection: Connection) -> set[str]:
    return set(connection.scalars(select(projects.c.name).where(projects.c.shared)))


def _secrets(connection: Connection) -> dict[str, str]:
    return {name: project for name, project in connection.execute(select(secrets.c.name, secrets.c.project))}
