"""Reading definitions back: workflows, earlier versions, and a whole project."""

from typing import Any

from sqlalchemy import Connection, Row, select
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import NotFound
from firelane_api.operations import defined, projects
from firelane_api.operations.defined import written
from firelane_api.operations.forms import Time
from firelane_api.operations.paging import Page, Window
from firelane_contracts.definitions import SECTIONS
from firelane_contracts.model import Kind
from firelane_contracts.moments import rfc3339
from firelane_store.schema.definitions import automations, definitions, versions

_KEPT = defined.WITH_CONTENT.where(definitions.c.trashed_at.is_(None), definitions.c.name.is_not(None))


class WorkflowSummary(TypedDict):
    id: str
    name: str
    description: str | None
    project: str
    owner: str
    version: int
    updated_at: Time


class WorkflowDetails(WorkflowSummary):
    definition: dict[str, Any]
    automations: list[str]


class Version(TypedDict):
    version: int
    author: str
    at: Time
    definition: dict[str, Any]


async def workflows(
    context: Context, caller: Caller, window: Window, project: str | None, kind: Kind = "workflow"
) -> Page[WorkflowSummary]:
    query = _KEPT.where(definitions.c.kind == kind, caller.readable(definitions.c.project))
    if project:
        query = query.where(definitions.c.project == project)
    rows, cursor = await context.store.read(window.by_name, query, definitions.c.name)
    return {"items": list(map(_summary, rows)), "next_cursor": cursor}


async def workflow(context: Context, caller: Caller, name: str, kind: Kind = "workflow") -> WorkflowDetails:
    def read(connection: Connection) -> WorkflowDetails:
        row = defined.find_for(connection, caller, kind, name)
        users = (
            select(definitions.c.name)
            .join(automations, automations.c.id == definitions.c.id)
            .where(automations.c.workflow_id == row.id, automations.c.status != "trashed")
            .where(caller.readable(definitions.c.project))
        )
        names = sorted(connection.scalars(users))
        return {**_summary(row), "definition": written(kind, row.content), "automations": names}

    return await context.store.read(read)


async def versions_of(
    context: Context, caller: Caller, kind: Kind, name: str, window: Window
) -> Page[Version]:
    def read(connection: Connection) -> Page[Version]:
        id = defined.find_for(connection, caller, kind, name).id
        query = select(versions).where(versions.c.definition_id == id)
        rows, cursor = window.newest_first(connection, query, versions.c.version, most=2**31 - 1)
        items: list[Version] = [
            {"version": version, "author": author, "at": rfc3339(at), "definition": written(kind, content)}
            for _, version, content, author, at in rows
        ]
        return {"items": items, "next_cursor": cursor}

    return await context.store.read(read)


async def export(context: Context, caller: Caller, project: str) -> dict[str, Any]:
    """One project as a definitions file, without what is in the trash."""

    def read(connection: Connection) -> Any:
        if not (caller.may_read(project) and projects.exists(connection, project)):
            raise NotFound("project", project)
        return connection.execute(
            _KEPT.where(definitions.c.project == project).order_by(definitions.c.name)
        ).all()

    sections: dict[str, dict[str, Any]] = {section: {} for section in SECTIONS.values()}
    for row in await context.store.read(read):
        sections[SECTIONS[row.kind]][row.name] = written(row.kind, row.content)
    return {"project": project} | {name: section for name, section in sections.items() if section}


def _summary(row: Row[*tuple[Any, ...]]) -> WorkflowSummary:
    return {
        "id": row.id,
        "name": row.name,
        "description": written(row.kind, row.content).get("description"),
        "project": row.project,
        "owner": row.owner_name,
        "version": row.version,
        "updated_at": rfc3339(row.updated_at),
    }
