"""Starting runs by hand, and the history."""

from typing import Annotated

from fastapi import Query, Request, Response

from firelane_api.operations import firing, history, starting, timelines
from firelane_api.operations.firing import Backfill, Backfilled, Sent
from firelane_api.operations.forms import Moment
from firelane_api.operations.paging import Page
from firelane_api.operations.run_views import Run
from firelane_api.operations.starting import RunNow, RunWorkflow, Started
from firelane_api.operations.timelines import Focus, Timeline
from firelane_api.web.arguments import PAYLOAD_BYTES, TheCaller, TheContext, TheWindow, body, raw_body
from firelane_api.web.openapi import gives, takes
from firelane_api.web.routing import router_for
from firelane_contracts.statuses import RunStatus

router = router_for("runs")

# A stranger wrote the payload, so no browser may take it for a page of ours.
_NEVER_RENDERED = {
    "Content-Disposition": "attachment",
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@router.get("/runs")
async def list_runs(
    context: TheContext,
    caller: TheCaller,
    window: TheWindow,
    automation: str | None = None,
    workflow: str | None = None,
    status: Annotated[list[RunStatus] | None, Query()] = None,
    since: Moment | None = None,
    until: Moment | None = None,
) -> Page[Run]:
    """Newest first. `since` is included and `until` is not; both go by `recorded_at`.

    With `status=succeeded` a page may come back short, with a `next_cursor` to look further back.
    """
    filters = history.Filters(automation, workflow, status or (), since, until)
    return await history.listed(context, caller, window, filters)


@router.get("/runs/{id}")
async def get_run(context: TheContext, caller: TheCaller, id: str) -> Run:
    return await history.shown(context, caller, id)


@router.get("/runs/{id}/timeline")
async def get_timeline(context: TheContext, caller: TheCaller, id: str, focus: Focus = "") -> Timeline:
    """Each step beside its definition, with a few items of each loop. `focus=2.40` picks them."""
    return await timelines.of(context, caller, id, focus)


@router.get("/runs/{id}/payload", **gives("application/octet-stream"))
async def get_payload(context: TheContext, caller: TheCaller, id: str) -> Response:
    """The bytes that arrived."""
    data = await history.payload(context, caller, id)
    return Response(data, headers=_NEVER_RENDERED, media_type="application/octet-stream")


@router.post("/runs/{id}/cancel")
async def cancel_run(context: TheContext, caller: TheCaller, id: str) -> Run:
    """A step that is under way finishes first."""
    await history.cancel(context, caller, id)
    return await history.shown(context, caller, id)


@router.post("/automations/{name}/run")
async def run_now(
    context: TheContext, caller: TheCaller, name: str, request: Annotated[RunNow, body(RunNow, PAYLOAD_BYTES)]
) -> Started:
    """Refused with 409, naming the run, while one of its runs is live."""
    return await starting.run_now(context, caller, name, request)


@router.post("/workflows/{name}/run")
async def run_workflow(
    context: TheContext, caller: TheCaller, name: str, request: Annotated[RunWorkflow, body(RunWorkflow)]
) -> Started:
    """A refusal for overlap is a 409 and records nothing."""
    return await starting.run_workflow(context, caller, name, request)


@router.post("/automations/{name}/send", **takes("*/*"))
async def send(context: TheContext, caller: TheCaller, name: str, request: Request) -> Sent:
    """A test delivery of this request's body. It needs no signature, and the conditions apply."""
    data = await raw_body(request, PAYLOAD_BYTES)
    return await firing.send(context, caller, name, data, request.headers.get("content-type", ""))


@router.post("/automations/{name}/backfill")
async def backfill(
    context: TheContext, caller: TheCaller, name: str, request: Annotated[Backfill, body(Backfill)]
) -> Backfilled:
    """Run a schedule's past slots that have no run."""
    return await firing.backfill(context, caller, name, request)
