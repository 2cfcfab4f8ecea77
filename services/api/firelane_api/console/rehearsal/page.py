"""Rehearsing the saved automation, or what the editor posts."""

from typing import Any

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import Unacceptable
from firelane_api.operations import rehearsing
from firelane_api.operations.forms import parsed
from firelane_api.web.arguments import MB, json_of

router = pages(most_bytes=4 * MB)


@router.get("/automations/{name}/rehearse")
async def saved(visit: TheVisit, name: str, days: int = 30) -> Response:
    return await _show(visit, name, days)


@router.post("/automations/{name}/rehearse")
async def posted(visit: TheVisit, name: str) -> Response:
    days = await json_of((visit.text("days") or "30").encode())
    return await _show(visit, name, days, visit.text("definition"), visit.text("project"))


async def _show(visit: Visit, name: str, days: object, definition: str = "", project: str = "") -> Response:
    asked: dict[str, Any] = {"name": name, "days": days, "definition": definition, "project": project}
    written = await json_of(definition.encode()) if definition else None
    try:
        request = parsed(
            rehearsing.Rehearse, {"days": days, "definition": written, "project": project or None}
        )
        done = await rehearsing.rehearse(visit.context, visit.caller, name, request)
    except Unacceptable as refused:
        # The editor opens this in a new tab, which has no form to go back to.
        values = asked | {"done": None, "problems": refused.problems}
        return await visit.show("rehearsal/report.html", refused=refused, **values)
    bars = [(day["date"], {_series(day in done["bursts"]): day["fires"]}) for day in done["by_day"]]
    return await visit.show("rehearsal/report.html", done=done, bars=bars, **asked)


def _series(is_burst: bool) -> str:
    return "fires_in_a_burst" if is_burst else "fires"
