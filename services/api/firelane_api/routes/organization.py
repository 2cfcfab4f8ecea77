"""Secrets, projects, settings and the audit log."""

from typing import Annotated, Any

from firelane_api.operations import audit_log, projects, secrets, settings, sharing
from firelane_api.operations.audit_log import AuditEntry
from firelane_api.operations.paging import Page
from firelane_api.operations.projects import Project
from firelane_api.operations.secrets import NewSecret, Secret
from firelane_api.operations.settings import OpenTriggers
from firelane_api.operations.sharing import Sharing
from firelane_api.web.arguments import TheCaller, TheContext, TheWindow, body
from firelane_api.web.routing import router_for
from firelane_contracts.model import Name
from firelane_contracts.rules import Rules

router = router_for("organization")


@router.put("/secrets/{name}")
async def put_secret(
    context: TheContext, caller: TheCaller, name: Name, new: Annotated[NewSecret, body(NewSecret)]
) -> Secret:
    """The value can never be read again."""
    return await secrets.put(context, caller, name, new)


@router.get("/secrets")
async def list_secrets(
    context: TheContext, caller: TheCaller, window: TheWindow, project: str | None = None
) -> Page[Secret]:
    return await secrets.listed(context, caller, window, project)


@router.delete("/secrets/{name}")
async def delete_secret(context: TheContext, caller: TheCaller, name: str) -> Secret:
    return await secrets.remove(context, caller, name)


@router.get("/projects")
async def list_projects(context: TheContext, caller: TheCaller, window: TheWindow) -> Page[Project]:
    return await projects.listed(context, caller, window)


@router.get("/projects/{name}")
async def get_project(context: TheContext, caller: TheCaller, name: str) -> Project:
    return await projects.shown(context, caller, name)


@router.patch("/projects/{name}")
async def share_project(
    context: TheContext, caller: TheCaller, name: str, wanted: Annotated[Sharing, body(Sharing)]
) -> Project:
    return await sharing.share(context, caller, name, wanted)


@router.get("/settings")
async def get_settings(context: TheContext, caller: TheCaller) -> Rules:
    return await settings.read(context, caller)


@router.get("/settings/open-triggers")
async def list_open_triggers(context: TheContext, caller: TheCaller) -> OpenTriggers:
    """The email triggers that are open to any sender."""
    return await settings.open_triggers(context, caller)


@router.patch("/settings")
async def patch_settings(
    context: TheContext, caller: TheCaller, changes: Annotated[Any, body(Rules, validated=False)]
) -> Rules:
    """A JSON merge patch: null returns a rule to its default."""
    return await settings.patch(context, caller, changes)


@router.get("/audit")
async def list_audit(
    context: TheContext,
    caller: TheCaller,
    window: TheWindow,
    name: str | None = None,
    kind: str | None = None,
    actor: str | None = None,
    action: str | None = None,
) -> Page[AuditEntry]:
    """Newest first."""
    return await audit_log.listed(context, caller, window, name=name, kind=kind, actor=actor, action=action)
