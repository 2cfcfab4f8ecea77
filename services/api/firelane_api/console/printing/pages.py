"""Print templates. A preview is shown as pictures, so no template's HTML or CSS ever reaches the browser."""

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit
from firelane_api.errors import NotFound, Unacceptable
from firelane_api.operations import printing
from firelane_api.operations.tables.attachments import saved_as

router = pages()


@router.get("/templates")
async def listed(visit: TheVisit) -> Response:
    page = await printing.listed(visit.context, visit.caller, visit.window)
    return await visit.show("printing/list.html", page=page)


@router.get("/templates/{name}")
async def shown(visit: TheVisit, name: str) -> Response:
    one = await printing.shown(visit.context, visit.caller, name)
    try:
        printed, fault = await printing.pictured(visit.context, visit.caller, name), None
    except Unacceptable as refused:
        printed, fault = None, refused.problems[0].message
    return await visit.show("printing/preview.html", one=one, printed=printed, fault=fault)


@router.get("/templates/{name}/preview.pdf")
async def download(visit: TheVisit, name: str) -> Response:
    printed = await printing.pictured(visit.context, visit.caller, name)
    return Response(printed.pdf, headers=saved_as(f"{name}.pdf"), media_type="application/pdf")


@router.get("/templates/{name}/preview.png")
async def picture(visit: TheVisit, name: str, page: int = 1) -> Response:
    pictures = (await printing.pictured(visit.context, visit.caller, name)).pictures
    if not 1 <= page <= len(pictures):
        raise NotFound("page", str(page))
    return Response(pictures[page - 1], media_type="image/png")
