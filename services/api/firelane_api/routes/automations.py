"""Looking at automations and changing their status."""

from typing import Annotated, Literal, get_args

from fastapi import Depends

from firelane_api.operations import activity, automations, library, moves
from firelane_api.operations.activity import Changed, Outcomes, Period
from firelane_api.operations.automation_filters import Filters
from firelane_api.operations.automations import Details, Summary
from firelane_api.operations.library import Version
from firelane_api.operations.moves import Move, Moved
from firelane_api.operations.paging import Page
from firelane_api.web.arguments import TheCaller, TheContext, TheWindow
from firelane_api.web.routing import router_for

router = router_for("automations")


@router.get("/automations")
async def list_automations(
    context: TheContext, caller: TheCaller, window: TheWindow, filters: Annotated[Filters, Depends()]
) -> Page[Summary]:
    """By name. Those in the trash are listed only with `status=trashed`."""
    return await automations.listed(context, caller, window, filters)


@router.get("/automations/{name}")
async def get_automation(context: TheContext, caller: TheCaller, name: str) -> Details:
    return await automations.shown(context, caller, name)


@router.get("/automations/{name}/versions")
async def list_automation_versions(
    context: TheContext, caller: TheCaller, window: TheWindow, name: str
) -> Page[Version]:
    return await library.versions_of(context, caller, "automation", name, window)


@router.get("/automations/{name}/outcomes")
async def count_outcomes(context: TheContext, caller: TheCaller, name: str, by: Period = "day") -> Outcomes:
    """Its runs by status, for each of the last 30 days or 48 hours in UTC."""
    return await activity.outcomes(context, caller, name, by)


@router.get("/automations/{name}/changes")
async def list_changes(context: TheContext, caller: TheCaller, window: TheWindow, name: str) -> Page[Changed]:
    """Who edited it, changed its status or rotated its secret, newest first."""
    return await activity.changes(context, caller, name, window)


@router.delete("/automations/{name}")
async def trash_automation(context: TheContext, caller: TheCaller, name: str) -> Details:
    """Move it to the trash, from which it can be restored for 30 days."""
    await moves.move(context, caller, name, "trash")
    return await automations.shown(context, caller, name)


@router.post("/tags/{tag}/{action}")
async def move_tagged(
    context: TheContext, caller: TheCaller, tag: str, action: Literal["pause", "resume"]
) -> Moved:
    """Pause every active automation with this tag, or resume every paused one."""
    return await moves.move_tagged(context, caller, tag, action)


def _add_move(action: Move) -> None:
    @router.post(f"/automations/{{name}}/{action}", name=f"{action}_automation")
    async def move(context: TheContext, caller: TheCaller, name: str) -> Details:
        await moves.move(context, caller, name, action)
        return await automations.shown(context, caller, name)


for _action in get_args(Move):
    _add_move(_action)
