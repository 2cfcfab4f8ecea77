"""Print templates."""

from typing import Annotated

from fastapi import Response

from firelane_api.operations import printing
from firelane_api.operations.paging import Page
from firelane_api.operations.printing import Preview, TemplateDetail, TemplateView
from firelane_api.operations.tables.attachments import saved_as
from firelane_api.web.arguments import TheCaller, TheContext, TheWindow, body
from firelane_api.web.openapi import gives
from firelane_api.web.routing import router_for

router = router_for("templates")


@router.get("/templates")
async def list_templates(context: TheContext, caller: TheCaller, window: TheWindow) -> Page[TemplateView]:
    """The print templates that the caller can read."""
    return await printing.listed(context, caller, window)


@router.get("/templates/{name}")
async def get_template(context: TheContext, caller: TheCaller, name: str) -> TemplateDetail:
    """With its definition and the tokens that it reads."""
    return await printing.shown(context, caller, name)


@router.post("/templates/{name}/preview", **gives("application/pdf"))
async def preview_template(
    context: TheContext, caller: TheCaller, name: str, wanted: Annotated[Preview, body(Preview)]
) -> Response:
    """The PDF, filled with `values` or else with the template's sample. Nothing is saved or sent."""
    printed = await printing.preview(context, caller, name, wanted)
    return Response(printed.pdf, headers=saved_as(f"{name}.pdf"), media_type="application/pdf")
