"""Asking for an automation in words, and reviewing what comes back."""

from fastapi import Response

from firelane_api.console.editor.sheets import unpacked
from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import Refused, Unacceptable
from firelane_api.operations import editing
from firelane_api.operations.asking import conversing, drafting
from firelane_api.operations.asking.drafting import Confirmed, Outline, Wish
from firelane_api.operations.editing import Subject
from firelane_api.operations.forms import parsed
from firelane_contracts import jsontext

router = pages()


@router.get("/ask")
async def form(visit: TheVisit) -> Response:
    return await _page(visit)


@router.post("/ask")
async def ask(visit: TheVisit) -> Response:
    given = {key: visit.text(key) for key in ("timezone", "project") if visit.text(key)}
    try:
        wish = parsed(Wish, {"request": visit.text("request"), **given})
        return await _page(visit, await drafting.draft(visit.context, visit.caller, wish))
    except Refused as refused:
        return await _page(visit, refused=refused)


@router.post("/ask/save")
async def save(visit: TheVisit) -> Response:
    name, project = visit.text("name").strip(), visit.text("project")
    definition = unpacked(visit.text("definition"))
    try:
        confirmed = parsed(Confirmed, {"name": name, "project": project, "definition": definition})
        (change,) = (await drafting.save(visit.context, visit.caller, confirmed))["changes"]
    except Unacceptable as refused:
        subject = Subject("automation", name, project)
        return await _page(
            visit, await drafting.outline(visit.context, visit.caller, subject, definition), refused
        )
    home = f"/automations/{name}"
    if change["webhook_secret"]:
        return await visit.show("editor/secret.html", change=change, home=home)
    return visit.redirect(home, "Saved as a draft. It does not fire until you activate it.")


async def _page(visit: Visit, draft: Outline | None = None, refused: Refused | None = None) -> Response:
    return await visit.show(
        "asking/ask.html",
        refused=refused,
        draft=draft,
        packed=draft and jsontext.dumps(draft["definition"]).decode(),
        lacking=conversing.lacking(visit.context),
        projects=await editing.editable_projects(visit.context, visit.caller),
    )
