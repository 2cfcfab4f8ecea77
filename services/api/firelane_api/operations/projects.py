"""Projects: folders of definitions and secrets, private or shared."""

import time

from sqlalchemy import Connection, insert, select, update
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, NotFound
from firelane_api.operations.defined import take_turn
from firelane_api.operations.forms import Time
from firelane_api.operations.paging import Page, Window
from firelane_contracts.entries import ProjectEntry, key_of
from firelane_contracts.model import Model
from firelane_contracts.moments import rfc3339
from firelane_store import audit, catalog
from firelane_store.schema.definitions import automations, definitions
from firelane_store.schema.organization import projects, users

_PROJECTS = select(projects.c.name, projects.c.shared, users.c.name, projects.c.created_at).join(users)


class Project(TypedDict):
    name: str
    shared: bool
    owner: str
    created_at: Time


class Sharing(Model):
    shared: bool
    """Whether other projects may use its workflows, mailboxes and secrets, and hear its events."""


def create(connection: Connection, name: str, owner: str, now: float, *, shared: bool) -> None:
    connection.execute(insert(projects).values(name=name, shared=shared, owner=owner, created_at=now))
    _announce(connection, name, shared)


def exists(connection: Connection, name: str) -> bool:
    return connection.scalar(select(projects.c.name).where(projects.c.name == name)) is not None


def ensure(connection: Connection, caller: Caller, name: str, now: float) -> None:
    """Naming a project creates it, private. Call `take_turn` first."""
    if not exists(connection, name):
        create(connection, name, caller.id, now, shared=False)
        audit.record(connection, caller.name, now, [audit.Change("create", "project", name)])


async def listed(context: Context, caller: Caller, window: Window) -> Page[Project]:
    rows, cursor = await context.store.read(window.by_name, _PROJECTS, projects.c.name)
    return {"items": [_project(*row) for row in rows], "next_cursor": cursor}


async def share(context: Context, caller: Caller, name: str, sharing: Sharing) -> Project:
    return await context.change(_share, caller, name, sharing.shared)


def _share(connection: Connection, caller: Caller, name: str, shared: bool) -> Project:
    take_turn(connection)
    row = connection.execute(_PROJECTS.where(projects.c.name == name)).first()
    if row is None:
        raise NotFound("project", name)
    if shared != row.shared:
        if not shared:
            _refuse_if_borrowed(connection, name)
        connection.execute(update(projects).where(projects.c.name == name).values(shared=shared))
        _announce(connection, name, shared)
        change = audit.Change("share" if shared else "unshare", "project", name)
        audit.record(connection, caller.name, time.time(), [change])
    return {**_project(*row), "shared": shared}


def _refuse_if_borrowed(connection: Connection, project: str) -> None:
    """An automation's plan holds a copy of its workflow, and would go on running it."""
    workflow = definitions.alias("workflow")
    query = (
        select(definitions.c.name, workflow.c.name)
        .join(automations, automations.c.id == definitions.c.id)
        .join(workflow, workflow.c.id == automations.c.workflow_id)
        .where(workflow.c.project == project, definitions.c.project != project)
        .where(definitions.c.trashed_at.is_(None))
    )
    if use := connection.execute(query.limit(1)).first():
        raise Conflict(f"The automation {use[0]!r} of another project uses its workflow {use[1]!r}.")


def _announce(connection: Connection, name: str, shared: bool) -> None:
    catalog.publish(connection, [ProjectEntry(key=key_of("project", name), name=name, shared=shared)])


def _project(name: str, shared: bool, owner: str, created_at: float) -> Project:
    return {"name": name, "shared": shared, "owner": owner, "created_at": rfc3339(created_at)}
