"""The pages that only show: system health, the audit log and the trash."""

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit
from firelane_api.operations import audit_log, automations, topic_events, vitals
from firelane_api.operations.automation_filters import Filters
from firelane_platform.outage import Unavailable

router = pages()


@router.get("/settings/health")
async def health(visit: TheVisit) -> Response:
    status = await vitals.status(visit.context, visit.caller)
    try:
        bus_is_down = any(one["kind"] == "bus_down" for one in status["findings"])
        topics = [] if bus_is_down else (await topic_events.listed(visit.context, visit.caller))["items"]
    except Unavailable:
        topics = []
    return await visit.show("settings/health.html", status=status, topics=topics)


@router.get("/settings/audit")
async def audit(
    visit: TheVisit, name: str = "", kind: str = "", actor: str = "", action: str = ""
) -> Response:
    wanted = {
        "name": name.strip(),
        **{key: text.strip().lower().replace(" ", "_") for key, text in (("kind", kind), ("action", action))},
        "actor": actor.strip(),
    }
    page = await audit_log.listed(visit.context, visit.caller, visit.window, **wanted)
    return await visit.show("settings/audit.html", page=page, wanted=wanted)


@router.get("/settings/trash")
async def trash(visit: TheVisit) -> Response:
    page = await automations.listed(visit.context, visit.caller, visit.window, Filters(status="trashed"))
    return await visit.show("settings/trash.html", page=page)
