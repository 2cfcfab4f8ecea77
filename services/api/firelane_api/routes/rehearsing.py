"""Rehearsals."""

from typing import Annotated

from firelane_api.operations import rehearsing
from firelane_api.operations.rehearsing import Rehearsal, Rehearse
from firelane_api.web.arguments import MB, TheCaller, TheContext, body
from firelane_api.web.routing import router_for

router = router_for("automations")


@router.post("/automations/{name}/rehearse")
async def rehearse_automation(
    context: TheContext, caller: TheCaller, name: str, request: Annotated[Rehearse, body(Rehearse, 4 * MB)]
) -> Rehearsal:
    """What the saved automation, or else `definition`, would have done. Nothing is sent or written."""
    return await rehearsing.rehearse(context, caller, name, request)
