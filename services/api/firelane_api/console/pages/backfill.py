"""Running a schedule's past slots: a count first, and then the runs."""

import time

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.console.wording import plural
from firelane_api.errors import Conflict, Refused, Unacceptable
from firelane_api.operations import automations, firing
from firelane_api.operations.firing import Backfill, Backfilled
from firelane_api.operations.forms import parsed
from firelane_contracts.moments import rfc3339

router = pages()


@router.get("/automations/{name}/backfill")
async def form(visit: TheVisit, name: str) -> Response:
    return await _page(visit, name)


@router.post("/automations/{name}/backfill")
async def start(visit: TheVisit, name: str) -> Response:
    # With an end, so that no slot runs that was not counted.
    span = {"since": visit.text("since"), "until": visit.text("until") or rfc3339(int(time.time()))[:19]}
    try:
        request = parsed(Backfill, span | {"dry_run": not visit.text("confirmed")})
        found = await firing.backfill(visit.context, visit.caller, name, request)
    except (Unacceptable, Conflict) as refused:
        return await _page(visit, name, refused=refused)
    if found["dry_run"]:
        return await _page(visit, name, span, found)
    started = plural(found["slots"] - found["already_run"], "run")
    return visit.redirect(f"/runs?automation={name}", f"Started {started}.")


async def _page(
    visit: Visit,
    name: str,
    span: dict[str, str] | None = None,
    found: Backfilled | None = None,
    refused: Refused | None = None,
) -> Response:
    one = await automations.shown(visit.context, visit.caller, name)
    return await visit.show("backfill.html", refused=refused, one=one, span=span or {}, found=found)
