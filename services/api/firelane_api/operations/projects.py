"""Projects: folders of definitions and secrets, private or shared."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, insert, select, union_all
from typing_extensions import TypedDict

from firelane_api.callers import MEMBER, VIEWER, Caller
from firelane_api.context import Context
from firelane_api.errors import Forbidden, NotFound
from firelane_api.operations.forms import Time
from firelane_api.operations.paging import Page, Window
from firelane_contracts.entries import ProjectEntry, key_of
from firelane_contracts.moments import rfc3339
from firelane_platform.database.sql import among
from firelane_store import audit, catalog, reach
from firelane_store.schema.organization import project_groups, project_people, projects, users

_PROJECTS = select(projects, users.c.name.label("owner_name")).join(users, users.c.id == projects.c.owner)
_GRANTS = union_all(
    select(*project_people.c["project", "maintains"], users.c.name).join(users),
    select(*project_groups.c["project", "maintains", "group_name"]),
).subquery()


class Project(TypedDict):
    name: str
    shared: bool
    owner: str
    maintainers: list[str]
    readers: list[str]
    may_edit: bool
    created_at: Time


def create(connection: Connection, name: str, owner: str, now: float, *, shared: bool) -> None:
    connection.execute(insert(projects).values(name=name, shared=shared, owner=owner, created_at=now))
    announce(connection, name, shared)


def exists(connection: Connection, name: str) -> bool:
    return connection.scalar(select(projects.c.name).where(projects.c.name == name)) is not None


def must_be_open_to(connection: Connection, caller: Caller, name: str) -> None:
    """They may put something in it, or create it by doing so."""
    if caller.role == VIEWER:
        raise Forbidden("A viewer may change nothing.")
    if caller.role != MEMBER or not exists(connection, name):
        return
    # Afresh, since someone may have made or shared it since the caller was looked up.
    reads, edits = reach.of(connection, caller.id)
    if name not in reads:
        raise Forbidden(f"The project name {name!r} is taken. Choose another.")
    if name not in edits:
        raise Forbidden(f"Only an admin or a maintainer of {name!r} may change what is in it.")


def ensure(connection: Connection, caller: Caller, name: str, now: float) -> None:
    """Naming a project creates it, private. Call `take_turn` first."""
    must_be_open_to(connection, caller, name)
    if not exists(connection, name):
        create(connection, name, caller.id, now, shared=False)
        audit.record(connection, caller.name, now, [audit.Change("create", "project", name)])


async def listed(context: Context, caller: Caller, window: Window) -> Page[Project]:
    def read(connection: Connection) -> Page[Project]:
        query = _PROJECTS.where(caller.readable(projects.c.name))
        rows, cursor = window.by_name(connection, query, projects.c.name)
        return {"items": _described(connection, caller, rows), "next_cursor": cursor}

    return await context.store.read(read)


async def shown(context: Context, caller: Caller, name: str) -> Project:
    return await context.store.read(find, caller, name)


def find(connection: Connection, caller: Caller, name: str) -> Project:
    rows = connection.execute(_PROJECTS.where(projects.c.name == name)).all()
    if not (rows and caller.may_read(name)):
        raise NotFound("project", name)
    return _described(connection, caller, rows)[0]


def announce(connection: Connection, name: str, shared: bool) -> None:
    catalog.publish(connection, [ProjectEntry(key=key_of("project", name), name=name, shared=shared)])


def _described(
    connection: Connection, caller: Caller, rows: Sequence[Row[*tuple[Any, ...]]]
) -> list[Project]:
    granted: defaultdict[tuple[str, bool], list[str]] = defaultdict(list)
    query = select(_GRANTS).where(among(_GRANTS.c.project, [row.name for row in rows]))
    for project, maintains, name in connection.execute(query):
        granted[project, maintains].append(name)
    return [
        {
            "name": row.name,
            "shared": row.shared,
            "owner": row.owner_name,
            "maintainers": sorted(granted[row.name, True]),
            "readers": sorted(granted[row.name, False]),
            "may_edit": caller.may_edit(row.name),
            "created_at": rfc3339(row.created_at),
        }
        for row in rows
    ]
