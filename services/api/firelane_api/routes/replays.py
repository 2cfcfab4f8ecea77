"""Replays and reruns."""

from typing import Annotated

from firelane_api.operations.paging import Page
from firelane_api.operations.replaying import jobs
from firelane_api.operations.replaying.jobs import Replay, RerunStarted
from firelane_api.operations.replaying.orders import NewReplay, Rerun
from firelane_api.web.arguments import TheCaller, TheContext, TheWindow, body
from firelane_api.web.routing import router_for

router = router_for("replays")


@router.post("/replays")
async def start_replay(
    context: TheContext, caller: TheCaller, request: Annotated[NewReplay, body(NewReplay)]
) -> Replay:
    """Starts a job, whose `count` is what it has sent so far. A dry run counts what it would send."""
    return await jobs.start(context, caller, request)


@router.get("/replays")
async def list_replays(context: TheContext, caller: TheCaller, window: TheWindow) -> Page[Replay]:
    return await jobs.listed(context, caller, window)


@router.get("/replays/{id}")
async def get_replay(context: TheContext, caller: TheCaller, id: str) -> Replay:
    return await jobs.shown(context, caller, id)


@router.post("/replays/{id}/cancel")
async def cancel_replay(context: TheContext, caller: TheCaller, id: str) -> Replay:
    """It stops after the batch in hand. What it has sent still runs."""
    return await jobs.cancel(context, caller, id)


@router.post("/runs/{id}/rerun")
async def rerun(
    context: TheContext, caller: TheCaller, id: str, request: Annotated[Rerun, body(Rerun)]
) -> RerunStarted:
    """A new run on the current definition. Refused with 409, naming it, if a rerun succeeded or is live."""
    return await jobs.rerun(context, caller, id, request)
