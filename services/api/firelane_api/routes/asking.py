"""Asking a model to draft an automation, or to repair one."""

from typing import Annotated

from firelane_api.operations.applying import Applied
from firelane_api.operations.asking import drafting, investigating, repairing
from firelane_api.operations.asking.drafting import Confirmed, Draft, Wish
from firelane_api.operations.asking.investigating import Investigation
from firelane_api.operations.asking.repairing import Confirmation, Repaired
from firelane_api.web.arguments import MB, TheCaller, TheContext, body
from firelane_api.web.routing import router_for

router = router_for("asking")


@router.post("/drafts")
async def draft(context: TheContext, caller: TheCaller, wish: Annotated[Wish, body(Wish)]) -> Draft:
    """A validated automation for a request in plain words. Nothing is saved."""
    return await drafting.draft(context, caller, wish)


@router.post("/drafts/save")
async def save_draft(
    context: TheContext, caller: TheCaller, confirmed: Annotated[Confirmed, body(Confirmed)]
) -> Applied:
    """Save a new automation as a draft. A name that is taken is refused."""
    return await drafting.save(context, caller, confirmed)


@router.post("/automations/{name}/investigate")
async def investigate(context: TheContext, caller: TheCaller, name: str) -> Investigation:
    """Explain its failures and propose a repair, for an admin who was granted it. Nothing is changed."""
    return await investigating.investigate(context, caller, name)


@router.post("/automations/{name}/repair")
async def repair(
    context: TheContext,
    caller: TheCaller,
    name: str,
    confirmation: Annotated[Confirmation, body(Confirmation, 4 * MB)],
) -> Repaired:
    """Apply a proposal, and run the latest failed run again. 409 if the automation has changed since."""
    return await repairing.confirm(context, caller, name, confirmation)
