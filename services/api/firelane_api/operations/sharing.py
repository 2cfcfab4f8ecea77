"""Sharing a project, and giving it to people and groups."""

import time

from pydantic import Field
from sqlalchemy import Connection, delete, select, update

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, unacceptable
from firelane_api.operations import projects
from firelane_api.operations.defined import take_turn
from firelane_api.operations.naming import versions_naming
from firelane_api.operations.people import accounts
from firelane_api.operations.projects import Project
from firelane_contracts import ids, topics
from firelane_contracts.events import Told
from firelane_contracts.model import Model
from firelane_platform.database.bulk import inserts
from firelane_store import audit, outbox
from firelane_store.schema import organization
from firelane_store.schema.definitions import definitions, versions
from firelane_store.schema.organization import groups, project_groups, project_people

_GRANT_PEOPLE = inserts(project_people)
_GRANT_GROUPS = inserts(project_groups)


class Sharing(Model):
    """What is left out stays as it is."""

    shared: bool | None = None
    """Whether everyone reads it, and other projects may use what it defines and hear its events."""
    maintainers: list[str] | None = Field(None, max_length=1000)
    """The people, by address, and the groups that may change what is in it."""
    readers: list[str] | None = Field(None, max_length=1000)
    """Those that may read it while it is private."""


async def share(context: Context, caller: Caller, name: str, sharing: Sharing) -> Project:
    caller.must_be_admin("change who reaches a project")
    return await context.change(_share, caller, name, sharing)


def _share(connection: Connection, caller: Caller, name: str, sharing: Sharing) -> Project:
    take_turn(connection)
    before, changes = projects.find(connection, caller, name), []
    maintainers = before["maintainers"] if sharing.maintainers is None else sharing.maintainers
    _grant(connection, name, before["readers"] if sharing.readers is None else sharing.readers, maintainers)
    if sharing.shared is not None and sharing.shared != before["shared"]:
        _switch(connection, name, sharing.shared)
        changes.append(audit.Change("share" if sharing.shared else "unshare", "project", name))
    after = projects.find(connection, caller, name)
    if (after["maintainers"], after["readers"]) != (before["maintainers"], before["readers"]):
        detail = {"maintainers": after["maintainers"], "readers": after["readers"]}
        changes.append(audit.Change("grant", "project", name, detail))
    audit.record(connection, caller.name, time.time(), changes)
    _tell_owner(connection, caller, before, after)
    return after


def _grant(connection: Connection, project: str, readers: list[str], maintainers: list[str]) -> None:
    known = set(connection.scalars(select(groups.c.name)))
    to_people, to_groups = {}, {}
    for field, names in (("readers", readers), ("maintainers", maintainers)):
        grant = {"project": project, "maintains": field == "maintainers"}
        for name in names:
            if account := accounts.look_up(connection, name):
                to_people[account.id] = grant | {"user_id": account.id}
            elif name in known:
                to_groups[name] = grant | {"group_name": name}
            else:
                raise unacceptable(field, f"there is no person or group {name[:100]!r}")
    for table in (project_people, project_groups):
        connection.execute(delete(table).where(table.c.project == project))
    _GRANT_PEOPLE(connection, list(to_people.values()))
    _GRANT_GROUPS(connection, list(to_groups.values()))


def _switch(connection: Connection, project: str, shared: bool) -> None:
    if not shared:
        _refuse_if_borrowed(connection, project)
    table = organization.projects
    connection.execute(update(table).where(table.c.name == project).values(shared=shared))
    projects.announce(connection, project, shared)


def _refuse_if_borrowed(connection: Connection, project: str) -> None:
    """Secrets and events are cut off as runs ask for them. What a definition names was checked when saved."""
    kept = definitions.c.trashed_at.is_(None)
    elsewhere = kept, definitions.c.project != project, versions.c.version == definitions.c.version
    lent = select(definitions.c.kind, definitions.c.name).where(
        kept, definitions.c.project == project, definitions.c.kind != "automation"
    )
    for kind, name in connection.execute(lent).all():
        for user in versions_naming(connection, kind, name, *elsewhere):
            raise Conflict(f"The {user.kind} {user.name!r} of another project uses its {kind} {name!r}.")


def _tell_owner(connection: Connection, caller: Caller, before: Project, after: Project) -> None:
    name, owner = after["name"], after["owner"]
    newcomers = {*after["maintainers"], *after["readers"]} - {
        *before["maintainers"],
        *before["readers"],
        owner,
    }
    if after["shared"] and not before["shared"]:
        detail = "Everyone can now read it and its runs. Only admins and its maintainers can change it."
    elif newcomers and not after["shared"]:
        detail = f"It can now be read by {', '.join(sorted(newcomers))}."
    else:
        return
    if owner != caller.name:
        told = Told(
            id=ids.fresh(),
            kind="project_shared",
            at=time.time(),
            title=f"{caller.name} shared your project {name}",
            detail=detail,
            path=f"/automations?project={name}",
            people=[accounts.find(connection, owner).id],
        )
        outbox.send(connection, topics.RUNS, told)
