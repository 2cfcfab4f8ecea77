"""Where the editor is found."""

from typing import Any

from fastapi import Response

from firelane_api.console.editor import acting, building, shapes, sheets, showing, texts
from firelane_api.console.editor.sheets import Sheet
from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import Forbidden, Refused
from firelane_api.operations import editing
from firelane_api.operations.editing import Subject
from firelane_api.web.arguments import MB
from firelane_contracts.model import Kind

# A definition may come to 1 MB. The form holds it up to four times, and percent-encoding triples that.
router = pages(most_bytes=12 * MB)


@router.get("/automations/new")
@router.post("/automations/new")
async def new_automation(visit: TheVisit, trigger: str = "", workflow: str = "") -> Response:
    """Posting `definition` and `name` opens a proposal for review."""
    seed = building.seed(shapes.of_model("Trigger").fields.get(trigger))
    start: dict[str, Any] = {"trigger": {trigger: seed} if isinstance(seed, dict) else {}}
    start["workflow" if workflow else "steps"] = workflow or []
    return await _new(visit, "automation", start)


@router.get("/workflows/new")
@router.post("/workflows/new")
async def new_workflow(visit: TheVisit) -> Response:
    return await _new(visit, "workflow", {"steps": []})


@router.get("/automations/{name}/edit")
@router.post("/automations/{name}/edit")
async def edit_automation(visit: TheVisit, name: str) -> Response:
    return await _existing(visit, "automation", name)


@router.get("/workflows/{name}/edit")
@router.post("/workflows/{name}/edit")
async def edit_workflow(visit: TheVisit, name: str) -> Response:
    return await _existing(visit, "workflow", name)


async def _new(visit: Visit, kind: Kind, start: dict[str, Any]) -> Response:
    projects = await editing.editable_projects(visit.context, visit.caller)
    if not projects:
        raise Forbidden(f"You may not edit any project, so you cannot add a new {kind}.")
    wanted = visit.text("project") or visit.request.query_params.get("project", visit.caller.project)
    # A posted choice stands even if it is no longer allowed: apply refuses it, and nothing lands elsewhere.
    project = wanted if wanted in projects or "draft" in visit.form else projects[0]
    return await _editor(visit, Subject(kind, visit.text("name").strip(), project), start)


async def _existing(visit: Visit, kind: Kind, name: str) -> Response:
    subject, definition = await editing.opened(visit.context, visit.caller, kind, name)
    if "draft" in visit.form:
        version = visit.text("version")
        if not (version.isdecimal() and len(version) < 10 and int(version)):
            raise Refused("The form does not say which version it was opened at.")
        subject = subject._replace(version=int(version))
    return await _editor(visit, subject, definition)


async def _editor(visit: Visit, subject: Subject, definition: dict[str, Any]) -> Response:
    if "draft" in visit.form:
        return await acting.act(visit, subject)
    if "definition" not in visit.form:
        return await showing.show(visit, Sheet(subject, definition))
    sheet = Sheet(
        subject, texts.spelled_out(subject.kind, sheets.unpacked(visit.text("definition"))), tried=True
    )
    await acting.check(visit, sheet)
    return await showing.show(visit, sheet, proposed=True)
