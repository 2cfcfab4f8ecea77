"""Handing Firelane a payload by hand: a test delivery to one automation, or an event for all that listen."""

from typing import Any

from fastapi import Response

from firelane_api.console.pages.runs import to_new_run
from firelane_api.console.routing import pages
from firelane_api.console.settings.filling import CORRECTABLE, editable_projects
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.console.wording import plural
from firelane_api.errors import Refused, unacceptable
from firelane_api.operations import automations, events, firing
from firelane_api.operations.events import NewEvent
from firelane_api.operations.forms import parsed
from firelane_contracts import jsontext
from firelane_contracts.body_formats import FORM

router = pages()

_CONTENT_TYPES = {"form": FORM, "text": "text/plain"}


@router.get("/automations/{name}/send")
async def delivery_form(visit: TheVisit, name: str) -> Response:
    return await _delivery_page(visit, name)


@router.post("/automations/{name}/send")
async def send(visit: TheVisit, name: str) -> Response:
    content_type = _CONTENT_TYPES.get(visit.text("format"), "application/json")
    data = visit.text("payload").encode()
    try:
        sent = await firing.send(visit.context, visit.caller, name, data, content_type)
    except CORRECTABLE as refused:
        return await _delivery_page(visit, name, refused)
    return await to_new_run(visit, sent["run_id"], f"Delivered to {name}.")


@router.get("/events/new")
async def event_form(visit: TheVisit) -> Response:
    return await _event_page(visit)


@router.post("/events")
async def raise_event(visit: TheVisit) -> Response:
    chosen = {field: visit.text(field).strip() or None for field in ("id", "project")}
    try:
        event = parsed(NewEvent, {"name": visit.text("name").strip(), "data": _data(visit), **chosen})
        (accepted,) = await events.raise_all(visit.context, visit.caller, [event])
    except CORRECTABLE as refused:
        return await _event_page(visit, refused)
    runs = accepted["run_ids"]
    told = f"{event.name} reaches {plural(len(runs), 'automation')}."
    if len(runs) == 1:
        return await to_new_run(visit, runs[0], told)
    if runs:
        return visit.redirect("/runs", told)
    return await _event_page(visit, unheard=event.name)


def _data(visit: Visit) -> Any:
    try:
        return jsontext.loads(visit.text("data").strip() or "{}")
    except jsontext.BadJson as error:
        raise unacceptable("data", str(error)) from None


async def _delivery_page(visit: Visit, name: str, refused: Refused | None = None) -> Response:
    one = await automations.shown(visit.context, visit.caller, name)
    return await visit.show("send.html", refused=refused, one=one)


async def _event_page(visit: Visit, refused: Refused | None = None, unheard: str = "") -> Response:
    homes = await editable_projects(visit)
    return await visit.show("event.html", refused=refused, homes=homes, unheard=unheard)
