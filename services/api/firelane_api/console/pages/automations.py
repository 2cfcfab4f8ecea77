"""The list of automations, and each one's pages."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Any, get_args

from fastapi import Depends, Response

from firelane_api.console import wording
from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.operations import activity, automation_filters, automations, history, why
from firelane_api.operations.activity import Outcomes, Period
from firelane_api.operations.automation_filters import Cadence, Filters
from firelane_api.operations.forms import Moment
from firelane_api.operations.paging import Window
from firelane_contracts.definitions.trigger import TriggerKind
from firelane_contracts.statuses import AutomationStatus, moved

router = pages()

_LATEST_RUNS = Window(10)
_SERIES = {"good": "succeeded", "bad": "failed", "info": "under_way", "plain": "skipped_or_other"}


@router.get("/automations")
async def listing(visit: TheVisit, filters: Annotated[Filters, Depends()]) -> Response:
    return await visit.show(
        "automations.html",
        page=await automations.listed(visit.context, visit.caller, visit.window, filters),
        choices=await automation_filters.choices(visit.context, visit.caller),
        filters=filters,
        statuses=get_args(AutomationStatus),
        triggers=get_args(TriggerKind),
        cadences=get_args(Cadence),
    )


@router.get("/automations/{name}")
async def overview(visit: TheVisit, name: str, by: Period = "day") -> Response:
    context, caller = visit.context, visit.caller
    outcomes = await activity.outcomes(context, caller, name, by)
    runs = await history.listed(context, caller, _LATEST_RUNS, history.Filters(name), with_steps=False)
    series = [(label, tone) for tone, label in _SERIES.items()]
    return await _tab(
        visit, name, "overview", outcomes=outcomes, bars=_bars(outcomes), series=series, runs=runs
    )


@router.get("/automations/{name}/configuration")
async def configuration(visit: TheVisit, name: str) -> Response:
    return await _tab(visit, name, "configuration")


@router.get("/automations/{name}/changes")
async def changes(visit: TheVisit, name: str) -> Response:
    page = await activity.changes(visit.context, visit.caller, name, visit.window)
    return await _tab(visit, name, "changes", page=page)


@router.get("/automations/{name}/why")
async def explanation(visit: TheVisit, name: str, at: Moment | None = None) -> Response:
    return await _tab(visit, name, "why", why=await why.explain(visit.context, visit.caller, name, at))


async def _tab(visit: Visit, name: str, tab: str, **values: Any) -> Response:
    one = await automations.shown(visit.context, visit.caller, name)

    def can(action: Any) -> bool:
        return one["may_edit"] and moved(one["status"], action) not in (None, one["status"])

    return await visit.show(f"automation/{tab}.html", one=one, can=can, **values)


def _bars(outcomes: Outcomes) -> list[tuple[str, Counter[str]]]:
    bars = []
    for bucket in outcomes["buckets"]:
        counts = Counter[str]()
        for status, count in bucket["counts"].items():
            tone = "info" if status == "awaiting_approval" else wording.tone(status)
            counts[_SERIES.get(tone, _SERIES["plain"])] += count
        start = datetime.fromisoformat(bucket["start"])
        bars.append(
            (f"{start.day} {start:%b}" + (f" {start:%H:%M}" if outcomes["by"] == "hour" else ""), counts)
        )
    return bars
