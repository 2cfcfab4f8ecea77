"""Projects, and who reaches each."""

import asyncio

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.settings.filling import CORRECTABLE, listed_in
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import Refused
from firelane_api.operations import library, projects, sharing
from firelane_api.operations.forms import parsed
from firelane_api.operations.sharing import Sharing
from firelane_contracts import sources

router = pages()


@router.get("/settings/projects")
async def listing(visit: TheVisit) -> Response:
    page = await projects.listed(visit.context, visit.caller, visit.window)
    return await visit.show("settings/projects.html", page=page)


@router.get("/settings/projects/{name}")
async def project(visit: TheVisit, name: str) -> Response:
    return await _page(visit, name)


@router.get("/settings/projects/{name}/export")
async def export(visit: TheVisit, name: str) -> Response:
    text = await asyncio.to_thread(sources.write, await library.export(visit.context, visit.caller, name))
    headers = {"Content-Disposition": f'attachment; filename="{name}.yaml"'}
    return Response(text, media_type="application/yaml", headers=headers)


@router.post("/settings/projects/{name}")
async def grant(visit: TheVisit, name: str) -> Response:
    typed = {field: listed_in(visit.text(field)) for field in ("maintainers", "readers")}
    try:
        await sharing.share(visit.context, visit.caller, name, parsed(Sharing, typed))
    except CORRECTABLE as refused:
        return await _page(visit, name, refused)
    return visit.redirect(f"/settings/projects/{name}", "Saved.")


@router.post("/settings/projects/{name}/share")
async def share(visit: TheVisit, name: str) -> Response:
    shared = bool(visit.text("shared"))
    await sharing.share(visit.context, visit.caller, name, Sharing(shared=shared))
    return visit.redirect(f"/settings/projects/{name}", f"{name} is {'shared' if shared else 'private'}.")


async def _page(visit: Visit, name: str, refused: Refused | None = None) -> Response:
    one = await projects.shown(visit.context, visit.caller, name)
    return await visit.show("settings/project.html", refused=refused, one=one)
