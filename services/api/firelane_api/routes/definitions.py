"""Applying and exporting definitions, and looking at workflows."""

import re
from typing import Annotated, Any

from fastapi import Query

from firelane_api.errors import unacceptable
from firelane_api.operations import applying, library, timetable
from firelane_api.operations.applying import Applied, Options
from firelane_api.operations.library import Version, WorkflowDetails, WorkflowSummary
from firelane_api.operations.paging import Page
from firelane_api.operations.timetable import Preview, PreviewRequest
from firelane_api.web.arguments import PAYLOAD_BYTES, TheCaller, TheContext, TheWindow, body
from firelane_api.web.routing import router_for
from firelane_contracts.definitions import SECTIONS, Definitions

router = router_for("definitions")


@router.post("/apply")
async def apply(
    context: TheContext,
    caller: TheCaller,
    file: Annotated[Any, body(Definitions, PAYLOAD_BYTES, validated=False)],
    activate: bool = False,
    dry_run: bool = False,
    prune: bool = False,
    expect: Annotated[list[str] | None, Query(description="KIND:NAME:VERSION, with 0 for none")] = None,
) -> Applied:
    """Add and update definitions, all or nothing. A minted webhook secret is shown in this answer only."""
    options = Options(activate, dry_run, prune, dict(map(_expectation, expect or ())))
    return await applying.apply(context, caller, file, options)


@router.get("/export")
async def export(context: TheContext, caller: TheCaller, project: str | None = None) -> dict[str, Any]:
    """One project as a definitions file, which applies as unchanged."""
    return await library.export(context, caller, project or caller.project)


@router.get("/workflows")
async def list_workflows(
    context: TheContext, caller: TheCaller, window: TheWindow, project: str | None = None
) -> Page[WorkflowSummary]:
    return await library.workflows(context, caller, window, project)


@router.get("/workflows/{name}")
async def get_workflow(context: TheContext, caller: TheCaller, name: str) -> WorkflowDetails:
    return await library.workflow(context, caller, name)


@router.get("/workflows/{name}/versions")
async def list_workflow_versions(
    context: TheContext, caller: TheCaller, window: TheWindow, name: str
) -> Page[Version]:
    return await library.versions_of(context, caller, "workflow", name, window)


@router.post("/schedules/preview")
async def preview_schedule(request: Annotated[PreviewRequest, body(PreviewRequest)]) -> Preview:
    """The next times of a schedule, and its timing in words."""
    return timetable.preview(request)


def _expectation(text: str) -> tuple[Any, int]:
    found = re.fullmatch(r"(\w+):([^:]+):(\d{1,9})", text, re.ASCII)
    if not (found and found[1] in SECTIONS):
        raise unacceptable("expect", "write it like automation:digest:3")
    return (found[1], found[2]), int(found[3])
