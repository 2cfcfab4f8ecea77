"""Applying and exporting definitions, and looking at workflows."""

from typing import Annotated, Any

from firelane_api.operations import applying, library, timetable
from firelane_api.operations.applying import Applied, Options
from firelane_api.operations.library import Version, WorkflowDetails, WorkflowSummary
from firelane_api.operations.paging import Page
from firelane_api.operations.timetable import Preview, PreviewRequest
from firelane_api.web.arguments import PAYLOAD_BYTES, TheCaller, TheContext, TheWindow, body
from firelane_api.web.routing import router_for
from firelane_contracts.definitions import Definitions

router = router_for("definitions")


@router.post("/apply")
async def apply(
    context: TheContext,
    caller: TheCaller,
    file: Annotated[Any, body(Definitions, PAYLOAD_BYTES, validated=False)],
    activate: bool = False,
    dry_run: bool = False,
    prune: bool = False,
) -> Applied:
    """Add and update definitions, all or nothing. A minted webhook secret is shown in this answer only."""
    return await applying.apply(context, caller, file, Options(activate, dry_run, prune))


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
