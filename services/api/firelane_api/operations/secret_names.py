"""Who may bring a secret's name into being.

A definition may name a secret that is not set yet. Setting it must hand neither side something of the other.
"""

from typing import Any

from sqlalchemy import Connection, Row, select

from firelane_api.callers import ADMIN, Caller
from firelane_api.errors import Conflict
from firelane_api.operations import settings
from firelane_api.operations.naming import versions_naming
from firelane_contracts import references
from firelane_contracts.statuses import LIVE
from firelane_platform.database.sql import among
from firelane_store import reach
from firelane_store.schema.definitions import definitions, versions
from firelane_store.schema.organization import users
from firelane_store.schema.runs import runs

_RUNNING = ("automation", "workflow", "agent")


def taken(name: str) -> Conflict:
    return Conflict(f"The name {name!r} is taken; names of secrets are unique across projects.")


def refuse_if_awaited(connection: Connection, caller: Caller, name: str, project: str) -> None:
    if not caller.is_admin and name in _named_by_rules(connection):
        raise taken(name)
    keepers = (users.c.role == ADMIN) | among(users.c.id, reach.maintainers(connection, project))
    trusted = set(connection.scalars(select(users.c.name).where(keepers)))
    which = [definitions.c.project != project]
    if caller.is_admin:
        by_others = select(versions.c.definition_id).where(versions.c.author.not_in(trusted))
        which.append(definitions.c.id.in_(by_others.correlate(None)))
    naming = list(versions_naming(connection, "secret", name, *which))
    # Any version counts, since a change to a workflow gives its automations a version by someone else.
    strangers = {row.id: row.author for row in naming if row.author not in trusted}
    for row in (row for row in naming if _can_run(connection, row)):
        if not caller.may_edit(row.project):
            raise taken(name)
        if row.id in strangers:
            raise Conflict(
                f"{strangers[row.id]}, who does not maintain {project!r}, has named this secret in the"
                f" {row.kind} {row.name!r} and would get its value. Choose another name, or the"
                f" project {row.project!r}."
            )


def _named_by_rules(connection: Connection) -> set[str]:
    return {text for _, text in references.texts(settings.load(connection).alerts.written())}


def _can_run(connection: Connection, row: Row[*tuple[Any, ...]]) -> bool:
    """An earlier version can while a run is live, and a workflow's lives on in its automations' runs."""
    own = [runs.c.definition_id == row.id] if row.kind == "automation" else []
    live = select(runs.c.seq).where(runs.c.status.in_(LIVE), *own).limit(1)
    return row.is_current or (row.kind in _RUNNING and connection.scalar(live) is not None)
