"""The history, and one run."""

import time
from typing import Annotated, Literal, get_args

from fastapi import Query, Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import Conflict, NotFound
from firelane_api.operations import approvals, history, timelines
from firelane_api.operations.forms import Moment, parsed
from firelane_api.operations.replaying import jobs
from firelane_api.operations.replaying.orders import Rerun
from firelane_api.operations.run_views import Run
from firelane_api.operations.timelines import Entry, Focus
from firelane_contracts import moments
from firelane_contracts.statuses import DID_NOT_RUN, FAILED, LIVE, RunStatus

router = pages()

Outcome = Literal["under_way", "any_failure", "did_not_run", RunStatus]

_GROUPS: dict[str, tuple[RunStatus, ...]] = {
    **{status: (status,) for status in get_args(RunStatus)},
    "under_way": LIVE,
    "any_failure": FAILED,
    "did_not_run": DID_NOT_RUN,
}


@router.get("/runs")
async def listing(
    visit: TheVisit,
    automation: str | None = None,
    workflow: str | None = None,
    status: Outcome | None = None,
    hours: Annotated[int | None, Query(ge=1, le=100_000)] = None,
    since: Moment | None = None,
    until: Moment | None = None,
) -> Response:
    since = time.time() - hours * 3600 if hours else since
    filters = history.Filters(
        automation and automation.strip(), workflow, _GROUPS.get(status or "", ()), since, until
    )
    page, unknown = None, None
    try:
        page = await history.listed(visit.context, visit.caller, visit.window, filters, with_steps=False)
    except NotFound as missing:
        unknown = missing.detail
    return await visit.show("runs.html", page=page, unknown=unknown, outcomes=get_args(Outcome))


@router.get("/runs/{id}")
async def run(visit: TheVisit, id: str, focus: Focus = "") -> Response:
    asked = await approvals.of_run(visit.context, visit.caller, id)
    try:
        timeline = await timelines.of(visit.context, visit.caller, id, focus)
    except NotFound:
        if not asked:
            raise
        return await visit.show("run/approver.html", approvals=asked)
    bars = _bars(timeline["run"], timeline["steps"])
    return await visit.show(
        "run/run.html", **timeline, approvals=asked, bars=bars, focus=focus, page_size=timelines.ITEMS
    )


@router.post("/runs/{id}/stop")
async def stop(visit: TheVisit, id: str) -> Response:
    await history.cancel(visit.context, visit.caller, id)
    return visit.redirect(f"/runs/{id}")


@router.post("/runs/{id}/rerun")
async def rerun(visit: TheVisit, id: str) -> Response:
    request = Rerun(from_failed_step=visit.choice("from_failed_step"), force=bool(visit.text("force")))
    try:
        new = (await jobs.rerun(visit.context, visit.caller, id, request))["run_id"]
    except Conflict as conflict:
        other = conflict.facts.get("run_id")
        return visit.redirect(f"/runs/{id}", conflict.detail, "info", f"/runs/{other}" if other else "")
    return await to_new_run(visit, new, meanwhile=f"/runs/{id}")


async def to_new_run(visit: Visit, id: str, told: str = "", meanwhile: str = "/runs") -> Response:
    """A run has no page until a runner has read its fire."""
    try:
        await history.awaited(visit.context, visit.caller, id)
    except NotFound:
        waiting = f"{told} The new run is waiting for a runner.".strip()
        return visit.redirect(meanwhile, waiting, "info", f"/runs/{id}")
    return visit.redirect(f"/runs/{id}", told)


@router.post("/runs/{id}/decide")
async def decide(visit: TheVisit, id: str) -> Response:
    decision = parsed(
        approvals.Decision, {name: visit.text(name) for name in ("step", "decision", "comment")}
    )
    decided = await approvals.decide(visit.context, visit.caller, id, decision)
    return visit.redirect(f"/runs/{id}", f"You have {decided['status']} it.")


def _bars(run: Run, entries: list[Entry]) -> dict[str, tuple[float, float]]:
    """Where each step's bar begins and how long it is, in hundredths of the time that all of them took."""
    spans, end = {}, moments.instant(run["ended_at"]) or time.time()
    for step in filter(None, (entry["taken"] for entry in entries)):
        if step["status"] != "skipped" and (start := moments.instant(step["started_at"])):
            spans[step["path"]] = (
                start,
                max(end - start, 0) if step["duration"] is None else float(step["duration"]),
            )
    first = min((start for start, _ in spans.values()), default=0)
    whole = max((start + length - first for start, length in spans.values()), default=0) or 1
    return {
        path: (round((start - first) / whole * 98, 1), round(2 + length / whole * 98, 1))
        for path, (start, length) in spans.items()
    }
