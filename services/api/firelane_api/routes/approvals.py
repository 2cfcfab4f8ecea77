"""Approvals."""

from typing import Annotated

from firelane_api.operations import approvals
from firelane_api.operations.approvals import Approval, Decision
from firelane_api.operations.paging import Page
from firelane_api.web.arguments import TheCaller, TheContext, TheWindow, body
from firelane_api.web.routing import router_for

router = router_for("approvals")


@router.get("/approvals")
async def list_approvals(context: TheContext, caller: TheCaller, window: TheWindow) -> Page[Approval]:
    """What waits for the caller's decision, newest first."""
    return await approvals.waiting(context, caller, window)


@router.get("/runs/{id}/approvals")
async def list_approvals_of_run(context: TheContext, caller: TheCaller, id: str) -> Page[Approval]:
    """Its latest 100, oldest first. Somebody who cannot read the project gets only those that name them."""
    return {"items": await approvals.of_run(context, caller, id), "next_cursor": None}


@router.post("/runs/{id}/approval")
async def decide_approval(
    context: TheContext, caller: TheCaller, id: str, decision: Annotated[Decision, body(Decision)]
) -> Approval:
    """For its approvers only. 409 once somebody has decided, the time is up or the run has been stopped."""
    return await approvals.decide(context, caller, id, decision)
